from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.common.base import TenantView
from sessions_app.api.common.lookups import get_session
from sessions_app.api.common.operations import operation
from sessions_app.core.validation import TextOrNull
from sessions_app.keep_warm.status import Status, status_of
from sessions_app.rules.permissions import Scope
from sessions_app.usage.reports import session_ledger


class LedgerSerializer(serializers.Serializer):
    refreshes = serializers.IntegerField()
    refresh_tokens = serializers.IntegerField()
    refresh_cost = TextOrNull()
    misses_avoided = serializers.IntegerField()
    avoided_tokens = serializers.IntegerField()
    avoided_cost = TextOrNull()
    net_saving = TextOrNull()


class CacheSerializer(serializers.Serializer):
    ttl = serializers.CharField(source="cache_ttl")
    expires_at = serializers.DateTimeField(allow_null=True)
    tokens = serializers.IntegerField(source="cached_tokens")


class KeepWarmSerializer(serializers.Serializer):
    enabled = serializers.BooleanField(source="session.keeps_warm")
    state = serializers.CharField(source="record.state")
    reason = TextOrNull(source="record.reason")
    detail = TextOrNull()
    error = TextOrNull(source="record.error")
    next_check_at = serializers.DateTimeField(source="record.due_at", allow_null=True)
    nudges = serializers.IntegerField(source="record.nudges")
    last_nudge_at = serializers.DateTimeField(source="record.last_nudge_at", allow_null=True)
    budget_ends_at = serializers.DateTimeField(allow_null=True)
    last_submit_at = serializers.DateTimeField()
    last_real_prompt_at = serializers.DateTimeField(source="session.last_real_prompt_at")
    policy = serializers.CharField(source="session.agent.keep_warm_policy")
    idle_compaction_off = serializers.BooleanField(source="record.idle_compaction_off")
    best_effort = serializers.BooleanField()
    cache = serializers.SerializerMethodField()
    ledger = serializers.SerializerMethodField()

    @extend_schema_field(CacheSerializer(allow_null=True))
    def get_cache(self, status: Status) -> object:
        return CacheSerializer(status.record).data if status.record.reported_at else None

    @extend_schema_field(LedgerSerializer)
    def get_ledger(self, status: Status) -> object:
        return session_ledger(status.record)


def keep_warm_response(session_id: str) -> Response:
    return Response(KeepWarmSerializer(status_of(get_session(session_id))).data)


class KeepWarmStatus(TenantView):
    @operation("Get a session's keep-warm status", Scope.SESSIONS_READ, returns=KeepWarmSerializer)
    def get(self, request: Request, session_id: str) -> Response:
        return keep_warm_response(session_id)
