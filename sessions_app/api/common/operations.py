"""What a view's method needs, takes and returns, for the scope check and the OpenAPI schema alike."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar

from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers

from sessions_app.rules.permissions import Scope

Method = TypeVar("Method", bound=Callable[..., Any])
SerializerClass = type[serializers.Serializer]


def operation(
    summary: str,
    scope: Scope | None,
    *,
    body: Any = None,
    query: SerializerClass | None = None,
    returns: Any = None,
    statuses: tuple[int, ...] = (200,),
    responses: Mapping[Any, Any] | None = None,
) -> Callable[[Method], Method]:
    """`scope` is None for the operator's routes. `responses`, in drf-spectacular's form, is for bodies that
    are not JSON."""

    def declare(method: Method) -> Method:
        method.scope = scope  # type: ignore[attr-defined]
        describe = extend_schema(
            summary=summary,
            description=f"Needs the scope `{scope}`." if scope else "Needs an operator key.",
            request=body,
            parameters=[query] if query else [],
            responses=dict(responses or dict.fromkeys(statuses, returns)),
        )
        return describe(method)

    return declare


@cache
def page_of(item: SerializerClass) -> serializers.Serializer:
    return inline_serializer(
        f"{item.__name__.removesuffix('Serializer')}Page",
        {
            "data": item(many=True),
            "has_more": serializers.BooleanField(),
            "first_id": serializers.CharField(allow_null=True),
            "last_id": serializers.CharField(allow_null=True),
        },
    )
