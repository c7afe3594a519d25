"""The steps of the `init` command."""
