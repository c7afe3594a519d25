"""The back end that posts each turn to the tenant's own agent."""
