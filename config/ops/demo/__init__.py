"""The `demo` command's made-up conversations."""
