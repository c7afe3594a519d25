"""Changing a row from outside input: what is omitted stays, and null restores the default."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from django.db import models
from rest_framework import serializers

from sessions_app.core.encryption import UnreadableSecret
from sessions_app.core.validation import StrictSerializer
from sessions_app.models.fields import Secret


class Change(StrEnum):
    CREATED = "created"
    UPDATED = "updated"
    UNCHANGED = "unchanged"
    REMOVED = "removed"


class ChangeFields(StrictSerializer):
    """Reads types only. Ranges and formats are the model's to check, for the admin as well."""

    def get_fields(self) -> dict[str, serializers.Field]:
        fields = super().get_fields()
        for field in fields.values():
            field.required, field.allow_null = False, True
            if isinstance(field, serializers.CharField):
                field.allow_blank = True
        return fields


def assign(row: models.Model, values: Mapping[str, Any]) -> Change:
    change = Change.UNCHANGED
    for name, value in values.items():
        if differs(row, name, value):
            setattr(row, name, _or_default(row, name, value))
            change = Change.UPDATED
    return Change.CREATED if row._state.adding else change


def differs(row: models.Model, name: str, value: Any) -> bool:
    if isinstance(getattr(type(row), name), Secret):
        stored = readable_secret(row, name)
        return stored is None or (stored or None) != (value or None)
    return bool(getattr(row, name) != _or_default(row, name, value))


def _or_default(row: models.Model, name: str, value: Any) -> Any:
    if value is not None or isinstance(getattr(type(row), name), Secret):
        return value
    return row._meta.get_field(name).get_default()  # type: ignore[union-attr]


def readable_secret(row: models.Model, name: str) -> Any:
    """None if its key is lost, so that it can still be replaced."""
    try:
        return getattr(row, name)
    except UnreadableSecret:
        return None
