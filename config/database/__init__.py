"""Our PostgreSQL and SQLite database back ends, and the checks of the schema."""
