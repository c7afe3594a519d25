"""What the commands that talk with a person share."""

import logging
import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.core.management import CommandError

from config.ops.first_start import DEMO_TENANT
from sessions_app.models import Tenant

# All controls but tab and newline, the marks that reorder a line, and what UTF-8 cannot hold.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def terminal_safe(text: str) -> str:
    """Replace the characters that could control a terminal. It is safe to apply to streamed pieces."""
    return _UNSAFE.sub("\ufffd", text.replace("\r", ""))


def some_of(names: list[str], most: int = 20) -> str:
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def command_line(*words: str) -> str:
    """A command of ours, as this person would type it."""
    is_checkout = Path(sys.argv[0]).name == "manage.py"
    python = sys.executable.removeprefix(os.getcwd() + os.sep)
    return shlex.join([*([python, sys.argv[0]] if is_checkout else ["throughline"]), *words])


@contextmanager
def without_warnings_logged(verbosity: int) -> Iterator[None]:
    """The command says what went wrong in its own words. `-v 2` shows the log too."""
    logging.disable(logging.WARNING if verbosity < 2 else logging.NOTSET)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def tenants_named(typed: str | None) -> list[Tenant]:
    """The one with this slug, or all of them."""
    tenants = list(Tenant.objects.filter(deleting_since=None).order_by("slug"))
    named = [tenant for tenant in tenants if typed is None or tenant.slug == typed.strip().lower()]
    if typed is not None and not named:
        raise CommandError(f"There is no tenant {typed!r}. There are: {_slugs(tenants)}.")
    return named


def one_tenant(typed: str | None) -> Tenant:
    tenants = tenants_named(typed)
    tenants = [tenant for tenant in tenants if tenant.slug != DEMO_TENANT] or tenants
    if not tenants:
        raise CommandError(f"There is no tenant yet. Run `{command_line('init')}`.")
    if len(tenants) > 1:
        raise CommandError(f"Choose a tenant with --tenant: {_slugs(tenants)}.")
    return tenants[0]


def _slugs(tenants: list[Tenant]) -> str:
    return some_of([tenant.slug for tenant in tenants]) or "none"
