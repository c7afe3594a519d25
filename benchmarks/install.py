"""Throughline inside a benchmark's own process."""

import os

import django

from benchmarks.scratch import Database


def install(database: Database) -> None:
    """Before any of its models is imported."""
    environment = database.environment
    os.environ.clear()
    os.environ.update(environment, DJANGO_ALLOW_ASYNC_UNSAFE="1")  # seeding may block the loop
    django.setup()
    from config.database.schema import migrate

    migrate(upgrade=True)
