"""Deleting content after a tenant's retention period, and records after their fixed lifetime."""
