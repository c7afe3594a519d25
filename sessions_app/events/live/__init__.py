"""Messages between processes that are not stored: answer deltas, and hints to read the database."""
