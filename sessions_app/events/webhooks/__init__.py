"""Sending events to a tenant's webhook endpoints."""
