"""Sessions with no chat: started, spawned or continued through the API."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.utils import timezone

from sessions_app.chains.children import continuation_of
from sessions_app.chats import lock_session
from sessions_app.errors import WrongState
from sessions_app.lifecycle import placeholder_owner, title_from
from sessions_app.models import Agent, Message, Session, Turn
from sessions_app.text import storable
from sessions_app.turns.queue import queue_question

_UNFINISHED_BUT_OVER = (Session.Status.FAILED, Session.Status.INTERRUPTED)


@transaction.atomic
def start_session(
    agent: Agent, query: str, overrides: Mapping[str, Any], *, spawned_by: Session | None = None
) -> Turn:
    now = timezone.now()
    session = Session(
        tenant_id=agent.tenant_id,
        agent=agent,
        owner=spawned_by.owner if spawned_by else placeholder_owner(agent),
        title=title_from(query),
        started_at=now,
        last_real_prompt_at=now,
    )
    if spawned_by:
        session.descend_from(spawned_by, Session.Link.SPAWN)
    return _launch(session, query, overrides)


@transaction.atomic
def continue_session(
    parent: Session, query: str, overrides: Mapping[str, Any], *, allow_unfinished: bool = False
) -> Turn:
    """The parent and its chat are left as they are."""
    parent = lock_session(parent.pk, parent.chat_id)
    if parent.status != Session.Status.COMPLETED and not (
        allow_unfinished and parent.status in _UNFINISHED_BUT_OVER
    ):
        detail = f"cannot continue session with status {parent.status} (must be completed)"
        raise WrongState("session_not_completed", detail)
    if parent.agent.backend == "claude_code" and not parent.claude_session_id:
        raise WrongState("claude_session_missing", "parent session missing claude_session_id (cannot resume)")
    return _launch(continuation_of(parent, timezone.now()), query, overrides)


def _launch(session: Session, query: str, overrides: Mapping[str, Any]) -> Turn:
    for name, value in overrides.items():
        setattr(session, name, storable(value) if isinstance(value, str) else value)
    session.custom_instructions = session.custom_instructions or ""
    session.save()
    return queue_question(
        session, [Message(role=Message.Role.USER, content=storable(query))], session.started_at
    )
