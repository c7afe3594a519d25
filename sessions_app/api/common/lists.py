"""Filtering and paging the API's lists."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from django.db.models import Q, QuerySet
from django_filters import Filter, FilterSet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.conversations.memory.scope import same_person
from sessions_app.core.validation import Choice, StrictSerializer

MAX_LIMIT = 100


def query_of(request: Request) -> dict[str, str]:
    """A parameter that is repeated counts as a list with commas."""
    return {name: ",".join(values) for name, values in request.query_params.lists()}


class PageQuery(StrictSerializer):
    after = serializers.CharField(required=False, allow_blank=True)
    limit = serializers.IntegerField(min_value=1, max_value=MAX_LIMIT, default=20)
    order = Choice(["asc", "desc"], default="desc")

    @classmethod
    def of(cls, request: Request) -> dict[str, Any]:
        return cls.read(query_of(request))


def page(
    rows: QuerySet,
    query: dict[str, Any],
    serializer: type[serializers.Serializer],
    *,
    by: Sequence[str] = ("created_at", "id"),
    cursors: QuerySet | None = None,
    id_column: str = "pk",
    context: dict[str, Any] | None = None,
) -> Response:
    """One page of `rows`. The `by` columns must be unique together and never change.

    `after` is looked up in `cursors`, if given, since that row may no longer match the filters of `rows`.
    """
    ascending = query["order"] == "asc"
    if after := query.get("after"):
        position = (rows if cursors is None else cursors).filter(**{id_column: after}).values(*by).first()
        if position is None:
            raise serializers.ValidationError({"after": "No such id in this list."})
        rows = rows.filter(_beyond(position, "gt" if ascending else "lt"))
    found = list(rows.order_by(*(name if ascending else f"-{name}" for name in by))[: query["limit"] + 1])
    shown = found[: query["limit"]]
    return Response(
        {
            "data": serializer(shown, many=True, context=context or {}).data,
            "has_more": len(found) > len(shown),
            "first_id": getattr(shown[0], id_column) if shown else None,
            "last_id": getattr(shown[-1], id_column) if shown else None,
        }
    )


def _beyond(position: dict[str, Any], direction: str) -> Q:
    (name, value), *rest = position.items()
    past = Q(**{f"{name}__{direction}": value})
    if not rest:
        return past
    # The first, redundant bound lets an index seek instead of scanning from the start.
    return Q(**{f"{name}__{direction}e": value}) & (past | _beyond(dict(rest), direction))


class By(Filter):
    def __init__(self, reader: serializers.Field, field_name: str | None = None, **options: Any) -> None:
        super().__init__(field_name, **options)
        self.reader = type(reader)(*reader._args, **{**reader._kwargs, "required": False})  # type: ignore[attr-defined]


class ByPerson(By):
    """Any of a person's ids finds the rows of all their contacts."""

    def __init__(self, field_name: str | None = None) -> None:
        super().__init__(serializers.CharField(), field_name)

    def filter(self, qs: QuerySet, value: str) -> QuerySet:
        ids = list(same_person(value).values_list("pk", flat=True))  # a subquery would not use the index
        return qs.filter(**{f"{self.field_name}__in": ids})


class Filters(FilterSet):
    paging = PageQuery

    @classmethod
    @cache
    def query(cls) -> type[PageQuery]:
        return type(
            f"{cls.__name__}Query", (cls.paging,), {name: by.reader for name, by in cls.base_filters.items()}
        )

    @classmethod
    def list(
        cls, request: Request, rows: QuerySet, serializer: type[serializers.Serializer], **options: Any
    ) -> Response:
        """`options` are those of `page`."""
        query, matching = cls.query().of(request), rows
        for name, by in cls(queryset=rows).filters.items():
            if name in query:
                matching = by.filter(matching, query[name])
        return page(matching, query, serializer, **{"cursors": rows, **options})
