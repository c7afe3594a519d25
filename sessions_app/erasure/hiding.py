"""The one short transaction that begins an erasure. After it, nothing of the person is shown, sent or given
to a model, and their next message comes from a stranger."""

import re
from dataclasses import asdict
from datetime import datetime, timedelta

from django.db.models import Exists, F, Max, OuterRef, Q, QuerySet
from django.utils import timezone

from sessions_app.conversations.chats import lock_session
from sessions_app.conversations.memory import facts
from sessions_app.conversations.outbox import Kind as MessageKind
from sessions_app.conversations.outbox import outbox
from sessions_app.conversations.search.terms import LETTERS, folded
from sessions_app.conversations.turn_queue import (
    Stopped,
    cancel_waiting,
    end_turn,
    stop_turns,
    unfinished_turns,
)
from sessions_app.erasure.footprint import AGENT_READ_BACK, PARTS, Footprint
from sessions_app.erasure.marks import Kind, mark, mark_all, marked_footprint
from sessions_app.erasure.shared_sessions import turns_that_heard
from sessions_app.models import (
    Chat,
    ChatNote,
    Contact,
    Erasure,
    Event,
    InboundMessage,
    Memory,
    MemoryVersion,
    Session,
    Turn,
)
from sessions_app.retention.removal import batches, empty_inbound
from sessions_app.texts.speaking import speaking_for
from sessions_app.turns.claim import wait_for_erasure

_ADMIT_TAKES_AT_MOST = timedelta(seconds=30)


def lock_chats(found: Footprint) -> None:
    for batch in batches(sorted(found.own_chats | found.shared_chats)):
        list(Chat.objects.locked().filter(pk__in=batch).order_by("pk").values_list("pk"))


def is_outdated(found: Footprint) -> bool:
    """Whether they have since written in another chat, or someone else has in one of theirs."""
    recent = InboundMessage.objects.filter(created_at__gte=found.until - _ADMIT_TAKES_AT_MOST)
    theirs = found.person.contact_ids
    elsewhere = set(recent.filter(sender__in=theirs).values_list("chat_id", flat=True))
    by_others = recent.exclude(sender=None).exclude(sender__in=theirs).values_list("chat_id", flat=True)
    return bool(elsewhere - found.own_chats - found.shared_chats or found.own_chats.intersection(by_others))


def hide(erasure: Erasure, found: Footprint) -> None:
    """The caller holds the locks of the tenant and the chats."""
    now = timezone.now()
    erasure.update(
        person=asdict(found.person),
        created_at=now,
        last_event=Event.objects.aggregate(last=Max("pk", default=0))["last"],
        deleted_chats=erasure.deleted_chats + len(found.own_chats),
        deleted_sessions=erasure.deleted_sessions + mark_all(erasure, Kind.OWN_SESSION, found.own_sessions),
        shared_chats=erasure.shared_chats + len(found.shared_chats),
    )
    mark_all(erasure, Kind.SHARED_SESSION, found.shared_sessions)
    mark(erasure, Kind.OWN_CHAT, found.own_chats)
    mark(erasure, Kind.SHARED_CHAT, found.shared_chats)
    mark(erasure, Kind.OWN_ROW, [*found.person.contact_ids, *found.job_ids])
    marked = marked_footprint(erasure)
    for part in PARTS:
        part.withdraw(marked)
    for session in _running(marked.own_sessions):
        stop_turns(session, now)
    for session in _running(marked.shared_sessions):
        _stop_or_restart_turns(marked, session, now)
    _forget_facts(marked)
    _detach_own(marked)
    _clear_shared(marked)


def _running(session_ids: QuerySet) -> list[Session]:
    running = Session.objects.filter(pk__in=session_ids, status=Session.Status.RUNNING).order_by("pk")
    return [lock_session(*one) for one in running.values_list("pk", "chat_id")]


def _forget_facts(found: Footprint) -> None:
    """Their own, and those of their groups that they may have told, or that name them."""
    theirs = found.person.contact_ids
    told = MemoryVersion.objects.filter(Q(contact__in=theirs) | Q(contact=None), memory=OuterRef("pk"))
    of_groups = Memory.objects.filter(is_private=False, chat__in=found.shared_chats).annotate(
        told=Exists(told)
    )
    names = "|".join(re.escape(folded(name)) for name in found.person.names) or "(?!)"
    naming = re.compile(f"(?<![{LETTERS}])(?:{names})(?![{LETTERS}])")
    facts.forget([one for one in of_groups if one.told or naming.search(folded(one.text))])
    Memory.objects.filter(contact__in=theirs).delete()
    MemoryVersion.objects.filter(contact__in=theirs).delete()


def _detach_own(found: Footprint) -> None:
    """With its own id for an address, no message finds the chat again."""
    Chat.objects.filter(pk__in=found.own_chats).update(
        key_digest=F("pk"), external_id=F("pk"), former_external_id="", member_id="", name=""
    )
    Session.objects.filter(chat__in=found.own_chats, archived_at=None).update(reset_due_at=None)
    Contact.objects.filter(pk__in=found.person.contact_ids).update(name="")


def _clear_shared(found: Footprint) -> None:
    """What a new message in a shared chat could bring into view, or into the history."""
    Chat.objects.filter(pk__in=found.shared_chats).update(next_title="")
    notes = ChatNote.objects.filter(chat__in=found.shared_chats)
    notes.filter(found.as_addressee | AGENT_READ_BACK).delete()
    found.notes.delete()
    notes.filter(edit__sender__in=found.person.contact_ids).delete()
    given_by_others = InboundMessage.objects.filter(
        chat=OuterRef("chat"), state=InboundMessage.State.COMMAND, text__contains=OuterRef("title")
    ).exclude(sender__in=found.person.contact_ids)
    sessions = Session.objects.filter(chat__in=found.shared_chats, archived_at=None)
    sessions.exclude(Exists(given_by_others)).update(title="")
    sessions.update(error="")


def _stop_or_restart_turns(found: Footprint, session: Session, now: datetime) -> None:
    turns = unfinished_turns(session).exclude(kind=Turn.Kind.KEEP_WARM)
    heard = turns_that_heard(found, list(turns.values_list("pk", flat=True)))
    empty_inbound(found.inbound.filter(turn__in=turns))
    queued = turns.filter(status=Turn.Status.QUEUED, kind=Turn.Kind.HUMAN).first()
    if queued and not _waiting(queued).exists() and not queued.messages.exists():
        cancel_waiting(session, now)
    for turn in turns.filter(status=Turn.Status.RUNNING, pk__in=heard):
        end_turn(session, turn, Turn.Status.INTERRUPTED, now)
        _notify_other_askers(session, turn)
    # A model call under way saw what is now erased, so its turn starts again when the chat is clean.
    for turn in turns.filter(runs_elsewhere=False).exclude(due_at=None):
        wait_for_erasure(turn, now)


def _waiting(turn: Turn) -> QuerySet[InboundMessage]:
    return turn.inbound_messages.filter(state=InboundMessage.State.WAITING)


def _notify_other_askers(session: Session, turn: Turn) -> None:
    if session.chat and (asked := turn.inbound_messages.order_by("pk").last()):
        with speaking_for(session.tenant):
            notice = "\n".join(Stopped(was_running=True).describe())
        outbox().draft(session.chat, notice, MessageKind.NOTICE).post(asked)
