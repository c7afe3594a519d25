"""Health in the admin's lists and messages."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from sessions_app.admin.common.actions import Caution
from sessions_app.admin.common.sentences import worded
from sessions_app.models.health import ITSELF, Watched
from sessions_app.rules.health import Check, Health, State

_TONES = {State.WORKING: "good", State.FAILING: "bad", State.UNTESTED: "warn", State.DISABLED: "plain"}


def health_badge(health: Health, text: str = "") -> str:
    return format_html(
        '<span class="tl-badge tl-{}" title="{}">{}</span>',
        _TONES[health.state],
        health.reason,
        text or health.state.label,
    )


@admin.display(description=gettext_lazy("Health"))
def health_column(row: Watched) -> str:
    subjects = row.subjects()
    badges = [health_badge(subjects.pop(ITSELF))]
    if failing := [one for one in subjects.values() if one.is_failing]:
        badges.append(health_badge(failing[0], _("MCP server failing")))
    return format_html_join(" ", "{}", zip(badges))


class HealthFilter(admin.SimpleListFilter):
    title = gettext_lazy("health")
    parameter_name = "health"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return State.choices

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        if not self.value():
            return queryset
        rows = queryset.select_related("tenant", *queryset.model.health_needs)
        return queryset.filter(pk__in=[row.pk for row in rows if row.health.state == self.value()])


def outcome_of(check: Check, row: Watched) -> str:
    """The message of a check's button. It is green only if everything works."""
    health = next((one for one in row.subjects().values() if one.is_failing), row.health)
    if not check.ok:
        detail = worded(health.detail or ("" if health.is_failing else check.detail))
        return Caution(" ".join(filter(None, [_("The check failed."), health.reason, health.advice, detail])))
    if health.is_working:
        return f"{_('It works.')} {worded(check.detail)}"
    return Caution(f"{worded(check.detail)} {health.reason} {health.advice}")
