"""Reading and applying a tenant file."""
