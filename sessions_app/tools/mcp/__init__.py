"""The MCP client: configuration, transports, and making tools' schemas acceptable to models."""
