"""Backing up, restoring and moving an install's data, and re-encrypting its secrets."""
