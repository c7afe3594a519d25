"""A tool call that needs an approval, as every page shows it."""

import json
from dataclasses import dataclass

from django.db.models import QuerySet
from django.utils import timezone

from sessions_app.admin.common.scope import may
from sessions_app.models import Approval
from sessions_app.tenants.staff import Right
from sessions_app.turns.tools.approving import argument_lines

TO_APPROVE = (Right.OPERATE, Right.READ_TRANSCRIPTS)  # nobody approves a call that they cannot read
TO_DENY = (Right.OPERATE,)


def is_waiting(approval: Approval) -> bool:
    return approval.status == Approval.Status.PENDING and approval.expires_at > timezone.now()


@dataclass(frozen=True)
class Card:
    approval: Approval

    @property
    def is_waiting(self) -> bool:
        return is_waiting(self.approval)

    @property
    def may_read(self) -> bool:
        return may(Right.READ_TRANSCRIPTS, row=self.approval)

    @property
    def may_approve(self) -> bool:
        return may(*TO_APPROVE, row=self.approval)

    @property
    def may_deny(self) -> bool:
        return may(*TO_DENY, row=self.approval)

    @property
    def arguments(self) -> str:
        """Never shortened, since the end may be what matters."""
        return "\n".join(argument_lines(json.loads(self.approval.arguments))) if self.may_read else ""


def cards_of(approvals: QuerySet[Approval], most: int | None = None) -> list[Card]:
    """The oldest first, so that a new one moves no button."""
    whole = approvals.select_related("tenant", "asker", "decider", "turn__session__chat")
    return [Card(one) for one in whole.order_by("created_at", "pk")[:most]]
