"""Calls to addresses that tenants chose, behind the private-address guard."""
