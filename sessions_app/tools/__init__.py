"""Tools that a model can call: the registry of built-in ones, and MCP servers."""
