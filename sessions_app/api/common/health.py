"""Health as the API shows it."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from sessions_app.models.health import Watched
from sessions_app.rules.health import Cause, Health, State


class HealthSerializer(serializers.Serializer):
    state = serializers.ChoiceField(State.values)
    since = serializers.DateTimeField(allow_null=True)
    cause = serializers.ChoiceField(Cause.values, allow_null=True)
    reason = serializers.CharField(allow_null=True, help_text="The cause in words.")
    advice = serializers.CharField(allow_null=True, help_text="What to do.")
    detail = serializers.CharField(allow_null=True, help_text="It quotes a server only after a check.")

    def to_representation(self, instance: Health) -> dict[str, Any]:
        return instance.as_json()


class CheckSerializer(serializers.Serializer):
    ok = serializers.BooleanField()
    detail = serializers.CharField()
    health = HealthSerializer()


class WithHealth(serializers.Serializer):
    health = HealthSerializer()
    unhealthy_since = serializers.SerializerMethodField(help_text="`health.since` while it is failing.")
    unhealthy_reason = serializers.SerializerMethodField()

    @extend_schema_field(serializers.DateTimeField(allow_null=True))
    def get_unhealthy_since(self, row: Watched) -> str | None:
        return row.health.as_json()["since"] if row.health.is_failing else None

    def get_unhealthy_reason(self, row: Watched) -> str | None:
        shown = row.health.as_json()
        return shown["detail"] or shown["reason"] if row.health.is_failing else None
