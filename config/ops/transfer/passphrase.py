import os
import sys
import unicodedata
from getpass import getpass

from django.core.management import CommandError

VARIABLE = "THROUGHLINE_EXPORT_PASSPHRASE"
_SHORTEST = 12


def new_passphrase() -> str:
    passphrase = given_passphrase("A passphrase to seal the file with: ")
    if len(passphrase) < _SHORTEST:
        raise CommandError(
            f"The passphrase needs at least {_SHORTEST} characters, since it guards every key."
        )
    if given_passphrase("The same again: ") != passphrase:
        raise CommandError("The two passphrases differ.")
    return passphrase


def given_passphrase(question: str = "The file's passphrase: ") -> str:
    """The same however a keyboard composes accents, and with or without a file's line ending."""
    if not (typed := os.environ.get(VARIABLE, "")):
        if not sys.stdin.isatty():
            raise CommandError(f"Set {VARIABLE}, or run this in a terminal to be asked for the passphrase.")
        try:
            typed = getpass(question)
        except EOFError:
            raise CommandError("No passphrase was given.") from None
    return unicodedata.normalize("NFC", typed).strip()
