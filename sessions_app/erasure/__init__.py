"""Exporting and erasing a person's data, and deleting a tenant."""
