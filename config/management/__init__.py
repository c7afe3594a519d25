"""The commands of `manage.py` and `throughline`. Their work is done in `ops` and `runtime`."""
