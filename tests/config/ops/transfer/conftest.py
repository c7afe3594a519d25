import pytest

from config.database import schema
from config.ops.transfer import handover, sealed_file
from config.ops.transfer.passphrase import VARIABLE
from tests.config.ops.transfer.installs import PASSPHRASE, Installs


@pytest.fixture
def installs(workers, settings, tmp_path, monkeypatch):
    settings.MEDIA_ROOT, settings.MIGRATION_MODULES = tmp_path / "media", {}
    monkeypatch.setenv(VARIABLE, PASSPHRASE)
    monkeypatch.setattr(schema, "_executor", lambda: None)  # the tests' tables are made without migrations
    monkeypatch.setattr(schema, "_is_behind", lambda executor: False)
    monkeypatch.setattr(handover, "GRACE_SECONDS", 0)
    monkeypatch.setitem(sealed_file._SCRYPT, "n", 2)
    return Installs(settings, tmp_path, workers)
