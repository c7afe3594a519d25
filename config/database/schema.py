"""The state of the database's tables."""

import psycopg
from django.core.management import CommandError, call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from sessions_app.core.text import safe_cause

_NEEDS_MIGRATING = "The database needs upgrading. Run the `migrate` command first."


def migrate(*, upgrade: bool) -> None:
    """Set up an empty database. One that holds older tables is changed only with `upgrade`."""
    executor = _executor()
    if not _is_behind(executor):
        return
    if executor.loader.applied_migrations and not upgrade:
        raise CommandError(_NEEDS_MIGRATING)
    call_command("migrate", interactive=False, verbosity=0)


def create_tables_if_empty() -> bool:
    """Makes the tables as the last migrations leave them. Going through each would take many seconds."""
    if connection.introspection.table_names():
        return False
    loader, applied = MigrationLoader(None), MigrationRecorder.Migration
    with connection.schema_editor() as editor:
        editor.create_model(applied)
        for model in loader.project_state().apps.get_models():
            if model._meta.can_migrate(connection):
                editor.create_model(model)
        applied.objects.bulk_create(
            applied(app=app, name=name) for app, name in sorted(loader.disk_migrations)
        )
    return True


def require_migrated() -> None:
    """For processes that start together, and so must not each migrate."""
    if not is_current():
        raise CommandError(_NEEDS_MIGRATING)


def is_current() -> bool:
    return not _is_behind(_executor())


def try_connecting() -> None:
    """Not through PostgreSQL's pool, which would wait and then hide the cause."""
    if connection.vendor == "postgresql":
        psycopg.connect(**connection.get_connection_params()).close()


def database_cause(error: Exception) -> str:
    """Without the password."""
    return safe_cause(str(error), [connection.settings_dict["PASSWORD"] or ""])


def _executor() -> MigrationExecutor:
    try:
        try_connecting()
        return MigrationExecutor(connection)
    except (OperationalError, psycopg.OperationalError) as error:
        raise CommandError(f"Cannot use the database (see DATABASE_URL): {database_cause(error)}") from None


def _is_behind(executor: MigrationExecutor) -> bool:
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))
