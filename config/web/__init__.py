"""What handles a request before Django does: the ASGI gateway, health probes and metrics."""
