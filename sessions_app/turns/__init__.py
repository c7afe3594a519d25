"""Running a turn in a worker: claiming it, model steps, tool calls and storing the result."""
