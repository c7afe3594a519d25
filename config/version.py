"""Which version is running. `[tool.versioningit]` in pyproject.toml says how a commit gets its version."""

import subprocess
import time
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

UNKNOWN = "0.1.0.post0+unknown"  # as pyproject.toml calls a copy without history

_ROOT = Path(__file__).resolve().parents[1]
_STARTED_AT = time.time()


@cache
def running_version() -> str:
    """In a checkout it asks git, so it is left until someone wants to see it."""
    if (_ROOT / "manage.py").exists():
        return _of_checkout() if (_ROOT / "pyproject.toml").exists() else _of_image()
    installed = distributions(name="throughline", path=[str(_ROOT)])
    return next((one.version for one in installed), UNKNOWN)


def _of_checkout() -> str:
    """Not from the package's metadata, which a `git pull` leaves as it was."""
    import versioningit

    version = versioningit.get_version(_ROOT)
    return UNKNOWN if _last_moved_at() > _STARTED_AT else version  # we still run the code from before


def _last_moved_at() -> int:
    """When the checkout last went to another commit."""
    command = ["git", "log", "--walk-reflogs", "-1", "--date=unix", "--format=%gd"]
    try:
        entry = subprocess.run(command, cwd=_ROOT, capture_output=True, text=True).stdout
    except OSError:
        return 0
    return int(entry.strip().removeprefix("HEAD@{").removesuffix("}") or 0)


def _of_image() -> str:
    file = _ROOT / "VERSION"
    return (file.read_text("utf-8").strip() if file.exists() else "") or UNKNOWN
