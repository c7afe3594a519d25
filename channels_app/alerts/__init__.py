"""Telling a tenant's own chat when its bots break or its budget runs low."""
