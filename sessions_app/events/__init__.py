"""Each tenant's event log, and its delivery to sockets and webhooks."""
