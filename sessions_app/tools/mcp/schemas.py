"""Turning a tool's input schema into one that both vendors accept. It is never evaluated here."""

import json
from typing import Any

MAX_SCHEMA_CHARS = 32_000
MAX_SCHEMA_DEPTH = 32
_COMBINATIONS = ("allOf", "anyOf", "oneOf")
_REFUSED_AT_THE_TOP = (*_COMBINATIONS, "$ref", "$schema", "const", "enum", "not")


class UnusableSchema(Exception):
    pass


def object_schema(schema: object) -> dict[str, Any]:
    """Equal for schemas that differ only in the order of keys or of required names."""
    top = _canonical(schema, 0) if isinstance(schema, dict) else {}
    properties: dict[str, Any] = {}
    required: set[str] = set()
    always = [top, _referred_to(top, top), *_branches(top, "allOf")]
    for part in [*always, *_branches(top, "anyOf"), *_branches(top, "oneOf")]:
        properties = _object_at(part, "properties") | properties
    for part in always:
        required.update(name for name in _list_at(part, "required") if isinstance(name, str))
    clean = {key: value for key, value in top.items() if key not in (*_REFUSED_AT_THE_TOP, "required")}
    clean["type"] = "object"
    clean["properties"] = {name: rule if isinstance(rule, dict) else {} for name, rule in properties.items()}
    if required:
        clean["required"] = sorted(required)
    try:
        size = len(json.dumps(clean, ensure_ascii=False, allow_nan=False))
    except ValueError:
        raise UnusableSchema("its schema holds a number that JSON lacks") from None
    if size > MAX_SCHEMA_CHARS:
        raise UnusableSchema(f"its schema is longer than {MAX_SCHEMA_CHARS} characters")
    return dict(sorted(clean.items()))


def _canonical(value: Any, depth: int) -> Any:
    if depth > MAX_SCHEMA_DEPTH:
        raise UnusableSchema(f"its schema is nested deeper than {MAX_SCHEMA_DEPTH} levels")
    if isinstance(value, list):
        return [_canonical(item, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    clean = {key: _canonical(value[key], depth + 1) for key in sorted(value)}
    if isinstance(clean.get("required"), list):
        clean["required"].sort(key=str)
    if isinstance(clean.get("$ref"), str) and not clean["$ref"].startswith("#"):
        del clean["$ref"]  # nothing downstream should be tempted to fetch it
    return clean


def _branches(top: dict[str, Any], keyword: str) -> list[dict[str, Any]]:
    return [_referred_to(top, part) or part for part in _list_at(top, keyword) if isinstance(part, dict)]


def _referred_to(top: dict[str, Any], part: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(part.get("$ref"), str):
        return {}
    target = top
    for step in part["$ref"].split("/")[1:]:
        target = _object_at(target, step)
    return target


def _object_at(parent: dict[str, Any], key: str) -> dict[str, Any]:
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def _list_at(parent: dict[str, Any], key: str) -> list[Any]:
    value = parent.get(key)
    return value if isinstance(value, list) else []
