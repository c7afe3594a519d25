"""A home folder in the formats of hermes-agent 0.19.0."""

import json
import sqlite3
from datetime import UTC, datetime, timedelta

TABLES = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = OFF;
CREATE TABLE sessions (
    id TEXT PRIMARY KEY, source, user_id, session_key, origin_json, model_config, parent_session_id,
    started_at, ended_at, end_reason, expiry_finalized, title, input_tokens, output_tokens
);
CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session_id, role, content TEXT, tool_call_id, tool_calls, timestamp,
    observed, active DEFAULT 1, compacted DEFAULT 0
);
CREATE INDEX by_session ON messages (session_id, timestamp);
CREATE TABLE gateway_routing (scope, session_key PRIMARY KEY, entry_json, updated_at);
"""
ADA = {"platform": "telegram", "chat_id": "100", "chat_type": "dm", "user_id": "100", "user_name": "Ada"}


def calls(*ids):
    return json.dumps([{"id": one, "function": {"name": "terminal", "arguments": "{}"}} for one in ids])


def job(id, schedule=None, **fields):
    origin = {"platform": "telegram", "chat_id": "100", "thread_id": None, "user_id": "100"}
    schedule = schedule or {"kind": "cron", "expr": "0 8 * * *"}
    usual = {"id": id, "prompt": id, "schedule": schedule, "enabled": True, "state": "scheduled"}
    return usual | {"deliver": "origin", "origin": origin, **fields}


class HermesHome:
    def __init__(self, path):
        path.mkdir()
        self.path, self.now = path, datetime.now(UTC) - timedelta(hours=1)
        self.db = sqlite3.connect(path / "state.db", isolation_level=None)
        self.db.executescript(TABLES)

    def write(self, name, content):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        file.write_bytes(content.encode() if isinstance(content, str) else content)

    def jobs(self, *jobs):
        self.write("cron/jobs.json", {"jobs": jobs})

    def session(self, id, *texts, origin=ADA, **columns):
        """With an origin, it becomes that chat's current session."""
        if origin:
            columns |= {"session_key": self.route(id, origin), "origin_json": json.dumps(origin)}
        usual = {"source": origin["platform"] if origin else "cli", "input_tokens": 10}
        self._insert("sessions", id=id, started_at=self._tick(), **usual | columns)
        self.talk(id, *texts)

    def route(self, id, origin=ADA):
        ids = [origin["chat_id"], origin.get("thread_id")]
        if origin["chat_type"] != "dm" and not origin.get("thread_id"):
            ids.append(origin["user_id"])
        key = ":".join(["agent", "main", origin["platform"], origin["chat_type"], *filter(None, ids)])
        entry = json.dumps({"session_key": key, "session_id": id, "origin": origin})
        self._insert("gateway_routing", session_key=key, entry_json=entry, updated_at=self._tick())
        return key

    def talk(self, id, *texts):
        for position, text in enumerate(texts):
            self.message(id, ("user", "assistant")[position % 2], text)

    def message(self, id, role, content, **columns):
        self._insert("messages", session_id=id, role=role, content=content, timestamp=self._tick(), **columns)

    def end(self, id, reason):
        query = "UPDATE sessions SET ended_at = ?, end_reason = ? WHERE id = ?"
        self.db.execute(query, (self._tick(), reason, id))

    def compact(self, id):
        self.db.execute("UPDATE messages SET active = 0, compacted = 1 WHERE session_id = ? AND active", [id])

    def undo(self, *texts):
        self.db.executemany("UPDATE messages SET active = 0 WHERE content = ?", [[text] for text in texts])

    def files(self):
        return {path: path.read_bytes() for path in self.path.rglob("*") if path.is_file()}

    def _tick(self):
        self.now += timedelta(seconds=1)
        return self.now.timestamp()

    def _insert(self, table, **columns):
        marks = ", ".join("?" * len(columns))
        self.db.execute(f"REPLACE INTO {table} ({', '.join(columns)}) VALUES ({marks})", [*columns.values()])
