"""Rows that a request names. Another tenant's are missing, since the managers are scoped."""

from django.db.models import QuerySet

from sessions_app.api.problems import not_found
from sessions_app.api.serializers import SESSION_RELATIONS
from sessions_app.models import Session
from sessions_app.models.base import Row


def get_or_404(rows: QuerySet[Row], row_id: str) -> Row:
    row = rows.filter(pk=row_id).first()
    if row is None:
        raise not_found(str(rows.model._meta.verbose_name))
    return row


def get_session(session_id: str) -> Session:
    return get_or_404(Session.objects.select_related(*SESSION_RELATIONS), session_id)
