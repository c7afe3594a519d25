"""Which chat each of hermes-agent's sessions belongs to, and which one each chat is in now."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from config.ops.hermes.origins import Place, read_place
from config.ops.hermes.report import Report
from config.ops.hermes.store import Row, Store
from config.ops.hermes.values import embedded, fields, flag, from_epoch, text, word
from sessions_app.models import ChatType, Session

_MAIN_PROFILE = "agent:main"
_ENDED_BY_ACCIDENT = ("agent_close", "ws_orphan_reap")  # hermes-agent still resumes a session that ended so
_ORIGIN_COLUMNS = ("chat_id", "chat_type", "thread_id", "user_id")
_NO_CHATS = ("local", "api_server", "webhook")  # their chat ids name a program or a single request


@dataclass(frozen=True)
class Route:
    key: str
    place: Place

    @property
    def is_of_main_profile(self) -> bool:
        """Where one gateway serves several profiles, the others' chats are those of other bots."""
        return self.key.lower().startswith(f"{_MAIN_PROFILE}:")


def link_of(row: Row, parent: Row) -> Session.Link:
    """hermes-agent uses `parent_session_id` for branches, compactions and sub-agents alike."""
    marks = fields(embedded(row.get("model_config")))
    if "_delegate_from" in marks or word(row.get("source")) in ("subagent", "tool"):
        return Session.Link.SPAWN
    if "_branched_from" in marks or word(parent.get("end_reason")) in ("compression", "branched"):
        return Session.Link.CONTINUE
    return Session.Link.SPAWN


def is_resumable(row: Row) -> bool:
    return row.get("ended_at") is None or word(row.get("end_reason")) in _ENDED_BY_ACCIDENT


class Routes:
    """Its memory grows with the number of chats, not of sessions."""

    def __init__(self, store: Store, mirror: dict[str, Any], report: Report) -> None:
        self._store, self._report = store, report
        self._routes: dict[str, Route] = {}  # by session id
        self._current: dict[str, str] = {}  # by key; empty where the next message would start afresh
        self._switched_at: dict[str, datetime] = {}
        self.chat_types: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        for row in store.sessions():
            self._see_session(row)
        from_table = {row["session_key"]: embedded(row["entry_json"]) for row in store.routes()}
        entries = {text(key): fields(entry) for key, entry in (*mirror.items(), *from_table.items())}
        for key, entry in entries.items():
            if not key.startswith("_"):
                self._see_entry(key, entry)

    def route_of(self, row: Row) -> Route:
        """A branch or a compaction's child is in its parent's chat. A sub-agent gets the user but no chat."""
        is_spawned, last = False, row
        for last, parent in self._ancestry(row):
            is_spawned = is_spawned or bool(parent and link_of(last, parent) == Session.Link.SPAWN)
            if (route := self._own_route(last)).place.chat_id:
                break
        else:
            route = self._own_route(last)
        if is_spawned or route.place.platform in _NO_CHATS:
            return Route("", replace(route.place, chat_id=""))
        return route

    def is_current(self, row: Row, route: Route) -> bool:
        return self._current.get(route.key) == text(row["id"])

    def switched_at(self, route: Route) -> datetime | None:
        """When the chat last used /resume. The routing entry's times lack their zone."""
        return self._switched_at.get(route.key)

    def _ancestry(self, row: Row | None) -> Iterator[tuple[Row, Row | None]]:
        seen = set()
        while row and row["id"] not in seen:
            seen.add(row["id"])
            parent = self._store.session(row.get("parent_session_id"))
            yield row, parent
            row = parent

    def _own_route(self, row: Row) -> Route:
        if route := self._routes.get(row["id"]):
            return route
        columns = {name: row.get(name) for name in _ORIGIN_COLUMNS}
        columns |= {"platform": row.get("source"), "chat_name": row.get("display_name")}
        return _route(text(row.get("session_key")), fields(embedded(row.get("origin_json"))) or columns)

    def _see_session(self, row: Row) -> None:
        route = self._own_route(row)
        if not route.place.chat_id:
            return
        self.chat_types[route.place.chat].add(route.place.chat_type)
        if is_resumable(row):  # what hermes-agent falls back on where a routing entry is lost
            self._current[route.key] = row["id"]
        elif word(row.get("end_reason")) == "session_switch" and (at := from_epoch(row.get("ended_at"))):
            self._switched_at[route.key] = max(at, self._switched_at.get(route.key, at))

    def _see_entry(self, key: str, entry: dict[str, Any]) -> None:
        row = self._store.session(text(entry.get("session_id")))
        if row is None:
            self._report.skip("routing entries", key, "It names no session that state.db holds.")
            return
        if (route := _route(key, fields(entry.get("origin")))).place.chat_id:
            self._routes[row["id"]] = route
            self.chat_types[route.place.chat].add(route.place.chat_type)
        if entry.get("model_override"):
            self._report.skip("settings", key, "A chat's own /model. Its channel's agent answers here.")
        row = self._after_compactions(row)
        is_over = flag(entry.get("suspended")) or flag(entry.get("expiry_finalized")) or not is_resumable(row)
        self._current[key] = "" if is_over else row["id"]

    def _after_compactions(self, row: Row) -> Row:
        """After a crash, the entry may still name the session that was compacted."""
        seen = set()
        while word(row.get("end_reason")) == "compression" and row["id"] not in seen:
            seen.add(row["id"])
            children = self._store.children(row["id"])
            row = next((one for one in children[::-1] if link_of(one, row) == Session.Link.CONTINUE), row)
        return row


def _route(key: str, origin: dict[str, Any]) -> Route:
    place = read_place(origin, key)
    place = replace(place, chat_type=place.chat_type or place.type_by_id or ChatType.DM)
    return Route(key or (place.chat_id and ":".join((_MAIN_PROFILE, *place.chat, place.thread_id))), place)
