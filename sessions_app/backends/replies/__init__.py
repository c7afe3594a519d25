"""Putting a model's reply together: its text, reasoning and tool calls."""
