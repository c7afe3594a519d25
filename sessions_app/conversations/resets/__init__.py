"""Applying reset policies to stored sessions. The rules themselves are in `rules.resets`."""
