from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.base import TenantView
from sessions_app.api.lists import By, Filters
from sessions_app.api.operations import operation, page_of
from sessions_app.core.validation import Moment, Word
from sessions_app.models import AuditEntry
from sessions_app.rules.permissions import Scope


class AuditEntrySerializer(serializers.ModelSerializer):
    class Meta:
        model = AuditEntry
        fields = ("id", "created_at", "actor", "action", "subject_type", "subject_id", "detail")


class AuditFilters(Filters):
    action = By(Word())
    subject_id = By(serializers.CharField())
    created_since = By(Moment(), "created_at", lookup_expr="gte")
    created_before = By(Moment(), "created_at", lookup_expr="lt")


class AuditLog(TenantView):
    @operation(
        "Read the audit log",
        Scope.KEYS_READ,
        query=AuditFilters.query(),
        returns=page_of(AuditEntrySerializer),
    )
    def get(self, request: Request) -> Response:
        return AuditFilters.list(request, AuditEntry.objects.all(), AuditEntrySerializer)
