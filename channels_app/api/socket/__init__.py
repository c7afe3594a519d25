"""The WebSocket at /ws/v1/events."""
