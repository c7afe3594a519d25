"""Operations that the apps' migrations share. Django's loader skips a name that starts with `_`."""

from collections.abc import Iterable
from typing import Any

from django.db import connection, migrations
from django.db.migrations.operations.base import Operation
from django.db.migrations.state import ProjectState


class StateOnly(migrations.SeparateDatabaseAndState):
    """For changes that leave every column as it is: help texts, choices, validators."""

    def __init__(self, operations: list[Operation]) -> None:
        super().__init__(state_operations=operations)

    def state_forwards(self, app_label: str, state: ProjectState) -> None:
        # Django would build the cached model classes again after each operation. Now it builds them once.
        vars(state).pop("apps", None)
        super().state_forwards(app_label, state)


def update_each(model: Any, name: str, values: Iterable[tuple[Any, Any]]) -> None:
    """Gives each primary key its own value. `bulk_update` would spend most of its time building SQL."""
    field, key, quote = model._meta.get_field(name), model._meta.pk, connection.ops.quote_name
    statement = (
        f"UPDATE {quote(model._meta.db_table)} SET {quote(field.column)} = %s WHERE {quote(key.column)} = %s"
    )
    with connection.cursor() as cursor:
        cursor.executemany(
            statement, [(field.get_db_prep_save(value, connection), pk) for pk, value in values]
        )
