"""Incoming messages: from a webhook or a connector to a stored message that waits for its turn."""
