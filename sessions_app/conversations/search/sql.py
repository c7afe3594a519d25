"""The search index, which the database maintains: a generated column on PostgreSQL, triggers on SQLite.

It is installed after every `migrate` and not by a migration, because SQLite drops a table's triggers whenever
a migration alters the table. On PostgreSQL, a migration that changes the type of an indexed column must first
drop `search_terms`, which then comes back by itself. An index that an earlier release made for fewer rows is
extended.
"""

import sqlite3
from dataclasses import dataclass
from typing import Any

from django.db import connection, transaction
from django.db.models import BooleanField, F, Func
from django.db.models.expressions import RawSQL

from sessions_app.conversations.search import terms
from sessions_app.conversations.search.question import Question
from sessions_app.conversations.search.terms import SEARCHED_CHARS, TERM, Word
from sessions_app.scoping import tenants_in_scope

_MERGED_PAGES = 200  # in one transaction
# FTS5 would take ASCII punctuation for a separator or an operator, so it gets private-use stand-ins.
_STAND_INS = {code: 0xF0000 + code for code in range(128) if not chr(code).isalnum() and chr(code) != " "}


@dataclass(frozen=True)
class Source:
    table: str
    column: str
    session_column: str
    condition: str = "true"  # which rows are indexed; `{row}` is the row
    watched: str = ""  # the columns that the condition reads

    @property
    def index(self) -> str:
        return f"{self.table}_search"


TITLES = Source("sessions_app_session", "title", "id")
MESSAGES = Source(
    "sessions_app_message",
    "content",
    "session_id",
    # Of the notes, those that people wrote: staff's answers have addressees, and users' edits a sender.
    "({row}.role IN ('user', 'assistant') OR {row}.addressee_ids IS NOT NULL OR {row}.sender_id IS NOT NULL)",
    ", role, addressee_ids, sender_id",
)
_SOURCES = (TITLES, MESSAGES)


class HasWord(Func):
    """A filter for rows that something else has narrowed down."""

    output_field = BooleanField()

    def __init__(self, source: Source, word: Word) -> None:
        super().__init__(F("pk"))
        self.source, self.word = source, word

    def as_sql(
        self, compiler: Any, connection: Any, *args: Any, **context: Any
    ) -> tuple[str, tuple[str, ...]]:
        row = compiler.quote_name_unless_alias(self.get_source_expressions()[0].alias)
        return _test(self.source, row, self.word)


def may_have_a_term(question: Question) -> RawSQL:
    """A filter that passes every message with one of the question's terms, and few others. It reads the row
    and not the index, in which a common word would lead to every chat's messages."""
    text = f"{MESSAGES.table}.{MESSAGES.column}"
    pieces = [one for one in question.pieces if len(one) == 1 or not set(one) & set(question.pieces)]
    if connection.vendor == "sqlite":
        parts = (one.removesuffix("σ") for one in (*question.beginnings, *question.short_words, *pieces))
        # LIKE ignores the case of ASCII letters only.
        cases = ({one} if one.isascii() else {one, one.upper(), one.capitalize()} for one in parts)
        params = [f"%{one}%" for one in sorted(set().union(*cases))]
        test = " OR ".join([f"{text} LIKE %s"] * len(params))
    else:
        words = [Word(one, frozenset(), one) for one in question.beginnings]
        words += [Word(one, frozenset([one]), "") for one in question.short_words]
        words += [Word(one, frozenset(one), "") for one in pieces]
        params = [" | ".join(f"({_tsquery(word)})" for word in words)]
        test = f"{MESSAGES.table}.search_terms @@ %s::tsquery"
    return RawSQL(f"CASE WHEN {test} THEN true ELSE false END", params, BooleanField())


def sessions_with(source: Source, word: Word, limit: int) -> list[str]:
    """From the index: for each row in scope that has the word, its session's id."""
    rows, params = f"{source.table} found", []
    if connection.vendor == "sqlite":  # CROSS JOIN fixes the order, so that the limit ends the work
        rows = f"""{source.index}(%s) hit
            CROSS JOIN {source.index}_rows link ON link.number = hit.rowid
            CROSS JOIN {rows} ON found.id = link.id"""
        params.append(_fts_query(word))
    test, test_params = _test(source, "found", word)
    if (tenant_ids := tenants_in_scope()) is not None:
        test = f"found.tenant_id IN ({', '.join(['%s'] * len(tenant_ids)) or 'NULL'}) AND {test}"
        params += tenant_ids
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT found.{source.session_column} FROM {rows} WHERE {test} LIMIT %s",
            [*params, *test_params, limit],
        )
        return [session_id for (session_id,) in cursor.fetchall()]


def add_sqlite_functions(database: sqlite3.Connection) -> None:
    database.create_function("search_terms", 1, _fts_terms, deterministic=True)
    database.create_function("search_has_word", 2, _has_word, deterministic=True)


def install_index(**signal: Any) -> None:
    """Does nothing where the index is whole."""
    tables = connection.introspection.table_names()
    install = _install_on_sqlite if connection.vendor == "sqlite" else _install_on_postgresql
    for source in _SOURCES:
        if source.table in tables:
            with transaction.atomic(), connection.cursor() as cursor:
                install(cursor, source)


def compact_index() -> None:
    """FTS5 only marks a deleted row's terms, and drops them when it merges. PostgreSQL vacuums by itself."""
    if connection.vendor != "sqlite":
        return
    for source in _SOURCES:
        pages = -_MERGED_PAGES  # a negative number starts a merge of everything
        while _merge(source, pages):
            pages = _MERGED_PAGES


@transaction.atomic
def _merge(source: Source, pages: int) -> bool:
    before = connection.connection.total_changes
    with connection.cursor() as cursor:
        cursor.execute(f"INSERT INTO {source.index} ({source.index}, rank) VALUES ('merge', %s)", [pages])
    return bool(connection.connection.total_changes - before > 1)


def _test(source: Source, row: str, word: Word) -> tuple[str, tuple[str, ...]]:
    text = f"{row}.{source.column}"
    if connection.vendor == "sqlite":
        return f"({source.condition.format(row=row)} AND search_has_word({text}, %s))", (word.text,)
    test = f"({row}.search_terms @@ %s::tsquery AND strpos({_folded(text)}, %s) > 0)"
    return test, (_tsquery(word), word.text)


def _install_on_postgresql(cursor: Any, source: Source) -> None:
    columns = connection.introspection.get_table_description(cursor, source.table)
    comments = [column.comment for column in columns if column.name == "search_terms"]
    if comments == [source.condition]:
        return
    (_extend_on_postgresql if comments else _create_on_postgresql)(cursor, source)
    cursor.execute(f"COMMENT ON COLUMN {source.table}.search_terms IS $${source.condition}$$")


def _extend_on_postgresql(cursor: Any, source: Source) -> None:
    """A trigger takes the column over, since a new expression would mean writing the whole table again."""
    table, index, column = source.table, source.index, source.column
    cursor.execute(f"ALTER TABLE {table} ALTER search_terms DROP EXPRESSION IF EXISTS")
    cursor.execute(f"""
        CREATE OR REPLACE FUNCTION {index}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            new.search_terms = CASE WHEN {source.condition.format(row="new")}
                THEN search_terms(new.{column}) END;
            RETURN new;
        END $$""")
    cursor.execute(f"DROP TRIGGER IF EXISTS {index} ON {table}")
    cursor.execute(f"""
        CREATE TRIGGER {index} BEFORE INSERT OR UPDATE OF {column}{source.watched} ON {table}
        FOR EACH ROW EXECUTE FUNCTION {index}()""")
    cursor.execute(f"""
        UPDATE {table} SET search_terms = search_terms({column})
        WHERE search_terms IS NULL AND {source.condition.format(row=table)}""")


def _create_on_postgresql(cursor: Any, source: Source) -> None:
    # Left by `_extend_on_postgresql`, if a migration has since dropped the column.
    cursor.execute(f"DROP TRIGGER IF EXISTS {source.index} ON {source.table}")
    matches = f"regexp_matches({_folded('said')}, '{TERM.pattern}', 'g')"
    cursor.execute(f"""
        CREATE OR REPLACE FUNCTION search_terms(said text) RETURNS tsvector LANGUAGE plpgsql IMMUTABLE AS $$
            BEGIN RETURN array_to_tsvector(ARRAY(SELECT term[1] FROM {matches} term)); END
        $$""")  # in plain SQL it would be planned anew for each message
    cursor.execute(f"""
        ALTER TABLE {source.table} ADD COLUMN search_terms tsvector GENERATED ALWAYS AS (
            CASE WHEN {source.condition.format(row=source.table)} THEN search_terms({source.column}) END
        ) STORED""")
    cursor.execute(f"CREATE INDEX {source.index} ON {source.table} USING gin (search_terms)")


def _folded(text: str) -> str:
    """ICU's lower case is Python's, whatever the database's locale."""
    lower = f'lower(left({text}, {SEARCHED_CHARS}) COLLATE "und-x-icu")'
    return f"replace({lower}, U&'\\03C2', U&'\\03C3')"


def _tsquery(word: Word) -> str:
    def quoted(term: str) -> str:
        return "'" + term.replace("\\", "\\\\").replace("'", "''") + "'"

    prefix = [f"{quoted(word.prefix)}:*"] if word.prefix else []
    return " & ".join([*map(quoted, sorted(word.whole_terms)), *prefix])


def _install_on_sqlite(cursor: Any, source: Source) -> None:
    table, index, column = source.table, source.index, source.column
    is_indexed = source.condition.format(row="new")
    add = f"""
        INSERT INTO {index}_rows (id) SELECT new.id WHERE {is_indexed};
        INSERT INTO {index} (rowid, terms)
            SELECT number, search_terms(new.{column}) FROM {index}_rows WHERE id = new.id;"""
    remove = f"""
        DELETE FROM {index} WHERE rowid = (SELECT number FROM {index}_rows WHERE id = old.id);
        DELETE FROM {index}_rows WHERE id = old.id;"""
    triggers = {
        f"{index}_insert": f"AFTER INSERT ON {table} BEGIN {add} END",
        f"{index}_update": f"AFTER UPDATE OF {column}{source.watched} ON {table} BEGIN {remove} {add} END",
        f"{index}_delete": f"AFTER DELETE ON {table} BEGIN {remove} END",
    }
    wanted = {name: f"CREATE TRIGGER {name} {body}" for name, body in triggers.items()}
    cursor.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'")
    found = dict(cursor.fetchall())
    if wanted.items() <= found.items():
        return
    if not wanted.keys() <= found.keys():  # so it may have missed changes
        for statement in (
            f"DROP TABLE IF EXISTS {index}",
            f"DROP TABLE IF EXISTS {index}_rows",
            # FTS5 needs a number for each row, and VACUUM may change the table's own rowids.
            f"CREATE TABLE {index}_rows (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE)",
            f"CREATE VIRTUAL TABLE {index} USING fts5(terms, tokenize=ascii, detail=none, columnsize=0)",
        ):
            cursor.execute(statement)
    cursor.execute(f"SELECT coalesce(max(number), 0) FROM {index}_rows")
    [last] = cursor.fetchone()
    for statement in (
        *(f"DROP TRIGGER IF EXISTS {name}" for name in triggers),
        f"INSERT OR IGNORE INTO {index}_rows (id) SELECT id FROM {table} new WHERE {is_indexed}",
        f"""INSERT INTO {index} (rowid, terms)
            SELECT link.number, search_terms({column}) FROM {index}_rows link
            CROSS JOIN {table} USING (id) WHERE link.number > {last}""",
        *wanted.values(),
    ):
        cursor.execute(statement)


def _fts_terms(text: str) -> str:
    return " ".join(terms.terms_of(text)).translate(_STAND_INS)


def _fts_query(word: Word) -> str:
    prefix = [f'"{word.prefix}"*'] if word.prefix else []
    return " ".join([*(f'"{term.translate(_STAND_INS)}"' for term in word.whole_terms), *prefix])


def _has_word(text: str, word: str) -> bool:
    return terms.has_word(text, terms.read_word(word))
