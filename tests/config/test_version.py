"""The version of a checkout. A build gets its own by the same rules, and `.ci/wheel` compares the two."""

import os
import runpy
import shutil
import subprocess
import time

import pytest
from django.test import Client
from packaging.version import Version

from config.version import UNKNOWN, running_version
from tests.support.admin import logged_in
from tests.support.factories import make_staff
from tests.support.server import ROOT, new_install

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


def git(folder, *arguments, **variables):
    command = ["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.com", *map(str, arguments)]
    environment = {"PATH": os.environ["PATH"], **variables}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=True)
    return done.stdout.strip()


def commit(folder, **variables):
    git(folder, "commit", "--allow-empty", "--message=More", **variables)


def started_in(folder):
    return runpy.run_path(str(folder / "config/version.py"))["running_version"]


def version_of(folder):
    return started_in(folder)()


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "checkout"
    (folder / "config").mkdir(parents=True)
    for name in ("pyproject.toml", ".gitattributes", "manage.py", "config/version.py"):
        shutil.copy(ROOT / name, folder / name)
    git(folder, "init")
    git(folder, "add", ".")
    for _ in range(3):
        commit(folder)
    return folder


@needs_git
def test_each_commit_is_later_whatever_is_tagged(checkout):
    versions = ["0.1.0", version_of(checkout)]
    for tag in ("v0.1.0", "nightly", "v1.2.3-broken", "v0.2.0", "v0.3.0rc1", "v0.10.0"):
        git(checkout, "tag", tag)
        commit(checkout)
        versions.append(version_of(checkout))

    assert [Version(one).public for one in versions] == [
        *("0.1.0", "0.1.0.post2", "0.1.0.post3", "0.1.0.post4", "0.1.0.post5"),
        *("0.2.0.post1", "0.3.0rc1.post1", "0.10.0.post1"),
    ]
    assert Version(versions[-1]).local == f"g{git(checkout, 'rev-parse', '--short', 'HEAD')}"


@needs_git
def test_only_the_tagged_code_has_the_tags_version(checkout):
    git(checkout, "tag", "v0.2.0")
    assert version_of(checkout) == "0.2.0"
    (checkout / "manage.py").write_text("")
    assert version_of(checkout).endswith(".edited")


@needs_git
def test_a_shallow_clone_names_its_commit_and_counts_what_it_has(checkout, tmp_path):
    git(tmp_path, "clone", "--depth=2", checkout.as_uri(), "shallow")

    assert version_of(tmp_path / "shallow") == f"0.1.0.post1+g{git(checkout, 'rev-parse', '--short', 'HEAD')}"


@needs_git
@pytest.mark.parametrize(("tag", "expected"), [("nightly", UNKNOWN), ("v0.2.0", "0.2.0")])
def test_an_archive_knows_its_version_only_from_a_tag(checkout, tmp_path, tag, expected):
    git(checkout, "tag", tag)
    git(checkout, "archive", f"--output={tmp_path}/code.zip", "HEAD")
    shutil.unpack_archive(tmp_path / "code.zip", tmp_path / "archive")

    assert version_of(tmp_path / "archive") == expected


@needs_git
def test_a_process_does_not_claim_code_that_was_pulled_after_its_start(checkout):
    running = started_in(checkout)
    commit(checkout, GIT_COMMITTER_DATE=f"{time.time() + 60:.0f} +0000")

    assert running() == UNKNOWN


@needs_git
def test_a_checkout_on_a_machine_without_git_says_unknown(checkout, monkeypatch):
    monkeypatch.setenv("PATH", "")

    assert version_of(checkout) == UNKNOWN


@needs_git
@pytest.mark.parametrize(("told", "expected"), [("\n", UNKNOWN), ("0.2.0\n", "0.2.0")])
def test_an_image_says_what_its_build_was_told(checkout, told, expected):
    (checkout / "pyproject.toml").unlink()
    (checkout / "VERSION").write_text(told)

    assert version_of(checkout) == expected


def test_the_command_line_shows_our_version_and_not_djangos(tmp_path):
    with new_install(tmp_path, migrated=False) as server:
        shown = server.manage("--version")

    assert (shown.stdout, shown.stderr) == (f"Throughline {version_of(ROOT)}\n", "")


def test_the_admin_shows_it_only_to_staff_who_are_signed_in(tenant):
    staff = logged_in(make_staff(tenant))

    for path in ("/admin/", "/admin/sessions_app/session/", "/admin/sessions_app/agent/add/"):
        assert running_version() in staff.get(path).text
        assert running_version() not in Client().get(path, follow=True).text
