"""The program's transcript, kept in pieces: each answer's replay holds the entries that its turn added."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sessions_app.backends.base import PromptMessage
from sessions_app.backends.loose_json import as_object, as_objects, as_text

Entry = dict[str, Any]
_REPLAY_KEY = "claude_code"


@dataclass(frozen=True)
class Transcript:
    session_id: str
    claude_session_id: str
    entries: Sequence[Entry]
    unseen: Sequence[PromptMessage]  # the messages that came after the entries

    @property
    def has_tool_calls(self) -> bool:
        return any(block.get("type") == "tool_use" for entry in self.entries for block in blocks_of(entry))

    def added_in(self, written: Sequence[Entry]) -> list[Entry]:
        """Entries without an id are the program's logs and running totals, which it does not need back."""
        known = {entry["uuid"] for entry in self.entries}
        return [
            {name: value for name, value in entry.items() if name != "sessionId"}
            for entry in written
            if entry.get("uuid") and entry["uuid"] not in known
        ]

    def replay_of(self, added: Sequence[Entry]) -> dict[str, Any]:
        piece = {
            "session_id": self.session_id,
            "claude_session_id": self.claude_session_id,
            "follows": _last_id(self.entries),
            "entries": list(added),
        }
        return {_REPLAY_KEY: piece}


def rebuild(messages: Sequence[PromptMessage], session_id: str) -> Transcript:
    """Joins the pieces stored with each answer. If the piece before one is missing, as after another back
    end's compaction, that answer is passed on as plain text instead."""
    entries: list[Entry] = []
    last_piece: Mapping[str, Any] = {}
    seen = 0
    for position, message in enumerate(messages, start=1):
        piece = as_object(message.replay.get(_REPLAY_KEY))
        if not piece or piece["follows"] not in (None, _last_id(entries)):
            continue
        if piece["follows"] is None:  # that turn began a new transcript, and was given all earlier messages
            entries.clear()
        entries += piece["entries"]
        last_piece, seen = piece, position
    # The same entries under a new id are a fork. The program's own fork would write them all out again.
    resumes = last_piece.get("session_id") == session_id
    claude_session_id = last_piece["claude_session_id"] if resumes else str(uuid.uuid4())
    return Transcript(session_id, claude_session_id, entries, messages[seen:])


def blocks_of(entry: Entry) -> list[dict[str, Any]]:
    return as_objects(as_object(entry.get("message")).get("content"))


def reply_ids(entries: Sequence[Entry]) -> set[str]:
    """The ids of the model's replies. A compaction's summary is a user entry, so it is not included."""
    replies = (as_object(entry.get("message")) for entry in entries if entry.get("type") == "assistant")
    return {as_text(reply.get("id")) for reply in replies}


def _last_id(entries: Sequence[Entry]) -> str | None:
    return entries[-1]["uuid"] if entries else None
