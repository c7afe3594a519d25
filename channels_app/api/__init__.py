"""The REST routes that involve a channel, the OpenAI-compatible routes and the WebSocket."""
