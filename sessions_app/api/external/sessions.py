"""For agents that run elsewhere."""

from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.common.base import TenantView
from sessions_app.api.common.lookups import get_session, get_spawner
from sessions_app.api.common.operations import operation
from sessions_app.api.keep_warm import KeepWarmSerializer, keep_warm_response
from sessions_app.backends.base import Usage
from sessions_app.conversations.serializers import SessionSerializer
from sessions_app.core.text import one_line
from sessions_app.core.validation import Choice, Flag, LongText, StrictSerializer, Word
from sessions_app.models.agent import DEFAULT_AGENT
from sessions_app.models.chat import TITLE_CHARS
from sessions_app.rules.keep_warm import LIFETIMES
from sessions_app.rules.permissions import Scope
from sessions_app.tenants.agents import require_agent
from sessions_app.turns.external.claude_code import read_claude_code
from sessions_app.turns.external.report import MOST_TOKENS, CacheReport, Report
from sessions_app.turns.external.sessions import register, take_report

_FURTHEST_EXPIRY = timedelta(hours=2)


def _tokens(**options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=0, max_value=MOST_TOKENS, **options)


class Registration(StrictSerializer):
    agent = Word(default=DEFAULT_AGENT)
    title = serializers.CharField(max_length=TITLE_CHARS, allow_blank=True, default="")
    spawned_by = serializers.CharField(required=False)
    keep_warm = Flag(allow_null=True, default=None)
    reports_cache = Flag(default=True)


class UsageFields(StrictSerializer):
    input_tokens = _tokens(default=0)
    output_tokens = _tokens(default=0)
    cache_read_tokens = _tokens(default=0)
    cache_write_tokens = _tokens(default=0)


class CacheFields(StrictSerializer):
    expires_at = serializers.DateTimeField(allow_null=True)
    ttl = Choice(list(LIFETIMES), default="1h")
    tokens = _tokens(default=0)
    usage = UsageFields(required=False)

    def validate_expires_at(self, moment: datetime | None) -> datetime | None:
        if moment and abs(moment - timezone.now()) > timedelta(days=365):
            raise serializers.ValidationError("This is over a year away. Use null for a cold cache.")
        if moment and moment > timezone.now() + _FURTHEST_EXPIRY:
            raise serializers.ValidationError("No cache lasts that long. Check the clock and the time zone.")
        return moment


class Said(StrictSerializer):
    text = LongText(default="")


class Finish(Said):
    error = LongText(required=False)


class ReportFields(StrictSerializer):
    cache = CacheFields(required=False)
    submit = Said(required=False)
    finish = Finish(required=False)
    nudge_failed = LongText(required=False)
    compacted = Flag(required=False)
    typing = Flag(required=False)
    composer = Choice(["empty", "draft", "unreadable"], required=False)
    working = Flag(required=False)
    approval_pending = Flag(required=False)
    usage_limit = Flag(required=False)
    automation = Flag(required=False)
    exited = Flag(required=False)
    idle_compaction_off = Flag(required=False)

    @classmethod
    def report(cls, data: Any) -> Report:
        values = cls.read(data)
        if cache := values.get("cache"):
            usage = Usage(**cache.pop("usage", {}))
            values["cache"] = CacheReport(**cache, usage=usage if usage.prompt_tokens else None)
        if submit := values.pop("submit", None):
            values["submitted"] = submit["text"]
        if finish := values.pop("finish", None):
            values |= {"failed": finish["error"]} if finish.get("error") else {"finished": finish["text"]}
        return Report(**values)


class Registered(serializers.Serializer):
    session = SessionSerializer()


class Register(TenantView):
    @operation(
        "Register a session of an external agent",
        Scope.SESSIONS_WRITE,
        body=Registration,
        returns=Registered,
        statuses=(201,),
    )
    def post(self, request: Request) -> Response:
        body = Registration.read(self.json_body())
        session = register(
            require_agent(self.tenant, body["agent"]),
            title=one_line(body["title"], TITLE_CHARS),
            keep_warm=body["keep_warm"],
            reports_cache=body["reports_cache"],
            spawned_by=get_spawner(body),
        )
        return Response({"session": SessionSerializer(session).data}, status=201)


class OwnReport(TenantView):
    @operation(
        "Report an external session's cache and activity",
        Scope.SESSIONS_WRITE,
        body=ReportFields,
        returns=KeepWarmSerializer,
    )
    def post(self, request: Request, session_id: str) -> Response:
        take_report(get_session(session_id), ReportFields.report(self.json_body()))
        return keep_warm_response(session_id)


class ClaudeCodeReport(TenantView):
    @operation("Report Claude Code's statusline or hook JSON", Scope.SESSIONS_WRITE, body=dict, returns=dict)
    def post(self, request: Request, session_id: str) -> Response:
        """The program reads the response as a hook's output, and shows its user any error."""
        session = get_session(session_id)
        if session.is_open:
            take_report(session, read_claude_code(self.json_body()))
        return Response({})
