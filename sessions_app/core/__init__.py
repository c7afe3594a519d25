"""Low-level helpers that import no model: SQL statements, task wake-ups, encryption, text and time."""
