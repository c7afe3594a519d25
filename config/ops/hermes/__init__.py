"""Importing a hermes-agent home folder."""
