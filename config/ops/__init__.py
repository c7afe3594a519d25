"""What operators do to an install: set-up, tenant files, backups, imports, checks and their API."""
