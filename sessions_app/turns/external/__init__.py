"""Turns and reports of external agents, which the tenant runs itself."""
