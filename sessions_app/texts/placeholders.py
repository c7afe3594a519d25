"""A tenant's wording: plain text with `{name}`. There is nothing in it to evaluate."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping

from django.core.exceptions import ValidationError

from sessions_app.core.text import one_line, storable
from sessions_app.texts.text import Text

MOST_USES = 3  # of one placeholder, so that a short wording cannot make a very long message

_STORED = re.compile(r"\{\{|\}\}|\{(\w+)\}")
_TYPED = re.compile(r"\{\{|\}\}|[{｛]([^{}｛｝]*)[}｝]|[{}]")
_DOUBLED = re.compile(r"(?<![{｛])[{｛]{2}([^{}｛｝]*)[}｝]{2}")


def fill(wording: str, values: Mapping[str, object]) -> str:
    """In one pass, so that a value is never read as a wording."""
    return _STORED.sub(lambda found: str(values.get(found[1], "")) if found[1] else found[0][0], wording)


def is_blank(text: str) -> bool:
    return all(one.isspace() or unicodedata.category(one) == "Cf" for one in text)


def checked(text: Text, typed: object) -> str:
    """The wording as it is stored. Raises `ValidationError`."""
    if not isinstance(typed, str):
        raise ValidationError("Expected a text. In a tenant file, put it in quotes.")
    wording = typed.replace("\r\n", "\n").replace("\r", "\n").strip()
    _check_shape(text, wording)
    for found in _DOUBLED.finditer(wording):  # as other template languages have it
        if (name := _name_in(found[1])) in text.placeholders:
            right = f"{{{name}}}"
            raise ValidationError(f"A placeholder has one pair of braces: {right}.")
    wording = _TYPED.sub(lambda found: _tidied(text, found), wording)
    uses = Counter(filter(None, _STORED.findall(wording)))
    if missing := [name for name in text.needs if name not in uses]:
        raise ValidationError(f"It must contain {_listed(missing)}, which the user needs.")
    if overused := [name for name, count in uses.items() if count > MOST_USES]:
        raise ValidationError(f"It may contain {_listed(overused)} at most {MOST_USES} times.")
    return wording


def _check_shape(text: Text, wording: str) -> None:
    if len(wording) > (limit := text.shape.most_chars):
        raise ValidationError(f"It has {len(wording)} characters, and this text may have up to {limit}.")
    if is_blank(wording):
        raise ValidationError("It cannot be empty. To go back to the default, use null.")
    if text.shape.is_one_line and len(wording.splitlines()) > 1:
        raise ValidationError("This text must be on one line.")
    if storable(wording) != wording or re.search("[\x00-\x08\x0b-\x1f\x7f]", wording):
        raise ValidationError("It holds a control character, which a chat cannot show.")


def _tidied(text: Text, found: re.Match[str]) -> str:
    if found[0] in ("{{", "}}"):
        return found[0]
    if found[1] is not None and (name := _name_in(found[1])) in text.placeholders:
        return f"{{{name}}}"
    known, shown, doubled = _listed(text.placeholders), one_line(found[0], 40), "{{ }}"
    problem = f"Its {shown} has no partner." if found[1] is None else f"It has no placeholder {shown}."
    choices = f"This text can use {known}." if known else "This text has no placeholders."
    raise ValidationError(" ".join([problem, choices, f"To show a brace itself, double it: {doubled}."]))


def _name_in(braces: str) -> str:
    return unicodedata.normalize("NFKC", braces).strip().lower()


def _listed(names: list[str] | tuple[str, ...]) -> str:
    return ", ".join(f"{{{name}}}" for name in names)
