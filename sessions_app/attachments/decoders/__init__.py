"""Extracting text and images from untrusted files, in a subprocess with resource limits."""
