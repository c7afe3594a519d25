"""The routes under `/approvals`. Deciding here counts as staff's decision, so it needs `sessions:write`."""

from django.db import transaction
from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.common.base import TenantView
from sessions_app.api.common.lists import By, Filters
from sessions_app.api.common.lookups import get_or_404
from sessions_app.api.common.operations import operation, page_of
from sessions_app.conversations.approvals import decide
from sessions_app.conversations.serializers import ApprovalSerializer
from sessions_app.core.validation import Choice, Flag, Moment, Word
from sessions_app.models import Approval
from sessions_app.rules.permissions import Scope


class OfTurnFilters(Filters):
    """For rows that belong to a turn."""

    turn_id = By(serializers.CharField())
    session_id = By(serializers.CharField(), "turn__session_id")
    chat_id = By(serializers.CharField(), "turn__session__chat_id")
    agent = By(Word(), "turn__session__agent__slug")
    channel = By(Word(), "turn__session__chat__channel")
    created_since = By(Moment(), "created_at", lookup_expr="gte")
    created_before = By(Moment(), "created_at", lookup_expr="lt")


class ApprovalFilters(OfTurnFilters):
    status = By(Choice(Approval.Status.values))
    needs_staff = By(Flag())
    tool = By(serializers.CharField())
    decided_by = By(Choice(Approval.By.values))


def _approvals() -> QuerySet[Approval]:
    return Approval.objects.select_related("turn", "asker", "decider")


class ApprovalList(TenantView):
    @operation(
        "List approvals of tool calls",
        Scope.SESSIONS_READ,
        query=ApprovalFilters.query(),
        returns=page_of(ApprovalSerializer),
    )
    def get(self, request: Request) -> Response:
        return ApprovalFilters.list(request, _approvals(), ApprovalSerializer)


class ApprovalDetail(TenantView):
    @operation("Get an approval", Scope.SESSIONS_READ, returns=ApprovalSerializer)
    def get(self, request: Request, approval_id: str) -> Response:
        return Response(ApprovalSerializer(get_or_404(_approvals(), approval_id)).data)


class ApproveCall(TenantView):
    @operation("Let a waiting tool call run", Scope.SESSIONS_WRITE, returns=ApprovalSerializer)
    def post(self, request: Request, approval_id: str) -> Response:
        return _decide(self, approval_id, Approval.Status.APPROVED, "approve")


class DenyCall(TenantView):
    @operation("Refuse a waiting tool call", Scope.SESSIONS_WRITE, returns=ApprovalSerializer)
    def post(self, request: Request, approval_id: str) -> Response:
        return _decide(self, approval_id, Approval.Status.DENIED, "deny")


@transaction.atomic
def _decide(view: TenantView, approval_id: str, status: Approval.Status, action: str) -> Response:
    approval = get_or_404(_approvals(), approval_id)
    decide(approval, status, Approval.By.API)
    view.audit(action, approval)
    return Response(ApprovalSerializer(approval).data)
