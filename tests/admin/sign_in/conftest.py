import os
import runpy

import pytest

from tests.support.factories import UserFactory, make_staff
from tests.support.server import ROOT
from tests.support.sign_in import with_password


@pytest.fixture
def owner(tenant, clock):
    return with_password(make_staff(tenant))


@pytest.fixture
def root(db):
    return with_password(UserFactory(is_superuser=True))


@pytest.fixture
def restart_with(settings, monkeypatch):
    """Takes on the sign-in settings that a process with these variables would have."""

    def restart(**variables):
        for name, value in variables.items():
            monkeypatch.setitem(os.environ, f"THROUGHLINE_{name}", value)
        for name, value in runpy.run_path(str(ROOT / "config" / "settings.py")).items():
            if name.startswith(("THROUGHLINE_OIDC", "THROUGHLINE_PASS", "THROUGHLINE_REQUIRE", "AUTHENTIC")):
                setattr(settings, name, value)

    return restart
