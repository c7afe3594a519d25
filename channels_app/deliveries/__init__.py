"""Outgoing messages: queued in order for each chat, paced, sent and retried."""
