"""Lenient readers for single values in hermes-agent's files, which people also edit by hand. Pure."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from rest_framework import serializers

from sessions_app.core.text import storable
from sessions_app.core.validation import Flag

_YEARS = range(1970, 9000)


class SourceError(Exception):
    """The home folder cannot be read. The message names the file and repeats none of its values."""


class Skip(Exception):
    """One item cannot be imported. The report groups items by the message, so it must not name the item."""


def text(value: Any) -> str:
    return storable(str(value)).strip() if type(value) in (str, int, float) else ""


def word(value: Any) -> str:
    return text(value).lower()


def fields(value: Any) -> dict[str, Any]:
    """An object with its keys in lower case. Anything else has no fields."""
    return {word(key): inner for key, inner in value.items()} if isinstance(value, dict) else {}


def embedded(value: Any) -> Any:
    """What a column of JSON holds, or None."""
    try:
        return json.loads(value, strict=False)
    except (TypeError, ValueError, RecursionError):
        return None


def flag(value: Any) -> bool | None:
    try:
        return Flag().to_internal_value(value)
    except serializers.ValidationError:
        return None


def count(value: Any) -> int | None:
    try:
        return int(serializers.IntegerField(min_value=0, max_value=10**15).run_validation(value))
    except serializers.ValidationError:
        return None


def from_epoch(value: Any) -> datetime | None:
    with suppress(TypeError, ValueError, OverflowError, OSError):
        if (moment := datetime.fromtimestamp(float(value), UTC)).year in _YEARS:
            return moment
    return None


def from_iso(value: Any, zone: str) -> datetime | None:
    """The result keeps its UTC offset. Old files have none, and mean the time in `zone`."""
    with suppress(ValueError):
        if (moment := datetime.fromisoformat(text(value).upper())).year in _YEARS:
            return moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(zone))
    return None
