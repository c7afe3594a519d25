"""The tenant file that `init` writes. It holds no secret: those are stored encrypted, in the database."""

import sys
from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, Self

import yaml
from django.conf import settings
from django.core.management import CommandError
from django.db import transaction

from config.home import write_privately
from config.ops.onboarding.choices import ChosenBot, Stored
from config.ops.tenant_file.applying import apply_document
from config.ops.tenant_file.reading import TenantFileError, escape_variables, read_document
from config.ops.terminal import command_line
from sessions_app.backends.base import ModelSettings

_TEMPLATE = """\
# Written by `init`. After an edit, run `apply` on this file; docs/tenant-file.md has every field.
# The secrets are in the database, encrypted, and stay there while this file omits them.
tenant:
  slug: {slug}
  timezone: {timezone}
  language: {language}
agents:
  - slug: main
    backend: {backend}
    base_url: {base_url}
    model: {model}
    # api_key: "${{MODEL_KEY}}"
    system_prompt: {system_prompt}
channels:
  - platform: telegram
    mode: {mode}  # "connect" polls, so it needs no public address
    access: {access}  # with "pairing", a stranger gets a code for you to approve
    api_base: {api_base}  # empty means Telegram's own
    # credentials: {{bot_token: "${{BOT_TOKEN}}"}}
"""


@dataclass(frozen=True)
class Contents:
    slug: str
    timezone: str = "UTC"
    language: str = "en"
    backend: str = ""
    base_url: str = ""
    model: str = ""
    system_prompt: str = "You are a helpful assistant in a chat app. Keep your answers short."
    mode: str = "connect"
    access: str = "pairing"
    api_base: str = ""

    @classmethod
    def of(cls, slug: str, stored: Stored) -> Self:
        sources = (
            (stored.tenant, ("timezone", "language")),
            (stored.agent, ("backend", "base_url", "model", "system_prompt")),
            (stored.channel, ("mode", "access", "api_base")),
        )
        return cls(slug, **{name: getattr(row, name) for row, names in sources if row for name in names})

    def using(self, model: ModelSettings, bot: ChosenBot) -> Self:
        return replace(
            self, backend=model.backend, base_url=model.base_url, model=model.model, api_base=bot.api_base
        )

    @property
    def text(self) -> str:
        return _TEMPLATE.format(**{name: _quoted(value) for name, value in asdict(self).items()})


@dataclass(frozen=True, repr=False)
class Unwritten:
    """Fields that are applied with the file and left out of it."""

    agent: dict[str, Any]
    channel: dict[str, Any]


@transaction.atomic
def apply_and_save(before: Contents, contents: Contents, unwritten: Unwritten, *, force: bool) -> str:
    """Apply the contents and write the file, or do neither. Returns what to tell the operator."""
    try:
        document = read_document(contents.text.encode(), {})
        document["agents"][0] |= unwritten.agent
        document["channels"][0] |= unwritten.channel
        apply_document(document)
    except TenantFileError as error:
        raise CommandError(f"Nothing was changed: {error}") from None
    return _save(settings.THROUGHLINE_HOME / f"{contents.slug}.yaml", before, contents, force=force)


def _save(path: Path, before: Contents, contents: Contents, *, force: bool) -> str:
    found, kept = path.read_bytes() if path.exists() else None, ""
    if found == contents.text.encode():
        return f"{path} is unchanged."
    if found not in (None, before.text.encode()):
        if not force and contents == before:
            return f"{path} has been edited, or the tenant has. The file was neither changed nor applied."
        if not force:
            raise CommandError(
                f"Nothing was changed, since {path} has been edited, or the tenant has. Make the change in "
                f"the file and run `{command_line('apply', str(path))}`, or replace the file with --force."
            )
        copies = (path.with_suffix(f".yaml.{number}") for number in count(1))
        copy = path.rename(next(one for one in copies if not one.exists()))
        kept = f" The earlier one is now {copy}."
    write_privately(path, contents.text)
    return f"Wrote and applied {path}.{kept}"


def _quoted(value: str) -> str:
    """Quote a value for YAML, on one line, so that it is read back unchanged."""
    escaped = escape_variables(value)
    return yaml.safe_dump(escaped, default_style='"', allow_unicode=True, width=sys.maxsize).rstrip("\n")
