from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.contrib.filters.admin import ChoicesDropdownFilter

from channels_app.admin.approval_cards import TO_APPROVE, TO_DENY, Card, is_waiting
from channels_app.admin.transcript import turn_context
from sessions_app.admin.common.actions import RowAction
from sessions_app.admin.common.base import RecordAdmin
from sessions_app.admin.common.display import badge_column, page_url, said_column
from sessions_app.admin.common.filters import DaysFilter
from sessions_app.conversations.approvals import decide
from sessions_app.models import Approval, Session


@admin.register(Approval)
class ApprovalAdmin(RecordAdmin):
    list_display = (
        "created_at",
        "tool",
        said_column("arguments"),
        "asker",
        badge_column("status"),
        "decided_by",
    )
    list_filter = ("status", ("decided_by", ChoicesDropdownFilter), "needs_staff", ("created_at", DaysFilter))
    list_select_related = ("asker",)
    search_fields = ("tool", "=id")
    transcript_fields = ("arguments", "step")
    panel_template, panel_is_live, folds_fields = "admin/conversations/approval.html", True, True

    def related_lists(self, row: Approval) -> dict[str, str]:
        session = Session(pk=row.turn.session_id)
        return {_("Its session"): page_url(session), _("Inbox"): reverse("admin:inbox")}

    def panel_context(self, request: HttpRequest, row: Approval) -> dict[str, Any]:
        return {"card": Card(row), **turn_context(row.turn)}

    # Neither is offered in bulk: a list shows only the start of the arguments.
    @RowAction(gettext_lazy("Approve"), "check", TO_APPROVE, is_waiting, has_button=False)
    def approve(self, request: HttpRequest, approval: Approval) -> str:
        decide(approval, Approval.Status.APPROVED, Approval.By.STAFF)
        return _("The call of %(tool)s is approved, and the agent goes on.") % {"tool": approval.tool}

    @RowAction(gettext_lazy("Deny"), "block", TO_DENY, is_waiting, has_button=False)
    def deny(self, request: HttpRequest, approval: Approval) -> str:
        decide(approval, Approval.Status.DENIED, Approval.By.STAFF)
        return _("The call of %(tool)s is denied, and will not run.") % {"tool": approval.tool}
