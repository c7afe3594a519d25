"""A busy tenant's rows in the first release's tables, made by SQL.

For every 1,000 messages there are 500 turns, inbound messages and deliveries, 100 sessions, 700 events,
500 log entries, 20 chats with a person each, and 10 attachments. One group chat has a tenth of the sessions.
One in a hundred of each kind is what a data migration looks for: a failed turn or delivery, an answer from
staff, an undone session, a chat that is taken over, and a chat with a twin.
"""

import hashlib

from benchmarks.scratch import Database

TENANT_FILE = {
    "tenant": {"slug": "acme"},
    "agents": [{"slug": slug, "backend": "echo"} for slug in ("main", "former")],
    "channels": [
        {
            "platform": "telegram",
            "slug": "desk",
            "agent": "main",
            "api_base": "http://127.0.0.1:9",  # never called
            "credentials": {"bot_token": f"1:{'x' * 35}"},
        }
    ],
}
_QUESTION = "'Is order ' || n || ' on its way? I need the tent by Friday.'"
_ANSWER = (
    "'Order ' || n || ' left our store this morning and should reach you on Thursday. The courier will "
    "write an hour before. If nobody is at home, it goes to the nearest pick-up point for seven days.'"
)


def _id(prefix: str, number: str) -> str:
    """As long as a real id, and in the order of its number."""
    return f"'{prefix}_{'0' * 16}' || (1000000000 + {number})"


def _when(test: str, value: str, otherwise: str = "NULL") -> str:
    return f"CASE WHEN {test} THEN {value} ELSE {otherwise} END"


class _Writer:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.tenant = self.find("sessions_app_tenant", "acme")

    def find(self, table: str, slug: str) -> str:
        [(found,)] = self.database.execute(f"SELECT id FROM {table} WHERE slug = '{slug}'").fetchall()
        return f"'{found}'"

    def at(self, seconds: str) -> str:
        if self.database.is_postgres:
            return f"to_timestamp(1767225600 + {seconds})"
        return f"datetime(1767225600 + {seconds}, 'unixepoch')"

    def json(self, text: str) -> str:
        return f"({text})::jsonb" if self.database.is_postgres else text

    def digest(self, number: str) -> str:
        """In no order, as a real one is."""
        if self.database.is_postgres:
            return f"encode(sha256(({number})::text::bytea), 'hex')"
        return f"sha256({number})"

    def insert(self, table: str, count: int, **values: str) -> None:
        """Row `n` gets the values, which are SQL. Other columns that need a value get an empty one."""
        values = self._empty(table) | {"tenant_id": self.tenant} | values
        numbers = f"WITH RECURSIVE r(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM r WHERE n + 1 < {count})"
        columns = ", ".join(f'"{name}"' for name in values)
        self.database.execute(
            f"INSERT INTO {table} ({columns}) {numbers} SELECT {', '.join(values.values())} FROM r"
        )

    def _empty(self, table: str) -> dict[str, str]:
        if self.database.is_postgres:
            query = f"""SELECT column_name, data_type FROM information_schema.columns
                WHERE table_name = '{table}' AND is_nullable = 'NO'"""
        else:
            query = f"""
                SELECT c.name, iif(instr(t.sql, 'JSON_VALID("' || c.name || '")'), 'json', lower(c.type))
                FROM pragma_table_info('{table}') c, sqlite_master t
                WHERE t.name = '{table}' AND c."notnull" """
        empty = {"int": "0", "bool": "false", "time": self.at("n"), "json": "'[]'"}
        return {
            name: next((value for word, value in empty.items() if word in kind), "''")
            for name, kind in self.database.execute(query).fetchall()
            if name != "id"
        }


def fill(database: Database, messages: int) -> None:
    if database.is_postgres:
        database.execute("SET session_replication_role = replica")  # no check of each foreign key
        database.execute("SET synchronous_commit = off")
    else:
        database.execute("PRAGMA cache_size = -200000")
        database.connection.create_function("sha256", 1, lambda n: hashlib.sha256(b"%d" % n).hexdigest())
    writer = _Writer(database)
    chats = max(messages // 5000, 1) * 100
    _people_and_chats(writer, chats)
    _sessions(writer, chats)
    _exchanges(writer, chats)


def _chat_of(session: str, chats: int) -> str:
    """Chat 0 is the busy group. The others take turns, so that a chat's rows lie far apart."""
    return _when(f"({session}) % 10 = 0", "0", f"({session}) % {chats}")


def _people_and_chats(writer: _Writer, chats: int) -> None:
    name, is_twin = "'Person ' || n", "n % 100 = 2"
    writer.insert("sessions_app_contact", chats, id=_id("con", "n"), name=name)
    writer.insert(
        "channels_app_channeluser",
        chats,
        id=_id("usr", "n"),
        external_id="'' || n",
        name=name,
        status="'allowed'",
        channel_id=writer.find("channels_app_channel", "desk"),
        contact_id=_id("con", "n"),
    )
    writer.insert(
        "sessions_app_chat",
        chats,
        id=_id("cht", "n"),
        channel="'desk'",
        platform="'telegram'",
        chat_type=_when("n = 0", "'group'", "'dm'"),
        external_id=f"'' || {_when(is_twin, 'n + 1', 'n')}",
        key_digest=writer.digest("n"),
        paused_at=_when("n % 100 = 1", writer.at("n")),
        agent_id=_when(is_twin, *(writer.find("sessions_app_agent", one) for one in ("former", "main"))),
    )


def _sessions(writer: _Writer, chats: int) -> None:
    is_open = f"n >= {4 * chats} AND n % 10 != 0"
    writer.insert(
        "sessions_app_session",
        5 * chats,
        id=_id("ses", "n"),
        chain_id=_id("ses", "n"),
        created_at=writer.at("n * 100"),
        number="n + 1",
        title=_QUESTION,
        status="'completed'",
        message_count="10",
        archived_at=_when(is_open, "NULL", writer.at("n * 100 + 99")),
        end_reason=_when(is_open, "''", _when("n % 100 = 7", "'undo'", "'idle'")),
        agent_id=_when(
            "n % 100 = 2", *(writer.find("sessions_app_agent", one) for one in ("former", "main"))
        ),
        chat_id=_id("cht", _chat_of("n", chats)),
        owner_id=_id("con", f"n % {chats}"),
    )


def _exchanges(writer: _Writer, chats: int) -> None:
    """Five in each session. Of every 100, the 4th is answered by staff, in the group, and the 10th fails."""
    count, at, refusal = 25 * chats, writer.at("n * 20 + 1"), "'Telegram answered 403: blocked'"
    session, turn, chat = _id("ses", "n / 5"), _id("trn", "n"), _id("cht", _chat_of("n / 5", chats))
    sender, by_staff, fails = _id("con", f"n / 5 % {chats}"), "n % 100 = 3", "n % 100 = 9"
    writer.insert(
        "sessions_app_turn",
        count,
        id=turn,
        created_at=at,
        started_at=at,
        finished_at=at,
        kind="'message'",
        status=_when(fails, "'failed'", "'completed'"),
        error=_when(fails, "'The model answered 500: overloaded'", "''"),
        prompt_digest=f"substr({writer.digest('n / 5')}, 1, 16)",
        session_id=session,
    )
    writer.insert(
        "sessions_app_inboundmessage",
        count,
        created_at=writer.at("n * 20"),
        public_id=_id("inb", "n"),
        dedupe_digest=writer.digest("n"),
        text=_QUESTION,
        external_id="'' || n",
        state=_when(by_staff, "'while_paused'", "'answered'"),
        chat_id=chat,
        sender_id=sender,
        session_id=session,
        turn_id=turn,
    )
    is_question, is_staffs = "n % 2 = 0", "n % 200 = 7"
    writer.insert(
        "sessions_app_message",
        2 * count,
        id=_id("msg", "n"),
        created_at=writer.at("n * 10"),
        number="n % 10 + 1",
        role=_when(is_question, "'user'", _when(is_staffs, "'note'", "'assistant'")),
        label=_when(is_staffs, "'your human colleague Sam'", "''"),
        content=_when(is_question, _QUESTION, _ANSWER),
        **dict.fromkeys(("attachment_ids", "tool_calls", "reasoning", "replay"), "'[]'"),
        sender_id=_when(is_question, _id("con", f"n / 10 % {chats}")),
        session_id=_id("ses", "n / 10"),
        turn_id=_id("trn", "n / 2"),
    )
    writer.insert(
        "channels_app_delivery",
        count,
        id=_id("dlv", "n"),
        created_at=writer.at("n * 20 + 10"),
        finished_at=writer.at("n * 20 + 10"),
        number="n + 1",
        kind=_when(by_staff, "'staff'", "'answer'"),
        part="1",
        part_count="1",
        reply_to="'' || n",
        formatted_text=_ANSWER,
        plain_text=_ANSWER,
        state=_when(fails, "'failed'", "'sent'"),
        error=_when(fails, refusal, "''"),
        external_id="'a' || n",
        chat_id=chat,
        turn_id=turn,
    )
    writer.insert(
        "sessions_app_attachment",
        count // 50,
        id=_id("att", "n"),
        kind="'image'",
        state="'stored'",
        inbound_id="n * 50 + 1",
    )
    writer.insert(
        "channels_app_logentry",
        count,
        id=_id("log", "n"),
        what=_when(fails, "'not_sent'", "'received'"),
        detail=_when(fails, refusal, "''"),
        channel_id=writer.find("channels_app_channel", "desk"),
    )
    its_chat = _id("cht", _chat_of("n / 7", chats))
    data = f"""'{{"error": "' || {refusal} || '", "chat_id": "' || {its_chat} || '"}}'"""
    writer.insert(
        "sessions_app_event",
        35 * chats,
        public_id=_id("evt", "n"),
        number="n + 1",
        type=_when(
            "n % 140 = 9", "'delivery.failed'", _when("n % 7 < 2", "'session.created'", "'turn.finished'")
        ),
        session_id=_id("ses", "n / 7"),
        data=writer.json(data),
    )
