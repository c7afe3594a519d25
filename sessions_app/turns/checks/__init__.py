"""Checking that an agent, a named model or a transcriber works, by a real call."""
