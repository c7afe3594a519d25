"""The events of sessions and turns. They hold ids and outcomes, and nothing that anyone said."""

from typing import Any

from django.db.models.signals import post_save
from django.dispatch import receiver

from sessions_app.events import emit
from sessions_app.models import Event, Session, Turn
from sessions_app.signals import session_archived, turn_ended

_RESETS = (Session.EndReason.IDLE, Session.EndReason.DAILY, Session.EndReason.MANUAL)


@receiver(post_save, sender=Session)
def _session_saved(instance: Session, created: bool, **signal: Any) -> None:
    if created:
        lineage = {"parent_session_id": instance.parent_id, "link": instance.link or None}
        emit(instance.tenant_id, Event.Type.SESSION_CREATED, _where(instance) | lineage, instance.pk)


@receiver(session_archived)
def _session_archived(session: Session, **signal: Any) -> None:
    data = _where(session) | {"reason": session.end_reason}
    if session.chat_id and session.end_reason in _RESETS:
        emit(session.tenant_id, Event.Type.SESSION_RESET, data, session.pk)
    emit(session.tenant_id, Event.Type.SESSION_ARCHIVED, data, session.pk)


@receiver(turn_ended)
def _turn_ended(turn: Turn, **signal: Any) -> None:
    data = {
        "turn_id": turn.pk,
        "kind": turn.kind,
        "status": turn.status,
        "error_code": turn.error_code or None,
    }
    has_none = Turn.tenant.is_cached(turn) and not turn.tenant.may_have_webhooks
    emit(turn.tenant_id, Event.Type.TURN_FINISHED, data, turn.session_id, may_have_webhooks=not has_none)


def _where(session: Session) -> dict[str, Any]:
    return {"agent": session.agent.slug, "chat_id": session.chat_id}
