"""The REST routes under /jobs."""
