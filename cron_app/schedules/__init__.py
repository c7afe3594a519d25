"""Reading a schedule from what was typed, and working out when it fires. No database access."""
