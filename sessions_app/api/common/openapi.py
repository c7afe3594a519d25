"""What the OpenAPI schema says of every operation, and of our own kinds of field."""

from collections.abc import Sequence
from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers

from sessions_app.core.validation import CheckedString, Money, StrictSerializer
from sessions_app.tools.mcp.config import McpConfig

Json = dict[str, Any]


class FieldProblem(serializers.Serializer):
    pointer = serializers.CharField(allow_blank=True)
    detail = serializers.CharField()


class ProblemSerializer(serializers.Serializer):
    type = serializers.CharField()
    title = serializers.CharField()
    status = serializers.IntegerField()
    code = serializers.CharField()
    detail = serializers.CharField()
    errors = FieldProblem(many=True, required=False)  # type: ignore[assignment]


class BearerScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = "sessions_app.api.common.base.Bearer"
    match_subclasses = True
    name = "bearer"

    def get_security_definition(self, auto_schema: AutoSchema) -> Json:
        return {"type": "http", "scheme": "bearer"}


class Schema(AutoSchema):
    def get_operation_id(self) -> str:
        """From the method and the path, which never change."""
        words = self.path.removeprefix("/api/v1").translate(str.maketrans("/-", "__", "{}"))
        return self.method.lower() + words

    def get_override_parameters(self) -> list[Any]:
        about = "A repeat within 24 hours gets the first response, and does nothing."
        key = OpenApiParameter(
            "Idempotency-Key", {"type": "string", "maxLength": 255}, "header", description=about
        )
        return [key] if self.method == "POST" else []

    def _get_response_bodies(self, direction: Any = "response") -> Json:
        bodies = dict(super()._get_response_bodies(direction))
        schema = self.resolve_serializer(ProblemSerializer(), "response").ref
        problem = {"description": "A problem", "content": {"application/problem+json": {"schema": schema}}}
        return {"4XX": problem, "5XX": problem} | bodies

    def _map_basic_serializer(self, serializer: Any, direction: Any) -> Json:
        mapped: Json = super()._map_basic_serializer(serializer, direction)  # type: ignore[no-untyped-call]
        if direction == "response":
            return mapped
        return (
            mapped | {"additionalProperties": False} if isinstance(serializer, StrictSerializer) else mapped
        )

    def _map_serializer_field(self, field: Any, direction: Any, bypass_extensions: bool = False) -> Any:
        for kind, schema in _FIELD_SCHEMAS:
            if isinstance(field, kind):
                return schema | self._get_serializer_field_meta(field, direction)  # type: ignore[no-untyped-call]
        return super()._map_serializer_field(field, direction, bypass_extensions)  # type: ignore[no-untyped-call]


_FIELD_SCHEMAS: Sequence[tuple[type, Json]] = (
    (CheckedString, {"type": "string"}),
    (McpConfig, {"type": "object"}),
    (Money, {"type": "string", "format": "decimal", "example": "1.25"}),
)


def without_closing_slashes(endpoints: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    return [(path.rstrip("/"), *rest) for path, *rest in endpoints]
