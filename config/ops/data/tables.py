"""The tables, columns and migrations that the models define."""

from typing import Any

from django.apps import apps
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model

from sessions_app.models.fields import Secret

# `migrate` fills these, so rows in them do not mean that the database is in use.
FILLED_BY_MIGRATE = frozenset({"django_migrations", "django_content_type", "auth_permission"})


def stored_models() -> list[type[Model]]:
    """One for each table, with those behind many-to-many fields."""
    models = apps.get_models(include_auto_created=True)
    return [model for model in models if model._meta.managed and not model._meta.proxy]


def fields_of(model: type[Model]) -> list[Any]:
    """The primary key comes first."""
    return sorted(model._meta.local_concrete_fields, key=lambda field: not field.primary_key)


def secret_columns() -> list[tuple[type[Model], str]]:
    return [
        (model, field.column)
        for model in stored_models()
        for field in fields_of(model)
        if field.name.startswith("encrypted_")
        and isinstance(getattr(model, field.name.removeprefix("encrypted_"), None), Secret)
    ]


def known_migrations() -> set[tuple[str, str]]:
    migrations = MigrationLoader(None).disk_migrations
    return {*migrations, *(replaced for one in migrations.values() for replaced in one.replaces)}
