"""Every process pays in memory for what is imported at start-up."""

import subprocess
import sys

ONLY_WHEN_NEEDED = {"av", "jwt", "openpyxl", "pypdf", "redis", "snowballstemmer", "wcwidth"}
START = """
import sys
import config.asgi, config.urls, config.management.commands.serve
from config.celery import app
app.loader.import_default_modules()
print(*sys.modules)
"""


def test_serve_starts_without_the_libraries_that_few_installs_use(tmp_path):
    started = subprocess.run(
        [sys.executable, "-c", START],
        env={"THROUGHLINE_HOME": str(tmp_path)},
        capture_output=True,
        check=True,
        text=True,
    )

    modules = set(started.stdout.split())
    assert "channels_app.tasks" in modules
    assert modules & ONLY_WHEN_NEEDED == set()
