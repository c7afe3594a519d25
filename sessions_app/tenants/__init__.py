"""Configuring tenants and their agents, API keys and staff, and the audit log."""
