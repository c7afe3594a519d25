"""Chat commands such as /new and /help: the parser, the registry and the built-in handlers."""
