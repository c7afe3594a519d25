"""The state of the database's tables."""

from django.core.management import CommandError, call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor


def migrate(*, upgrade: bool) -> None:
    """Set up an empty database. One that holds older tables is changed only with `upgrade`."""
    try:
        executor = MigrationExecutor(connection)
    except OperationalError as error:
        raise CommandError(f"Cannot use the database (see DATABASE_URL): {error}") from None
    if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
        return
    if executor.loader.applied_migrations and not upgrade:
        raise CommandError("The database needs upgrading. Run the `migrate` command first.")
    call_command("migrate", interactive=False, verbosity=0)
