"""Looking up the rows that a request names. Another tenant's rows give 404, since the managers are scoped."""

from collections.abc import Mapping
from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers

from sessions_app.api.problems import not_found
from sessions_app.conversations.serializers import SESSION_RELATIONS
from sessions_app.core.errors import WrongState
from sessions_app.core.statements import Query
from sessions_app.models import Session
from sessions_app.models.base import Row

_SESSION = Query(lambda pk: Session.objects.select_related("tenant", *SESSION_RELATIONS).filter(pk=pk))


def get_or_404(rows: QuerySet[Row], row_id: str) -> Row:
    row = rows.filter(pk=row_id).first()
    if row is None:
        raise not_found(str(rows.model._meta.verbose_name))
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
        raise not_found("session")
    return session


def get_spawner(body: Mapping[str, Any]) -> Session | None:
    if "spawned_by" not in body:
        return None
    if spawner := Session.objects.filter(pk=body["spawned_by"]).first():
        return spawner
    raise serializers.ValidationError({"spawned_by": "No such session."})
