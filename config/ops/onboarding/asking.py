"""Asking the person at the terminal for what the flags left out."""

import sys
from collections.abc import Callable
from getpass import getpass
from typing import TypeVar

from django.core.management import CommandError

from config.ops.terminal import terminal_safe

Result = TypeVar("Result")


class Asker:
    def __init__(self, say: Callable[[str], None], warn: Callable[[str], None], *, may_ask: bool) -> None:
        self.can_ask = may_ask and sys.stdin is not None and sys.stdin.isatty()
        self.say, self.warn, self._questions = say, warn, 0

    def ask(self, question: str, *, flag: str, default: str | None = None, secret: bool = False) -> str:
        """An empty answer, or no terminal, gives the default. With no default, an answer is required."""
        if not self.can_ask:
            if default is None:
                raise CommandError(f"There is no terminal to ask in. Give {flag}.")
            return default
        self._questions += 1
        shown = " (hidden)" if secret else f" [{default}]" if default else ""
        while True:
            if answer := unquoted((getpass if secret else input)(terminal_safe(f"{question}{shown}: "))):
                return answer
            if default is not None:
                return default

    def until_accepted(self, step: Callable[[], Result]) -> Result:
        """Repeat a step that fails, if it asked a question, since the answer may be the cause."""
        while True:
            before = self._questions
            try:
                return step()
            except CommandError as error:
                if self._questions == before:
                    raise
                self.warn(f"{error}\nTry again, or leave with Ctrl-C.")


def unquoted(pasted: str) -> str:
    return pasted.strip(" \t\r\n\xa0\u200b\ufeff\"'")
