"""Whether `serve` is running on an SQLite file. While it runs, it locks a file beside the database."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from django.conf import settings
from django.core.management import CommandError
from django.utils.crypto import salted_hmac

from config.ops.data.embedded import configured_file
from sessions_app.core.encryption import configured_keys


def mark_served() -> None:
    """Take the lock until this process ends. The lock file gets fingerprints of the server's secret keys."""
    if (database := configured_file()) is None:
        return
    try:
        lock = os.open(_lock_path(database), os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        raise CommandError(f"Cannot use {error.filename}: {error.strerror}.") from None
    if not _try_lock(lock, fcntl.LOCK_SH):
        raise CommandError(f"{database} is being moved or restored. Wait for that to end.")
    os.ftruncate(lock, 0)
    os.write(lock, " ".join(map(_fingerprint, configured_keys())).encode())


@contextmanager
def not_served(database: Path) -> Iterator[None]:
    with _lock_file(database) as lock:
        if lock and not _try_lock(lock.fileno(), fcntl.LOCK_EX):
            raise CommandError(f"{database} is in use by a running `serve`. Stop it first.")
        yield


def is_served(database: Path) -> bool:
    with _lock_file(database) as lock:
        return lock is not None and not _try_lock(lock.fileno(), fcntl.LOCK_EX)


def changed_since_served(database: Path, file: Path) -> bool:
    """`serve` writes to its lock file once, as it starts."""
    return file.exists() and file.stat().st_mtime > _lock_path(database).stat().st_mtime


def is_served_without_current_key() -> bool:
    if (database := configured_file()) is None:
        return False
    with _lock_file(database) as lock:
        if lock is None or _try_lock(lock.fileno(), fcntl.LOCK_EX):
            return False
        return _fingerprint(settings.SECRET_KEY) not in lock.read().split()


@contextmanager
def _lock_file(database: Path) -> Iterator[IO[str] | None]:
    """Yields None if there is no file. Only `serve` creates it, so that the server's user owns it."""
    if not (path := _lock_path(database)).exists():
        yield None
        return
    with path.open() as file:
        yield file


def _lock_path(database: Path) -> Path:
    return Path(f"{database}-lock")


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _fingerprint(key: str) -> str:
    return salted_hmac("throughline.served", "", key, algorithm="sha256").hexdigest()[:16]
