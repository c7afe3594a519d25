"""Migrations that leave SQLite's large tables where they are.

Django copies a whole table to add a column with a default, or to change a length or a default that SQLite
never knew of. After each migration it checks every foreign key of the database.
"""

import sqlite3
from copy import copy
from typing import Any

from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.backends.sqlite3 import schema

_ANY_COLUMN = "*"


class DatabaseSchemaEditor(schema.DatabaseSchemaEditor):
    def __enter__(self) -> Any:
        editor = super().__enter__()
        self._set: set[tuple[str, str]] = set()  # tables and columns that may have new values
        self._removed: set[tuple[str, str]] = set()  # and those that may have lost some
        self.connection.connection.set_authorizer(self._note_write)
        return editor

    def __exit__(self, *error: Any) -> None:
        self.connection.connection.set_authorizer(None)
        try:
            if error[0] is None:
                self.connection.check_constraints(self._tables_to_check())
        except BaseException as broken:
            error = (type(broken), broken, broken.__traceback__)
            raise
        finally:
            BaseDatabaseSchemaEditor.__exit__(self, *error)
            self.connection.enable_constraint_checking()

    def _note_write(self, action: int, table: Any, column: Any, *where: Any) -> int:
        """SQLite calls this as it prepares each statement, a trigger's too."""
        if action == sqlite3.SQLITE_INSERT:
            self._set.add((table.removeprefix("new__"), _ANY_COLUMN))  # Django's name for a table's copy
        elif action == sqlite3.SQLITE_UPDATE:
            self._set.add((table, column))
            self._removed.add((table, column))
        elif action == sqlite3.SQLITE_DELETE:  # also when the table is dropped
            self._removed.add((table, _ANY_COLUMN))
        return sqlite3.SQLITE_OK

    def _tables_to_check(self) -> list[str]:
        keys = self.connection.connection.execute(
            """SELECT m.name, k."from", k."table", k."to"
            FROM sqlite_master m, pragma_foreign_key_list(m.name) k WHERE m.type = 'table'"""
        )
        return sorted(
            {
                table
                for table, column, target, target_column in keys
                if self._set & {(table, column), (table, _ANY_COLUMN)}
                or self._removed & {(target, target_column), (target, _ANY_COLUMN)}
            }
        )

    def add_field(self, model: Any, field: Any) -> None:
        """The column keeps its default, which stands for the value in the rows that are there already."""
        is_plain = field.concrete and not (
            field.is_relation or field.unique or field.generated or field.has_db_default()
        )
        if not is_plain or self.effective_default(field) is None:
            super().add_field(model, field)
            return
        definition, _ = self.column_sql(model, field, include_default=True)
        if check := field.db_parameters(self.connection)["check"]:
            definition = f"{definition} CHECK ({check})"
        table, column = self.quote_name(model._meta.db_table), self.quote_name(field.column)
        self.execute(f"ALTER TABLE {table} ADD COLUMN {column} {definition}", None)
        self.deferred_sql.extend(self._field_indexes_sql(model, field))  # type: ignore[attr-defined]

    def _field_should_be_altered(self, old_field: Any, new_field: Any, ignore: Any = None) -> bool:
        same = copy(new_field)
        same.max_length, same.default = old_field.max_length, old_field.default
        return bool(super()._field_should_be_altered(old_field, same, ignore))  # type: ignore[misc]
