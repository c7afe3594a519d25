"""Which values of JSON Schema keywords are accepted by every model server."""

import math
import re
from collections.abc import Callable
from typing import Any

_MOST_REPEATS = 1999  # llama.cpp expands each repeat in its grammar
_MOST_ENUM_VALUES = 1000  # Moonshot's limits
_MOST_CHOICES = 500
# Not needed once every reference points into the top-level `$defs`.
_DROPPED = ("$schema", "$defs", "definitions", "$anchor", "$dynamicAnchor", "$dynamicRef", "$recursiveRef")

_PATTERN_PART = re.compile(
    r"""(?P<set>\[\^?+(?:[^\\\[\]\x00-\x1f]|\\u[0-9a-fA-F]{4})++\])
    |(?P<character>[^\\^$|?*+()\[\]{}\x00-\x1f]|\\[\^$.|?*+()\[\]{}])
    |(?P<repeat>[?*+]|\{(?P<least>[0-9]{1,4})(?:,(?P<most>[0-9]{1,4})?)?\})
    |(?P<opening>\((?:\?:)?)|(?P<closing>\))|(?P<choice>\|)""",
    re.VERBOSE,
)


def pop_refused_keywords(node: dict[str, Any]) -> dict[str, Any]:
    """Removes the keywords that some server would refuse from `node`, and returns the non-empty ones."""
    for key in _DROPPED:
        node.pop(key, None)
    if not (_is_text(node.get("$id")) and "#" not in node["$id"]):
        node.pop("$id", None)
    refused = {key: node.pop(key) for key in list(node) if key in _TAKES and not _TAKES[key](node[key])}
    if "patternProperties" in refused:
        node.pop("additionalProperties", None)  # it would now apply to those properties too
    return {key: value for key, value in refused.items() if value not in (None, [])}


def _is_plain_pattern(pattern: Any) -> bool:
    """Whether llama.cpp, the most limited server, takes it: anchors at both ends only, and no `\\d`, `\\w` or
    lookaround."""
    if not (_is_text(pattern) and pattern.startswith("^") and pattern.endswith("$")):
        return False
    position, end, previous = 1, len(pattern) - 1, "opening"
    repeats = [1]  # for each open group, the most that anything in it is repeated
    last = 1  # the same for the part that has just ended
    while position < end:
        part = _PATTERN_PART.match(pattern, position, end)
        if part is None or (part["set"] and not _has_ordered_ranges(part["set"])):
            return False
        if part["repeat"]:
            least = int(part["least"] or 0)
            most = int(part["most"] or least)
            # It would repeat only the last byte of a character beyond ASCII.
            can_repeat = previous in ("set", "character", "closing") and pattern[position - 1].isascii()
            if not can_repeat or most < least:
                return False
            last *= max(most, 1)
        elif part["closing"]:
            last = repeats.pop()
        else:
            last = 1
            repeats += [1] if part["opening"] else []
        if not repeats or last > _MOST_REPEATS:
            return False
        repeats[-1] = max(repeats[-1], last)
        position, previous = part.end(), part.lastgroup or ""
    return len(repeats) == 1


def _has_ordered_ranges(characters: str) -> bool:
    inside = characters[1:-1].removeprefix("^")
    plain = re.sub(r"\\u(....)", lambda code: chr(int(code[1], 16)), inside)
    return all(first <= last for first, last in re.findall("(.)-(.)", plain))


def _are_plain_name_patterns(rules: Any) -> bool:
    """Only OpenAI compiles these. It knows neither lookaround nor Unicode classes."""
    return isinstance(rules, dict) and not any(re.search(r"\\[pPk]|\(\?[<=!]", name) for name in rules)


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _is_count(value: Any, most: float = _MOST_REPEATS) -> bool:
    return _is_number(value) and 0 <= value <= most and value % 1 == 0


def _is_list(value: Any, most: int) -> bool:
    return isinstance(value, list) and 0 < len(value) <= most


def _are_lists_of_names(value: Any) -> bool:
    return isinstance(value, dict) and all(
        isinstance(names, list) and all(map(_is_text, names)) and len(set(names)) == len(names)
        for names in value.values()
    )


_CHECKS: dict[str, Callable[[Any], bool]] = {
    "title description format $comment contentEncoding contentMediaType": _is_text,
    "uniqueItems deprecated readOnly writeOnly": lambda value: isinstance(value, bool),
    "minimum maximum exclusiveMinimum exclusiveMaximum": _is_number,
    "multipleOf": lambda value: _is_number(value) and value > 0,
    "minLength maxLength minItems maxItems": _is_count,
    "minProperties maxProperties": lambda value: _is_count(value, math.inf),
    "minContains maxContains": lambda value: False,  # xAI refuses them
    "enum": lambda value: _is_list(value, _MOST_ENUM_VALUES) and "" not in value,  # Gemini refuses ""
    "allOf anyOf oneOf prefixItems": lambda value: _is_list(value, _MOST_CHOICES),
    "examples": lambda value: isinstance(value, list),
    "properties dependentSchemas": lambda value: isinstance(value, dict),
    "dependentRequired dependencies": _are_lists_of_names,
    "patternProperties": _are_plain_name_patterns,
    "pattern": _is_plain_pattern,
}
_TAKES = {keyword: check for keywords, check in _CHECKS.items() for keyword in keywords.split()}
