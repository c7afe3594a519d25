"""Values as a file holds them, which is the same for both databases and for any secret key.

Times, dates, decimals and JSON are text, a duration is microseconds, and a secret is its plain text with its
edition. Whole columns are checked at once, which is several times as fast as value by value.
"""

import json
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from types import NoneType
from typing import Any

from django.db import connection

from config.ops.transfer.catalogue import is_secret
from config.ops.transfer.manifest import ID_PATTERN
from sessions_app.core.encryption import LEFT_BEHIND, decrypt, edition, encrypt_edition
from sessions_app.models.fields import ExactJSONField

AS_TEXT = ("DateTimeField", "DateField", "DecimalField", "JSONField")
_TYPES: dict[str, set[type]] = {
    **{kind: {str} for kind in ("CharField", "TextField", *AS_TEXT)},
    "BooleanField": {bool, int},
    "FloatField": {float, int},
    "DurationField": {int},
}
_ID, _EDITION = re.compile(ID_PATTERN), re.compile("[0-9a-f]{32}")


def kind_of(field: Any) -> str:
    return kind_of(field.target_field) if field.is_relation else str(field.get_internal_type())


def types_of(field: Any) -> set[type]:
    """Raises `KeyError` for a kind of column that no file can hold yet."""
    kind = kind_of(field)
    return {int} if kind.endswith(("IntegerField", "AutoField")) else _TYPES[kind]


def opened(token: str) -> str | list[str]:
    """The edition travels too, so that health, prompt caches and connectors' cursors stay valid."""
    return token if token in ("", LEFT_BEHIND) else [decrypt(token), edition(token)]


def sealed(secret: Any) -> str:
    if secret in ("", LEFT_BEHIND):
        return str(secret)
    text, of_edition = secret
    json.loads(text)
    if not _EDITION.fullmatch(of_edition):
        raise ValueError
    return encrypt_edition(text, of_edition)


def for_database(field: Any, values: list[Any]) -> list[Any]:
    """SQLite would store anything, and one unreadable row can stop a sweep that all tenants share."""
    if is_secret(field.column):
        return list(map(sealed, values))
    if set(map(type, values)) - types_of(field) - ({NoneType} if field.null else set()):
        raise ValueError
    if (convert := _converter(field)) is None:
        return values
    converted = {one: None if one is None else convert(one) for one in set(values)}
    return [converted[one] for one in values]


def _converter(field: Any) -> Callable[[Any], Any] | None:
    kind = kind_of(field)
    if kind == "JSONField" or isinstance(field, ExactJSONField):
        return lambda text: _json(text, field)
    if kind == "CharField" and field.primary_key:
        return _id
    if kind == "DurationField" and connection.vendor == "postgresql":
        return lambda microseconds: timedelta(microseconds=microseconds)
    return _CONVERTERS.get(kind)


def _json(text: str, field: Any) -> str:
    value = json.loads(text)
    if field.default in (dict, list) and value is not None and not isinstance(value, field.default):
        raise ValueError
    return text


def _id(text: str) -> str:
    if not _ID.fullmatch(text):
        raise ValueError
    return text


def _moment(text: str) -> str:
    """As Django writes it on SQLite, which compares times as text. PostgreSQL's session is in UTC."""
    moment = datetime.fromisoformat(text)
    return str(moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment)


def _decimal(text: str) -> str:
    if not (number := Decimal(text)).is_finite():
        raise ValueError
    return format(number, "f") if abs(number.adjusted()) < 40 else text


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "DateTimeField": _moment,
    "DateField": lambda text: str(date.fromisoformat(text)),
    "DecimalField": _decimal,
    "BooleanField": bool,
}
