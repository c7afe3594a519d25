"""A turn's tool calls, with their approvals and the MCP servers that are out of order."""
