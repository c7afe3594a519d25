"""The folder that holds an install's own files."""

import contextlib
import os
import secrets
import tempfile
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured


def prepare_home(configured: str, project_root: Path) -> Path:
    """By default the folder is inside a checkout, or in the user's home for an installed package."""
    beside = project_root if (project_root / "manage.py").exists() else Path.home()
    home = Path(configured).expanduser().resolve() if configured else beside / ".throughline"
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"THROUGHLINE_HOME: cannot use {home}: {error.strerror}") from None
    return home


def stored_secret_key(home: Path) -> str:
    path = home / "secret_key"
    if not path.exists():
        # Linking a finished file lets processes that start together agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=home) as draft, contextlib.suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text(encoding="utf-8-sig").strip()
