"""The `recall` tool. Which chats it searches comes from the turn, whatever a model asks for."""

from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from django.utils import timezone

from sessions_app.backends.base import ToolSpec
from sessions_app.conversations.memory import recalled
from sessions_app.conversations.memory.opening import room_for_memory
from sessions_app.conversations.memory.scope import has_memory
from sessions_app.conversations.search.recall import Period, as_result, recall
from sessions_app.models import Message, Session, Turn
from sessions_app.tools.registry import BuiltinTool, Recalled, ToolError, register_tool

_ROOM = 12_000  # characters
_YEARS = range(1900, 9000)
_SPEC = ToolSpec(
    "recall",
    "Search what was said here before this conversation, and in its summarised part. Use it whenever the "
    "user refers to something that you cannot see, before you say that you do not know.",
    {
        "type": "object",
        "properties": {
            "question": {"type": "string", "description": "In the words and language that were likely used."},
            "since": {"type": "string", "description": "The first day to search, as YYYY-MM-DD."},
            "until": {"type": "string", "description": "The last day to search."},
        },
        "required": ["question"],
    },
)


def _run_tool(session: Session, turn: Turn, arguments: Mapping[str, Any]) -> str | Recalled:
    assert session.chat
    chat, question = session.chat, arguments.get("question")
    if not isinstance(question, str) or not question.strip():
        raise ToolError("Give a question.")
    since, until = (_start_of(arguments, name, chat.zone_name) for name in ("since", "until"))
    if since and until and since > until:
        raise ToolError("since is later than until.")
    hits = recall(chat, question, Period(since, until and until + timedelta(days=1)))
    if not hits:
        today = timezone.now().astimezone(ZoneInfo(chat.zone_name))
        return f"Nothing was found. Try other words or another period. Today is {today:%Y-%m-%d}."
    room = min(_ROOM, room_for_memory(session))  # some scripts take a token for each character
    places = as_result(hits, question, chat.zone_name, room)
    sources = {one.pk: one for hit in hits for one in hit.around}
    text = recalled.text_of(Message(content=recalled.HEADING, recalled=places), sources)
    return Recalled(text, heading=recalled.HEADING, places=places)


def _start_of(arguments: Mapping[str, Any], name: str, zone: str) -> datetime | None:
    if not (given := arguments.get(name)):  # models fill in what they do not need with nulls and blanks
        return None
    try:
        day = date.fromisoformat(str(given).strip()[:10])
    except ValueError:
        day = date.min
    if day.year not in _YEARS:
        raise ToolError(f"Write {name} as YYYY-MM-DD.")
    return datetime.combine(day, time(), ZoneInfo(zone))


register_tool(BuiltinTool(_SPEC, _run_tool, has_memory, only_reads=True))
