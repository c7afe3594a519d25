"""Looking up the rows that a request names. Another tenant's rows give 404, since the managers are scoped."""

from collections.abc import Mapping
from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers

from sessions_app.api.common.problems import not_found
from sessions_app.conversations.serializers import SESSION_RELATIONS
from sessions_app.core.errors import Problem, WrongState
from sessions_app.core.statements import Query
from sessions_app.models import Session
from sessions_app.models.base import Row, comes_back, without_erased

_SESSION = Query(
    lambda pk: without_erased(Session.objects.select_related("tenant", *SESSION_RELATIONS)).filter(pk=pk)
)


def get_or_404(rows: QuerySet[Row], row_id: str) -> Row:
    row = without_erased(rows).filter(pk=row_id).first()
    if row is None:
        raise _missing(rows.model, row_id)
    return row


def get_by_slug(rows: QuerySet[Row], id_or_slug: str) -> Row:
    return rows.filter(slug=id_or_slug).first() or get_or_404(rows, id_or_slug)


def require_free(rivals: QuerySet) -> None:
    """Raises if any of these rows exists, so that a create never updates one."""
    if rival := rivals.first():
        raise WrongState("already_exists", f"The {rival._meta.verbose_name} {rival} exists already.")


def with_fixed(body: Mapping[str, Any], **fixed: str) -> dict[str, Any]:
    """For a PATCH, whose body may repeat the row's identifying fields but not change them."""
    if moved := [name for name, value in fixed.items() if body.get(name) not in (None, value)]:
        raise serializers.ValidationError(dict.fromkeys(moved, "This cannot be changed."))
    return {**body, **fixed}


def get_session(session_id: str) -> Session:
    if (session := _SESSION.first(session_id)) is None:
        raise _missing(Session, session_id)
    return session


def _missing(model: type[Row], row_id: str) -> Problem:
    if comes_back(model, row_id):
        detail = "Someone is being erased from its chat. Try again soon."
        return Problem(409, "erasure_under_way", detail, retry_after=5)
    return not_found(str(model._meta.verbose_name))


def get_spawner(body: Mapping[str, Any]) -> Session | None:
    if "spawned_by" not in body:
        return None
    if spawner := without_erased(Session.objects.all()).filter(pk=body["spawned_by"]).first():
        return spawner
    raise serializers.ValidationError({"spawned_by": "No such session."})
