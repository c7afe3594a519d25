"""The trail of a chat or a user: the messages received, ignored and sent, newest first."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from django.db.models import Prefetch, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from channels_app.admin.staff_messages import authors_of
from channels_app.inbound.attachments import unseen_kinds
from channels_app.inbound.trail import explain, with_trails
from channels_app.models import Delivery, LogEntry
from sessions_app.admin.common.scope import may
from sessions_app.admin.common.sentences import worded
from sessions_app.conversations.takeover import staff_author
from sessions_app.models import Attachment, InboundMessage
from sessions_app.tenants.staff import Right

PAGE = 25
_NOT_STORED = (LogEntry.What.IGNORED, LogEntry.What.DUPLICATE)


_KINDS = {
    "image": gettext_lazy("picture"),
    "file": gettext_lazy("file"),
    "voice": gettext_lazy("voice message"),
    "video": gettext_lazy("video"),
}


@dataclass(frozen=True)
class Step:
    kind: str
    row: Any
    explanation: str = ""
    author: str = ""  # of what staff wrote

    @property
    def not_kept(self) -> str:
        """What came with a received message and cannot be opened."""
        kept = {one.kind for one in self.row.attachments.all() if one.problem}
        kinds = [kind for kind in unseen_kinds(self.row.label) if kind not in kept]
        return ", ".join(str(_KINDS.get(kind, _("something else"))) for kind in kinds)


def trail_context(
    request: HttpRequest,
    inbound: QuerySet[InboundMessage],
    log: QuerySet[LogEntry],
    sent: QuerySet[Delivery],
    **more: QuerySet,
) -> dict[str, Any]:
    sources: dict[str, QuerySet] = {
        "received": with_files(with_trails(inbound.exclude(state=InboundMessage.State.DELETED))),
        "dropped": log.filter(what__in=_NOT_STORED),
        "sent": sent.exclude(turn__inbound_messages__isnull=False),  # the others show with their message
        **more,
    }
    before = _moment(request.GET.get("before", ""))
    steps = [
        Step(kind, row, explanation_of(row) if kind == "received" else "")
        for kind, rows in sources.items()
        for row in (rows.filter(created_at__lt=before) if before else rows).order_by("-created_at")[
            : PAGE + 1
        ]
    ]
    steps.sort(key=lambda step: step.row.created_at, reverse=True)
    older = steps[PAGE - 1].row.created_at.isoformat() if len(steps) > PAGE else ""
    authors = authors_of([step.row for step in steps if step.kind == "sent"])
    authors |= {step.row.pk: staff_author(step.row.label) for step in steps if step.kind == "note"}
    return {
        "trail": [replace(one, author=authors.get(one.row.pk, "")) for one in steps[:PAGE]],
        "older": older,
    }


def with_files(inbound: QuerySet[InboundMessage]) -> QuerySet[InboundMessage]:
    return inbound.prefetch_related(Prefetch("attachments", Attachment.objects.order_by("position", "pk")))


def explanation_of(message: InboundMessage) -> str:
    return explain(message, in_full=may(Right.READ_TRANSCRIPTS, row=message), worded=worded)


def _moment(typed: str) -> datetime | None:
    try:
        return datetime.fromisoformat(typed).astimezone(UTC)
    except (ValueError, OverflowError):
        return None
