"""A temporary home directory for one run of Claude Code, which is shown nothing else of the disk."""

import fcntl
import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Claude Code files transcripts by working directory, so it must be one that exists on every worker.
WORKING_DIRECTORY = "/"
_PROJECT_FOLDER = "-"  # the program's name for that directory
_PREFIX = "throughline-claude-"
_SECONDS_TO_TAKE_THE_LOCK = 60


@dataclass(frozen=True)
class Home:
    path: Path

    @property
    def config_directory(self) -> Path:
        return self.path / "config"

    @property
    def system_prompt_file(self) -> Path:
        return self.path / "system-prompt"

    def write_transcript(self, claude_session_id: str, entries: Iterable[Mapping[str, Any]]) -> None:
        file = self._transcript_file(claude_session_id)
        file.parent.mkdir(parents=True)
        with file.open("w") as lines:
            lines.writelines(
                json.dumps({**entry, "sessionId": claude_session_id}, separators=(",", ":")) + "\n"
                for entry in entries
            )

    def read_transcript(self, claude_session_id: str) -> list[dict[str, Any]]:
        with self._transcript_file(claude_session_id).open("rb") as lines:
            return [json.loads(line) for line in lines if line.strip()]

    def _transcript_file(self, claude_session_id: str) -> Path:
        return self.config_directory / "projects" / _PROJECT_FOLDER / f"{claude_session_id}.jsonl"


@contextmanager
def throw_away_home() -> Iterator[Home]:
    _remove_abandoned_homes()
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as name, _locked(Path(name)):
        yield Home(Path(name))


def _remove_abandoned_homes() -> None:
    """Removes the homes that killed workers left behind. A home in use is locked, and is skipped."""
    for path in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if time.time() - path.lstat().st_mtime > _SECONDS_TO_TAKE_THE_LOCK:
                with _locked(path):
                    shutil.rmtree(path)


@contextmanager
def _locked(directory: Path) -> Iterator[None]:
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
