"""Refreshing idle sessions' prompt caches. The rules themselves are in `rules.keep_warm`."""
