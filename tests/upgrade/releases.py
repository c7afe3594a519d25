"""Earlier releases, taken from git history and made ready to run."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError, version

import pytest
from packaging.requirements import Requirement

from tests.support.server import ROOT

RELEASES = ["cbf0717"]  # commits or tags


def unpack(release, folder):
    archive = (
        subprocess.run(["git", "archive", release], cwd=ROOT, capture_output=True)
        if shutil.which("git")
        else None
    )
    if archive is None or archive.returncode:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"Release {release} is not in this copy's git history. It needs git and a full clone.")
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    # Only the pins that have moved since are installed, beside its code, where they come first on its path.
    if moved := _pins_not_installed(folder / "requirements.txt"):
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder]
        subprocess.run([*install, *moved], check=True)
    return folder


@contextmanager
def running_release(server, folder):
    """Inside, the install's commands are those of the release in `folder`."""
    before = server.directory, server.environment
    server.directory, server.environment = folder, server.environment | {"PYTHONPATH": str(folder)}
    yield
    server.directory, server.environment = before


def _pins_not_installed(requirements):
    lines = (line.strip() for line in requirements.read_text().splitlines())
    pins = (Requirement(line) for line in lines if line and not line.startswith("#"))
    return [str(pin) for pin in pins if (not pin.marker or pin.marker.evaluate()) and not _is_installed(pin)]


def _is_installed(pin):
    try:
        return version(pin.name) in pin.specifier
    except PackageNotFoundError:
        return False
