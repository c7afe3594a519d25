"""The routes for agents that run elsewhere."""
