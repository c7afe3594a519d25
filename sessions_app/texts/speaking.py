"""Saying a text to a chat user, in the language and the words of the tenant that is being spoken for."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache

from django.utils import translation

from sessions_app.models.tenant import Tenant, Wording
from sessions_app.scoping import tenant_scope
from sessions_app.texts.catalogue import TEXTS
from sessions_app.texts.placeholders import fill, is_blank

_speaker: ContextVar[Tenant | None] = ContextVar("speaker", default=None)
# The sentences said so far that hold a slash of a user's, each with a copy that lacks it. They are noted
# here, since a sentence is joined to others before it is sent.
_quoting: ContextVar[dict[str, str] | None] = ContextVar("quoting", default=None)
_USERS_WORDS = ("account", "before", "fact", "name", "start", "text", "title", "what", "words", "zone")


class Said(str):
    """A text that knows what it was made from."""

    key: str
    values: Mapping[str, object]


@contextmanager
def speaking_for(tenant: Tenant) -> Iterator[None]:
    token, noted = _speaker.set(tenant), _quoting.get()
    quoting = _quoting.set({} if noted is None else noted)
    try:
        with translation.override(tenant.language):
            yield
    finally:
        _quoting.reset(quoting)
        _speaker.reset(token)


@contextmanager
def default_wording() -> Iterator[None]:
    """For whatever a model is sent, which a tenant's wording must not change. The language stays."""
    token = _speaker.set(None)
    try:
        yield
    finally:
        _speaker.reset(token)


def say(key: str, /, **values: object) -> str:
    tenant = _speaker.get()
    own = fill(wordings_of(tenant).get(key, ""), values) if tenant else ""
    said = Said(str(TEXTS[key].default) % values if is_blank(own) else own)
    said.key, said.values = key, values
    if masked := {name: _masked(values[name]) for name in _USERS_WORDS if "/" in str(values.get(name))}:
        _note(said, say(key, **values | masked))
    return said


def as_written(line: str) -> str:
    """Marks a line of a user's words that goes into a notice without `say`."""
    if "/" in line:
        _note(line, _masked(line))
    return line


def without_users_slashes(text: str) -> str:
    """As long as the text, with only the slashes that we or the tenant wrote. Inside `speaking_for`."""
    for said, masked in sorted((_quoting.get() or {}).items(), key=lambda one: -len(one[0])):
        text = text.replace(said, masked)
    return text


def _masked(words: object) -> str:
    return str(words).replace("/", "_")


def _note(said: str, masked: str) -> None:
    if (noted := _quoting.get()) is not None:
        noted[said] = masked


def said_again(text: str) -> str:
    """For the user, what was said to a model in the default wording."""
    return say(text.key, **text.values) if isinstance(text, Said) else text


def wordings_of(tenant: Tenant) -> Mapping[str, str]:
    return _wordings(tenant.pk, tenant.texts_version) if tenant.texts_version else {}


@lru_cache(maxsize=4096)
def _wordings(tenant_id: str, version: str) -> Mapping[str, str]:
    """Each change makes a version that was never used before, so no process has to be told of one."""
    with tenant_scope(tenant_id):
        return dict(Wording.objects.values_list("key", "text"))
