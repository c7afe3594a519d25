"""The product's settings, in a throw-away home and with none of this machine's keys or proxies."""

import atexit
import os
import shutil
import tempfile
import uuid

FOREIGN_PREFIXES = ("ANTHROPIC_", "OPENAI_", "AZURE_OPENAI_", "CLAUDE_", "THROUGHLINE_", "CELERY_")
FOREIGN_NAMES = ("SECRET_KEY", "SECRET_KEY_FALLBACKS", "ALLOWED_HOSTS", "DEBUG")
for name in list(os.environ):
    if name.startswith(FOREIGN_PREFIXES) or name in FOREIGN_NAMES or name.upper().endswith("_PROXY"):
        del os.environ[name]

home = tempfile.mkdtemp(prefix="throughline-test-")
atexit.register(shutil.rmtree, home, ignore_errors=True)
run_id = uuid.uuid4().hex[:12]
os.environ.update(
    THROUGHLINE_HOME=home, THROUGHLINE_PRIVATE_HOSTS="127.0.0.1", THROUGHLINE_REDIS_PREFIX=f"test-{run_id}"
)

from config.settings import *  # noqa: E402, F403
from config.settings import DATABASES  # noqa: E402

# A file, not memory, so that threads contend for SQLite as they do when serving.
is_sqlite = DATABASES["default"]["ENGINE"] == "config.database.sqlite"
DATABASES["default"]["TEST"] = {"NAME": f"{home}/test.sqlite3" if is_sqlite else f"test_throughline_{run_id}"}
# These databases are thrown away, so no commit need wait for the disk.
_options = DATABASES["default"]["OPTIONS"]
if is_sqlite:
    _options["init_command"] += "; PRAGMA synchronous=OFF"
else:
    _options["options"] = "-c synchronous_commit=off"
WHITENOISE_AUTOREFRESH = True  # or every test client would index the static files
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
