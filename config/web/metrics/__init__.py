"""Figures for the whole cluster. They are read from the database, so any web process can be scraped."""
