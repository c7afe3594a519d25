"""A private directory where hooks leave their JSON, so that they need no API key and never wait for the
server."""

import json
import shlex
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sessions_app.companion.client import Json


@dataclass(frozen=True)
class Spool:
    directory: Path

    @classmethod
    def create(cls) -> "Spool":
        return cls(Path(tempfile.mkdtemp(prefix="throughline-")))

    @property
    def settings_file(self) -> Path:
        return self.directory / "settings.json"

    @property
    def drop_command(self) -> str:
        """Silent and always successful: a hook's output reaches the model, and status 2 blocks a prompt."""
        template = shlex.quote(str(self.directory / "XXXXXXXX"))
        return f'{{ f=$(mktemp {template}) && cat >"$f" && mv "$f" "$f.message"; }} 2>/dev/null || true'

    def take_messages(self) -> list[Json]:
        """Oldest first."""
        messages = []
        for path in sorted(self.directory.glob("*.message"), key=lambda path: path.stat().st_mtime_ns):
            with suppress(ValueError):  # a statusline command may be ended halfway
                messages.append(json.loads(path.read_bytes()))
            path.unlink()
        return [message for message in messages if isinstance(message, dict)]

    def remove(self) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)
