"""Pollers and sockets, for the channels that get their messages without a webhook."""
