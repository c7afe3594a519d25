"""Opening a file that an earlier release wrote.

Its rows go into a temporary SQLite database that has that release's tables, and the ordinary migrations bring
that up to date. So a migration needs no second version for files. Migrations use the default database, which
is why they run in another process.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from config.ops.transfer.catalogue import carried_tables, is_secret, our_migrations
from config.ops.transfer.manifest import Manifest
from config.ops.transfer.progress import Progress, Say
from config.ops.transfer.reading import Source
from config.ops.transfer.sealed_file import Record
from config.ops.transfer.values import opened, sealed
from sessions_app.erasure.tenants import upgrading_folder

_MIGRATE = """
import json, sys, django
django.setup()
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
executor = MigrationExecutor(connection)
graph, wanted = executor.loader.graph, {tuple(one) for one in json.loads(sys.argv[1])}
ends = [one for one in sorted(wanted & graph.nodes.keys())
        if not any(child.key in wanted and child.key[0] == one[0] for child in graph.node_map[one].children)]
executor.migrate(ends)
"""


def is_older(manifest: Manifest) -> bool:
    """Raises if it is newer."""
    ours = our_migrations()
    if unknown := manifest.migrations - ours:
        raise CommandError(
            f"The file is from a newer Throughline ({manifest.version}), which has the migration "
            f"{'.'.join(min(unknown))}. Upgrade this install first."
        )
    return manifest.migrations != ours


@contextmanager
def upgraded(
    manifest: Manifest, records: Iterable[Record], say: Say, keep_alive: Callable[[], None]
) -> Iterator[Iterator[Record]]:
    """The records of rows as this version would have written them. It corrects `manifest.rows`."""
    home = upgrading_folder(manifest.tenant_id)
    home.mkdir(0o700)
    try:
        say(f"The file is from Throughline {manifest.version}. Upgrading its rows.")
        _migrate(home, manifest.migrations, keep_alive)
        with closing(sqlite3.connect(home / "rows")) as database, database:
            progress = Progress(say, manifest.rows, "rows to upgrade")
            for record in records:
                keep_alive()
                progress.add(_store(database, record, manifest.tenant_id))
        _migrate(home, our_migrations(), keep_alive)
        with closing(sqlite3.connect(home / "rows")) as database:
            source = Source(database, manifest.tenant_id)
            manifest.rows = sum(map(source.count, carried_tables()))
            yield _records(source)
    finally:
        shutil.rmtree(home, ignore_errors=True)


def _migrate(home: Path, migrations: set[tuple[str, str]], keep_alive: Callable[[], None]) -> None:
    environment = os.environ | {
        "DJANGO_SETTINGS_MODULE": "config.settings",
        "DATABASE_URL": f"sqlite:///{home / 'rows'}",
        "THROUGHLINE_HOME": str(home),
        "SECRET_KEY": settings.SECRET_KEY,
    }
    command, log = [sys.executable, "-c", _MIGRATE, json.dumps(sorted(migrations))], home / "log"
    with log.open("w") as errors:
        process = subprocess.Popen(command, env=environment, cwd=settings.BASE_DIR, stderr=errors)
    try:
        while process.poll() is None:
            keep_alive()
            time.sleep(0.1)
    finally:
        process.kill()
    if process.returncode:
        cause = log.read_text().strip().rpartition("\n")[2] or f"it ended with {process.returncode}"
        raise CommandError(f"The file's rows could not be upgraded: {cause}")


def _store(database: sqlite3.Connection, record: Any, tenant_id: str) -> int:
    table, batch = record["table"], dict(record["columns"])
    columns = {name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", [table])}
    size = len(next(iter(batch.values())))
    if "tenant_id" in columns:
        batch["tenant_id"] = [tenant_id] * size
    if batch.keys() != columns:  # which also makes the names safe to put into SQL
        raise CommandError(f"The file has other columns for {table[:80]!r} than its version had.")
    for column in filter(is_secret, batch):
        batch[column] = list(map(sealed, batch[column]))
    names, places = ", ".join(f'"{one}"' for one in batch), ", ".join("?" * len(batch))
    database.executemany(
        f'INSERT INTO "{table}" ({names}) VALUES ({places})', zip(*batch.values(), strict=True)
    )
    return size


def _records(source: Source) -> Iterator[Record]:
    for table in carried_tables():
        for batch in source.batches(table):
            secrets = {column: list(map(opened, batch[column])) for column in filter(is_secret, batch)}
            yield {"table": table._meta.db_table, "columns": batch | secrets}
