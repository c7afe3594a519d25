import re
import socket
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.server import ROOT, new_install


@pytest.fixture
def install(tmp_path):
    with new_install(tmp_path) as server:
        yield server


def test_help_lists_the_commands_that_the_manual_does(install):
    listed = re.findall(r"^  (\S+) ", install.manage("--help").stdout, re.MULTILINE)
    table = (ROOT / "docs/command-line.md").read_text("utf-8").partition("\n## ")[0]
    first_cells = " ".join(re.findall(r"^\| (.*?) \|", table, re.MULTILINE))

    assert set(listed) == set(re.findall(r"`([a-z][a-z-]*)", first_cells))


def test_a_command_may_be_written_with_hyphens(install):
    assert "secrets" in install.manage("rotate-secrets", "--help").stdout.partition("options:")[0]


def test_a_mistyped_variable_is_named_without_a_traceback(install):
    install.environment["THROUGHLINE_WEB_THREADS"] = "many"

    result = install.manage("serve")

    assert (result.returncode, result.stderr) == (1, "THROUGHLINE_WEB_THREADS must be a number, not 'many'\n")


def test_a_database_that_cannot_be_reached_gives_its_cause(install):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        install.environment["DATABASE_URL"] = f"postgres://u:hunter2@127.0.0.1:{deaf.getsockname()[1]}/x"
        result = install.manage("serve")

    assert (result.returncode, "refused" in result.stderr, "hunter2" in result.stderr) == (1, True, False)


def test_the_pinned_requirements_meet_the_projects():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    lines = (ROOT / "requirements.txt").read_text("utf-8").splitlines()
    pins = dict(line.split()[0].split("==") for line in lines if not line.startswith("#"))

    for wanted in map(Requirement, project["dependencies"] + project["optional-dependencies"]["test"]):
        assert pins[canonicalize_name(wanted.name)] in wanted.specifier, "Run scripts/lock."


def test_the_docker_image_installs_the_voice_extra_at_its_pins():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    [install] = [one for one in (ROOT / "Dockerfile").read_text("utf-8").splitlines() if "pip install" in one]

    assert {Requirement(one).name for one in project["optional-dependencies"]["voice"]} <= set(
        install.split()
    )
    assert "-c .ci/requirements.txt" in install
    assert "!.ci/requirements.txt" in (ROOT / ".dockerignore").read_text("utf-8").split()
