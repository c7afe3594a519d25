"""Deleting rows: what goes with them is counted first, and some must stay."""

from collections.abc import Iterable
from typing import Any

from django.contrib.auth.models import User
from django.db import connection, transaction
from django.db.models import CASCADE, QuerySet
from django.db.models.deletion import get_candidate_relations_to_delete
from django.http import HttpRequest
from django.utils.translation import gettext as _
from unfold.admin import ModelAdmin

from sessions_app.core.database import one_at_a_time
from sessions_app.models import Membership
from sessions_app.tenants.staff import STAFF_LINE

_MOST_COUNTED = 100_000


class DeletingAdmin(ModelAdmin):
    def why_undeletable(self, row: Any) -> str:
        """Why the row cannot be deleted, or "" if it can."""
        return ""

    def why_not_together(self, rows: list[Any]) -> str:
        """Why deleting all of these would lock someone out, or ""."""
        return ""

    def get_deleted_objects(self, objs: Iterable[Any], request: HttpRequest) -> Any:
        """Counts the related rows that are deleted too, since there can be too many to list."""
        if self.model in (User, Membership) and request.method == "POST" and connection.in_atomic_block:
            one_at_a_time(STAFF_LINE)
        rows = list(objs)
        refused = {self.opts.verbose_name for row in rows if not self.has_delete_permission(request, row)}
        kept = [f"{row}: {why}" for row in rows if (why := self.why_undeletable(row))]
        kept += filter(None, [self.why_not_together(rows)])
        counts = {self.opts.verbose_name_plural: len(rows)}
        if not request.POST.get("post"):  # it is yet to be confirmed
            counts |= self._belongings(rows)
        listed = [_("%(row)s, with everything that belongs to it") % {"row": row} for row in rows]
        return listed, counts, refused, kept

    def _belongings(self, rows: list[Any]) -> dict[Any, Any]:
        counts = {}
        for relation in get_candidate_relations_to_delete(self.opts):
            model: Any = relation.related_model
            if relation.on_delete is CASCADE and self.admin_site.is_registered(model):  # type: ignore[attr-defined]
                theirs = model.objects.filter(**{f"{relation.field.name}__in": rows})  # type: ignore[attr-defined]
                if count := theirs[: _MOST_COUNTED + 1].count():
                    shown = f"{min(count, _MOST_COUNTED):,}{'+' * (count > _MOST_COUNTED)}"
                    counts[model._meta.verbose_name_plural] = shown
        return counts

    def response_action(self, request: HttpRequest, queryset: QuerySet) -> Any:
        if not request.POST.get("post"):
            return super().response_action(request, queryset)
        with transaction.atomic():  # Django has one only for deleting a single row
            return super().response_action(request, queryset)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet) -> None:
        for row in queryset:
            self.delete_model(request, row)
