"""Opening state.db without changing its folder.

A read-only connection still creates -wal and -shm files, and an immutable one ignores the write-ahead log. So
a database that has a log is read from a private copy.
"""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from config.ops.hermes.values import SourceError

_LOGS = ("-wal", "-journal")
_ATTEMPTS = 3


@contextmanager
def open_snapshot(file: Path | None) -> Iterator[sqlite3.Connection]:
    """With no file, an empty database."""
    with ExitStack() as stack:
        uri = _uri(file.resolve(), stack) if file else "file::memory:"
        try:
            connection = stack.enter_context(closing(sqlite3.connect(uri, uri=True)))
            connection.text_factory = lambda raw: raw.decode(errors="replace")
            connection.row_factory = sqlite3.Row
            yield connection
        except sqlite3.Error as error:  # errors of our own database arrive as Django's, not as these
            raise SourceError(f"{file}: {error}.") from None


def _uri(file: Path, stack: ExitStack) -> str:
    if list(_state(file)) == [file]:
        stack.enter_context(_unchanged(file))
        return f"{file.as_uri()}?immutable=1"
    for _ in range(_ATTEMPTS):
        with ExitStack() as attempt:
            folder, before = Path(attempt.enter_context(tempfile.TemporaryDirectory())), _state(file)
            for part in before:
                shutil.copyfile(part, folder / part.name)
            if _state(file) == before:
                stack.push(attempt.pop_all())
                return (folder / file.name).as_uri()
    raise _in_use(file)


@contextmanager
def _unchanged(file: Path) -> Iterator[None]:
    before = _state(file)[file]
    yield
    if _state(file)[file] != before:
        raise _in_use(file)


def _state(file: Path) -> dict[Path, tuple[int, int]]:
    logs = [file.with_name(file.name + ending) for ending in _LOGS]
    parts = [file, *(log for log in logs if log.exists() and log.stat().st_size)]
    return {part: (part.stat().st_size, part.stat().st_mtime_ns) for part in parts}


def _in_use(file: Path) -> SourceError:
    return SourceError(f"{file} changed while it was read. Stop hermes-agent and import again.")
