"""Commands that choose and name the chat's conversation."""

from datetime import datetime

from django.utils.timesince import timesince
from django.utils.translation import gettext_lazy

from channels_app.commands.parsing import comparable
from channels_app.commands.registry import Declined, Invocation, command
from sessions_app.conversations.chains import in_chat
from sessions_app.conversations.lifecycle import start_afresh
from sessions_app.core.text import one_line
from sessions_app.models import Chat, Session
from sessions_app.models.chat import TITLE_CHARS
from sessions_app.texts.speaking import say

_LISTED = 10
_SEARCHED = 1000  # the most recent conversations in which a title is looked for


@command(
    "new", gettext_lazy("Start afresh, with a title if you add one"), aliases=("reset",), goes_first=True
)
def new(call: Invocation) -> str:
    call.require_control()
    lines = [say("reset_by_command") if call.state.open_session else say("new_no_session")]
    lines += start_afresh(call.state, call.sender.contact).describe()
    if title := one_line(call.argument, TITLE_CHARS):
        lines += [_title_next_session(call, title), say("new_with_title")]
    return "\n".join(lines)


@command("title", gettext_lazy("Show the title, or add one to change it"))
def title(call: Invocation) -> str:
    if typed := one_line(call.argument, TITLE_CHARS):
        call.require_control()
        if call.state.open_session is None:
            return _title_next_session(call, typed)
        call.state.open_session.update(title=typed)
    return say("title_current", title=call.require_session().title)


@command("sessions", gettext_lazy("List this chat's conversations"))
def sessions(call: Invocation) -> str:
    current = call.state.open_session
    lines = [say("sessions_current", conversation=_described(current, call.state.now))] if current else []
    earlier = list(in_chat.earlier_conversations(call.state.chat)[:_LISTED])
    if not earlier:
        return "\n".join([*lines, say("sessions_none")])
    return "\n".join([*lines, say("sessions_heading"), _numbered(call, earlier)])


@command("resume", gettext_lazy("Go back to an earlier conversation, by number, title or id"))
def resume(call: Invocation) -> str:
    call.require_control()
    if not call.argument:
        return sessions(call)
    chosen = _choose(call)
    if chosen.is_open and chosen.chat_id == call.state.chat.pk:
        raise Declined(say("resume_current"))
    if chosen.is_open and chosen.status == Session.Status.RUNNING:
        raise Declined(say("resume_busy"))
    stopped = in_chat.resume(call.state, chosen, call.sender.contact)
    return "\n".join([say("resume_done", title=chosen.title), *stopped.describe()])


def _title_next_session(call: Invocation, title: str) -> str:
    call.state.chat.update(next_title=title)
    return say("title_next", title=title)


def _numbered(call: Invocation, conversations: list[Session]) -> str:
    """Saves the list's order, so that `/resume 2` later means the conversation that was shown as 2."""
    call.state.chat.update(listed_sessions=[session.pk for session in conversations])
    elsewhere = Chat.objects.filter(pk__in={one.chat_id for one in conversations} - {call.state.chat.pk})
    places = {one.pk: f" · {one.channel}" for one in elsewhere if one.channel != call.channel.slug}
    lines = [
        f"{number}. {_described(one, call.state.now)}{places.get(one.chat_id or '', '')}"
        for number, one in enumerate(conversations, start=1)
    ]
    return "\n".join([*lines, say("sessions_how")])


def _described(session: Session, now: datetime) -> str:
    if (now - session.last_real_prompt_at).total_seconds() < 60:
        return say("sessions_entry_recent", title=session.title)
    age = timesince(session.last_real_prompt_at, now, depth=1).replace("\xa0", " ")
    return say("sessions_entry", title=session.title, age=age)


def _choose(call: Invocation) -> Session:
    """The session that the argument names by number, id or title. No other person's can match."""
    chat, typed = call.state.chat, _comparable(call.argument)
    earlier, resumable = in_chat.earlier_conversations(chat), in_chat.resumable_from(chat)
    listed = chat.listed_sessions or list(earlier.values_list("pk", flat=True)[:_LISTED])
    by_number = {str(number): session_id for number, session_id in enumerate(listed, start=1)}
    if typed in by_number and (session := resumable.filter(pk=by_number[typed]).first()):
        return in_chat.latest_continuation(session)
    if session := resumable.filter(pk=typed).first():
        return session
    titled = [
        (_comparable(one.title), one)
        for one in earlier.only("chat", "title", "last_real_prompt_at")[:_SEARCHED]
    ]
    matches = [one for title, one in titled if title == typed][:1]
    if not matches and typed and not typed.isdecimal():
        matches = [one for title, one in titled if typed in title]
    if len(matches) > 1:
        raise Declined("\n".join([say("resume_several"), _numbered(call, matches[:_LISTED])]))
    if not matches:
        raise Declined(say("resume_no_match"))
    return resumable.get(pk=matches[0].pk)


def _comparable(title: str) -> str:
    return comparable(title, 2 * TITLE_CHARS)
