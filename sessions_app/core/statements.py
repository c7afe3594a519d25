"""Statements that are compiled once, for the paths that every message takes.

Profiles of those paths showed the ORM taking five times as long to build a query as the database took to run
it. A query here is still written as a queryset, and scoped like any other; only its values are left open:

    _CHAT = Query(lambda pk: Chat.objects.locked().filter(pk=pk))
    chat = _CHAT.get(chat_id)

The values must be text, numbers, dates or times, and never None or lists, which change a filter's SQL.
Each database back end gives a `statement_cursor`, with which PostgreSQL also keeps the plans.
This module leans on Django's compiler, which is why Django is pinned to 5.2.
"""

import itertools
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache
from inspect import signature
from types import NoneType
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.models import Expression, Field, Model, QuerySet, sql
from django.db.models.base import ModelState

from sessions_app.scoping import all_tenants, hides_erased, tenant_scope, tenants_in_scope

Result = TypeVar("Result")

# By kind of field, the types of value that Django's conversion would leave as they are.
_UNCHANGED: dict[type, tuple[type, ...]] = {
    **dict.fromkeys(
        (models.CharField, models.TextField, models.ForeignKey, models.OneToOneField), (str, NoneType)
    ),
    **dict.fromkeys(
        (models.PositiveIntegerField, models.PositiveSmallIntegerField, models.PositiveBigIntegerField),
        (int, NoneType),
    ),
    models.BooleanField: (bool, NoneType),
    **dict.fromkeys((models.DateTimeField, models.JSONField), (NoneType,)),
}
_EMPTY_JSON: dict[str, type] = {"[]": list, "{}": dict}  # what most JSON columns hold


class _Blank(Expression):
    """Stands for the value at this place among a statement's own, followed by the tenants in scope."""

    def __init__(self, place: int) -> None:
        super().__init__(Field())
        self.place = place

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        return "%s", [self]


@dataclass(frozen=True)
class _Compiled:
    sql: str
    params: Sequence[Any]
    read: Callable[[list[Any], Any], list[Any]] | None = None


class _Statement:
    def __init__(self, build: Callable[..., Any], arity: int | None = None) -> None:
        self._build = build
        self._arity = len(signature(build).parameters) if arity is None else arity
        self._compiled: dict[tuple[str, int | None, bool], _Compiled] = {}

    def _compile(self, built: Any, database: Any) -> _Compiled:
        raise NotImplementedError

    def _execute(self, values: Sequence[Any]) -> Any:
        assert len(values) == self._arity
        tenant_ids, database = tenants_in_scope(), connections[DEFAULT_DB_ALIAS]
        values = (*values, *(() if tenant_ids is None else tenant_ids or ("",)))
        key = database.vendor, None if tenant_ids is None else len(values), hides_erased()
        if (compiled := self._compiled.get(key)) is None:
            blanks: list[Any] = [_Blank(place) for place in range(len(values))]
            with all_tenants() if tenant_ids is None else tenant_scope(*blanks[self._arity :]):
                compiled = self._compiled[key] = self._compile(self._build(*blanks[: self._arity]), database)
        values = [_adapted(one, database) if isinstance(one, date) else one for one in values]
        params = [values[one.place] if type(one) is _Blank else one for one in compiled.params]
        found = _run(database, compiled.sql, params, has_rows=compiled.read is not None)
        return compiled.read(found, database) if compiled.read else found


class Query(_Statement, Generic[Result]):
    """For a queryset of rows, with any `select_related` and annotations, or a `values_list` (not flat)."""

    def __init__(self, build: Callable[..., QuerySet[Any, Result]]) -> None:
        super().__init__(build)

    def all(self, *values: Any) -> list[Result]:
        rows: list[Result] = self._execute(values)
        return rows

    def first(self, *values: Any) -> Result | None:
        """The queryset says in which order, and should be sliced if it can find many."""
        return next(iter(self.all(*values)), None)

    def get(self, *values: Any) -> Result:
        if (row := self.first(*values)) is None:
            raise self._model.DoesNotExist(f"No such {self._model._meta.verbose_name}.")
        return row

    def _compile(self, built: Any, database: Any) -> _Compiled:
        self._model, compiler = built.model, built.query.get_compiler(connection=database)
        text, params = compiler.as_sql()
        columns = [column for column, *_ in compiler.select[: compiler.col_count]]
        converters = [
            (place, function, column, isinstance(column.output_field, models.JSONField))
            for place, (functions, column) in compiler.get_converters(columns).items()
            for function in functions
        ]
        is_values_list = bool(built.query.values_select or built.query.selected)
        make = tuple if is_values_list else _maker(compiler.klass_info, columns, compiler.annotation_col_map)

        def read(rows: list[Any], database: Any) -> list[Any]:
            results = []
            for row in map(list, rows):
                for place, function, column, is_json in converters:
                    if (value := row[place]) is not None:
                        is_empty = is_json and value in ("[]", "{}")
                        row[place] = _EMPTY_JSON[value]() if is_empty else function(value, column, database)
                results.append(make(row))
            return results

        return _Compiled(_placeholders(text, database.vendor), params, read)


class Update(_Statement):
    """`build` gives a queryset and its new values."""

    def run(self, *values: Any) -> int:
        """Returns how many rows it changed."""
        changed: int = self._execute(values)
        return changed

    def _compile(self, built: Any, database: Any) -> _Compiled:
        rows, changes = built
        query = rows.query.chain(sql.UpdateQuery)
        query.add_update_values(changes)
        text, params = query.get_compiler(connection=database).as_sql()
        return _Compiled(_placeholders(text, database.vendor), params)


def update_row(row: Model, names: tuple[str, ...]) -> bool:
    """Writes these fields. Returns whether there was such a row in scope."""
    update, fields = _row_update(type(row), names)
    return bool(update.run(row.pk, *_for_columns(row, fields, connections[DEFAULT_DB_ALIAS])))


@cache
def _row_update(model: type[Model], names: tuple[str, ...]) -> tuple[Update, list[Field]]:
    named: list[Any] = [model._meta.get_field(name) for name in names]
    fields = list(dict.fromkeys(named))  # a key has two names

    def build(pk: Any, *blanks: Any) -> Any:
        return model._base_manager.filter(pk=pk), {
            one.attname: blank for one, blank in zip(fields, blanks, strict=True)
        }

    return Update(build, 1 + len(fields)), fields


def insert_row(row: Model) -> None:
    database = connections[DEFAULT_DB_ALIAS]
    text, fields, is_numbered = _insert_sql(database.vendor, type(row))
    found = _run(database, text, _for_columns(row, fields, database), has_rows=is_numbered)
    if is_numbered:
        row.pk = found[0][0]
    row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


@cache
def _insert_sql(vendor: str, model: type[Model]) -> tuple[str, list[Field], bool]:
    """The statement, the fields that it takes, and whether it returns the row's number."""
    meta = model._meta
    fields = [field for field in meta.concrete_fields if field is not meta.auto_field]
    columns, marks = ", ".join(f'"{field.column}"' for field in fields), ", ".join(["%s"] * len(fields))
    returning = f' RETURNING "{meta.auto_field.column}"' if meta.auto_field else ""
    text = f'INSERT INTO "{meta.db_table}" ({columns}) VALUES ({marks}){returning}'
    return _placeholders(text, vendor), fields, bool(returning)


def set_up_row(row: Model, values: Mapping[str, Any]) -> bool:
    """As `Model.__init__`, without its signals, and without setting each default through its descriptor.
    It does nothing, and returns False, unless all the values are named after fields."""
    names, constants, makers = _defaults(type(row))
    if not names.issuperset(values):
        return False
    known = row.__dict__
    known.update(constants, _state=ModelState())
    for name, make in makers:
        if name not in values:
            known[name] = make()
    for name, value in values.items():
        setattr(row, name, value)
    return True


@cache
def _defaults(model: type[Model]) -> tuple[set[str], dict[str, Any], list[tuple[str, Callable[[], Any]]]]:
    fields = model._meta.concrete_fields
    makers = {one.attname: one.default for one in fields if one.has_default() and callable(one.default)}
    constants = {one.attname: one.get_default() for one in fields if one.attname not in makers}
    return {name for one in fields for name in (one.name, one.attname)}, constants, list(makers.items())


def _maker(
    shape: dict[str, Any], columns: Sequence[Any], annotations: Mapping[str, int]
) -> Callable[[Sequence[Any]], Any]:
    """Makes a row's object without `Model.__init__`, which would set each field through its descriptor."""
    model, places = shape["model"], shape["select_fields"]
    names, own = [columns[place].target.attname for place in places], slice(places[0], places[-1] + 1)
    pk_place = places[names.index(model._meta.pk.attname)]
    related = [
        (one["local_setter"], _maker(one, columns, {})) for one in shape.get("related_klass_infos", ())
    ]

    def make(row: Sequence[Any]) -> Any:
        if row[pk_place] is None:
            return None
        made, state = model.__new__(model), ModelState()
        state.adding, state.db = False, DEFAULT_DB_ALIAS
        made.__dict__.update(zip(names, row[own], strict=True), _state=state)
        for name, place in annotations.items():
            made.__dict__[name] = row[place]
        for attach, make_related in related:
            attach(made, make_related(row))
        return made

    return make


def _placeholders(text: str, vendor: str) -> str:
    """The database's own, so that its driver need not look through the statement each time."""
    marks = map("${}".format, itertools.count(1)) if vendor == "postgresql" else itertools.repeat("?")
    return re.sub("%s|%%", lambda found: "%" if found[0] == "%%" else next(marks), text)


def _for_columns(row: Model, fields: Sequence[Field], database: Any) -> list[Any]:
    known, values = row.__dict__, []
    for field in fields:
        value = known[field.attname] if field.attname in known else getattr(row, field.attname)
        is_unchanged = type(value) in _UNCHANGED.get(type(field), ())
        values.append(value if is_unchanged else _converted(field, value, database))
    return values


def _converted(field: Field, value: Any, database: Any) -> Any:
    if type(field) is models.DateTimeField and type(value) is datetime:
        return database.ops.adapt_datetimefield_value(value)
    if type(field) is models.JSONField and type(value) in (list, dict):
        return json.dumps(value, cls=field.encoder) if value else str(value)
    return field.get_db_prep_save(value, database)


def _adapted(value: date, database: Any) -> Any:
    if isinstance(value, datetime):
        return database.ops.adapt_datetimefield_value(value)
    return database.ops.adapt_datefield_value(value)


def _run(database: Any, text: str, params: Sequence[Any], *, has_rows: bool) -> Any:
    cursor = database.statement_cursor()
    database.validate_no_broken_transaction()
    try:
        with database.wrap_database_errors:
            cursor.execute(text, params)
            return cursor.fetchall() if has_rows else cursor.rowcount
    except Exception:
        database.needs_rollback = database.in_atomic_block
        raise
