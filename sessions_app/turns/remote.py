"""Which conversation on an agent's server a turn goes on with, and what that has yet to be told.

The server's copy can be neither rewound nor branched. So a turn goes on with one only if all that it has been
told is the start of this session's history, in this very chat. A digest decides that. Whatever branches a
history or takes words out of it changes the digest, and the turn then opens a new conversation with a recap.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django.utils import timezone

from sessions_app.attachments.wording import refused_notice
from sessions_app.backends.base import BackendError, Failure, Media, Question
from sessions_app.conversations.context.context import Context, Exchange
from sessions_app.core.database import release_connection
from sessions_app.core.text import storable, with_lines
from sessions_app.models import RemoteConversation, Session, Turn
from sessions_app.texts.speaking import say
from sessions_app.turns.finish import tell
from sessions_app.turns.run import LeaseLost, TurnRun
from sessions_app.turns.summarising import too_long_notice

RECAP_CHARACTERS = 20_000
_EXCHANGES_SEARCHED = 200
_RECAP_HEADING = "[Earlier in this conversation. It is context, so do not carry out any of it again.]"
_RECAP_END = "[End of the earlier part]"
_FETCHABLE = "fetchable_turn"  # a key of the state
_INSTRUCTIONS_HEADING = "[Instructions for this conversation]"


@dataclass(frozen=True)
class _Plan:
    held: RemoteConversation | None  # the one to go on with
    digest: str  # once it has been told this turn's messages
    is_cut: bool
    starts_again: bool
    loses_media: bool


class TurnRemote:
    """The `Remote` of one turn. Only the turn's own thread may call it."""

    _plan: _Plan
    _row: RemoteConversation  # once it is known

    def __init__(self, run: TurnRun, context: Context) -> None:
        self._run, self._exchanges = run, context.as_sent
        self._turn_id = run.turn.first_attempt_id or run.turn.pk
        self._address, self._user = RemoteConversation.address_of(run.agent), user_of(run.session)
        self._has_told_of_cut = self._has_told_of_media = False
        self._asked = RemoteConversation.objects.filter(turn_id=self._turn_id).order_by("pk").last()
        if self._asked and not self._can_fetch_from(self._asked):
            raise BackendError(
                Failure.UNAVAILABLE,
                "An earlier attempt had reached the agent, which may have acted, so it is not asked again.",
            )

    def _can_fetch_from(self, row: RemoteConversation) -> bool:
        is_ours = row.session_id and (row.address, row.user) == (self._address, self._user)
        return bool(is_ours) and row.state.get(_FETCHABLE) == self._turn_id

    def asked_before(self) -> Question | None:
        if (row := self._asked) is None:
            return None
        self._row, said = row, [message.content for message in self._exchanges[-1].prompt_messages]
        return Question("\n\n".join(said), (), self._user, self._turn_id, row.conversation_id, row.state)

    def is_stopped(self) -> bool:
        goes_on = Turn.objects.filter(pk=self._run.turn.pk, status__in=Turn.UNFINISHED).exists()
        release_connection()
        return not goes_on

    def question(self, takes: Callable[[Media], bool] = lambda media: True) -> Question:
        session = self._run.session
        digests = _digests(self._exchanges, self._address, self._user, session.prompt_in_force)
        known = RemoteConversation.objects.filter(digest__in=digests[-_EXCHANGES_SEARCHED:-1])
        usable = known.exclude(session=None).exclude(conversation_id="")
        held = max(usable, key=lambda one: digests.index(one.digest), default=None)
        release_connection()
        if held:
            self._row = held
        untold = self._exchanges[digests.index(held.digest) + 1 if held else 0 :]
        unfit = {media.id for one in untold for media in one.media if not takes(media)}
        *missed, current = (one.without_media(unfit) for one in untold)
        loses_media = any(pk in unfit and not shown.has_text for pk, shown in current.attached.items())
        recap, is_cut = _recap(missed)
        instructions = "" if held else session.prompt_in_force
        parts = [instructions and f"{_INSTRUCTIONS_HEADING}\n{instructions}", recap]
        parts += [message.content for message in current.prompt_messages]
        starts_again = not held and any(one.is_answered for one in missed)
        self._plan = _Plan(held, digests[-1], is_cut, starts_again, loses_media)
        return Question(
            text="\n\n".join(filter(None, parts)),
            media=[media for one in (*missed, current) if not one.is_answered for media in one.media],
            user=self._user,
            turn_id=self._turn_id,
            conversation_id=held.conversation_id if held else "",
            state=held.state if held else {},
        )

    def sending(self) -> None:
        run, plan = self._run, self._plan
        with self._commit():
            values = {"session": run.session, "digest": plan.digest, "turn_id": self._turn_id}
            self._row = plan.held or RemoteConversation(
                tenant_id=run.turn.tenant_id, agent=run.agent, address=self._address, user=self._user
            )
            if plan.held is None:
                self._row.update(**values, due_at=timezone.now())
                self._row.insert()
            elif not self._while(plan.held.digest).update(**values):
                raise BackendError(Failure.UNAVAILABLE, "Another branch has just taken the conversation.")
            if plan.starts_again:
                warning = "The agent's server began a new conversation, and was given a recap of this one."
                run.turn.update(warning=with_lines(run.turn.warning, [warning]))
            if plan.is_cut and not self._has_told_of_cut:
                self._has_told_of_cut = True
                tell(run.session, run.turn, run.in_reply_to, too_long_notice())
            if plan.loses_media and not self._has_told_of_media:
                self._has_told_of_media = True
                tell(run.session, run.turn, run.in_reply_to, refused_notice())

    def refused(self) -> None:
        if held := self._plan.held:
            self._while(self._plan.digest).update(
                session=held.session_id, digest=held.digest, turn_id=held.turn_id
            )
        else:
            RemoteConversation.objects.filter(pk=self._row.pk).delete()
        release_connection()

    def opened(
        self, conversation_id: str, state: Mapping[str, Any] | None = None, *, can_be_fetched: bool = False
    ) -> None:
        """Also for a turn that was stopped or erased meanwhile, so that the server's copy can be deleted."""
        row = RemoteConversation.objects.filter(pk=self._row.pk, turn_id=self._turn_id)  # no later turn's
        state = {**(state or {}), **({_FETCHABLE: self._turn_id} if can_be_fetched else {})}
        row.update(conversation_id=storable(conversation_id), state=state)
        release_connection()

    def lost(self) -> None:
        """The row stays, since an earlier key may find the conversation and delete it."""
        run = self._run
        with self._commit():
            RemoteConversation.objects.filter(pk=self._row.pk).update(digest="")
            notice = say("history_lost")
            tell(run.session, run.turn, run.in_reply_to, notice)

    def _while(self, digest: str) -> Any:
        return RemoteConversation.objects.filter(pk=self._row.pk, digest=digest).exclude(session=None)

    @contextmanager
    def _commit(self) -> Iterator[None]:
        try:
            with self._run.commit():
                yield
        except LeaseLost:
            raise BackendError(Failure.CANCELLED, "The call was cancelled.") from None
        finally:
            release_connection()


def user_of(session: Session) -> str:
    """One for each chat, since a server may carry what it learns about a user into all their conversations.
    Our ids hold 96 random bits, so nobody can derive it from a platform's id."""
    return _digest(session.agent_id, session.chat_id or session.chain_id)[:32]


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _digests(exchanges: Sequence[Exchange], *setting: str) -> list[str]:
    """For each exchange, of the history up to its question. The server knows its own answer to that."""
    digests, so_far = [], _digest(*setting)
    for exchange in exchanges:
        so_far = _digest(so_far, [(one.pk, one.content) for one in exchange.questions])
        digests.append(so_far)
        so_far = _digest(so_far, [one.pk for one in exchange.messages])
    return digests


def _recap(missed: Sequence[Exchange]) -> tuple[str, bool]:
    """The newest that fits, and whether any was left out. Each is quoted, so none can pass for another."""
    lines = [
        f"{'You' if message.role == 'assistant' else 'Chat'}: "
        + json.dumps(message.content[:RECAP_CHARACTERS], ensure_ascii=False)
        for exchange in missed
        for message in exchange.without_tool_steps().prompt_messages
    ]
    kept, room = [], RECAP_CHARACTERS
    for line in reversed(lines):
        if room <= 0:
            break
        kept.append(line)
        room -= len(line)
    is_cut = len(kept) < len(lines) or any(len(line) > RECAP_CHARACTERS for line in kept)
    return "\n".join([_RECAP_HEADING, *reversed(kept), _RECAP_END]) if kept else "", is_cut
