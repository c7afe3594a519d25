"""Small pieces of pages. Each escapes what it is given."""

from decimal import Decimal
from typing import Any
from urllib.parse import urlencode

from django.contrib import admin
from django.contrib.admin.utils import quote
from django.db.models import Model
from django.urls import reverse
from django.utils.html import format_html
from django.utils.text import Truncator, capfirst
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from sessions_app.admin.common.scope import may
from sessions_app.admin.common.sentences import worded
from sessions_app.admin.common.vocabulary import lazy_word, word
from sessions_app.models import Feedback
from sessions_app.rules.prices import as_money
from sessions_app.tenants.staff import Right

_TONES = {
    "good": "completed sent approved active succeeded healthy open armed nudged connected received ready "
    "accepted",
    "busy": "running queued pending waiting",
    "warn": "held paused interrupted while_paused missed skipped cancelled ignored duplicate refused unknown",
    "bad": "failed blocked unhealthy not_sent answer_failed not_stored unverified check_failed set_up_failed "
    "unpriced denied",
}
_TONE_OF = {state: tone for tone, states in _TONES.items() for state in states.split()}
STATES = (*_TONE_OF, "archived", "expired", "revoked", "being deleted", "suspended")  # for the catalogue


def page_url(row: Model, page: str = "change", *more: str) -> str:
    return reverse(f"admin:{row._meta.app_label}_{row._meta.model_name}_{page}", args=[quote(row.pk), *more])


def list_url(model: type[Model], /, page: str = "changelist", **query: Any) -> str:
    url = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{page}")
    return f"{url}?{urlencode(query)}" if query else url


def link(url: str, text: object) -> str:
    return format_html('<a class="tl-link" href="{}">{}</a>', url, text)


def badge(state: str) -> str:
    tone = _TONE_OF.get(state, "plain")
    return (
        format_html('<span class="tl-badge tl-{}">{}</span>', tone, word(state.replace("_", " ")))
        if state
        else ""
    )


def thumb(feedback: Feedback) -> str:
    tone, icon = ("good", "thumb_up") if feedback.rating == Feedback.Rating.UP else ("bad", "thumb_down")
    return format_html(
        '<span class="tl-badge tl-thumb tl-{}"><span class="material-symbols-outlined" aria-hidden="true">{}'
        "</span>{}</span>",
        tone,
        icon,
        feedback.get_rating_display(),
    )


def badge_column(name: str) -> Any:
    return admin.display(description=_title(name), ordering=name)(lambda row: badge(getattr(row, name)))


def said(row: Model, text: str, chars: int | None = None) -> str:
    """Text from a chat, hidden from staff who may not read transcripts. Every list and panel must use
    this."""
    if text and not may(Right.READ_TRANSCRIPTS, row=row):
        return format_html(
            '<span class="tl-subtle" title="{}">{}</span>', _("You may not read transcripts."), word("hidden")
        )
    return Truncator(text[: chars + 1]).chars(chars) if chars else text


def error_of(row: Any) -> str:
    """A turn's or a delivery's. What the server said may quote a user, so not all staff see it."""
    return worded(row.error if may(Right.READ_TRANSCRIPTS, row=row) else row.cause)


def said_column(name: str, title: str = "") -> Any:
    return admin.display(description=_title(title or name))(lambda row: said(row, getattr(row, name), 80))


def worded_column(name: str) -> Any:
    """For a field that holds a service's own sentence."""
    return admin.display(description=_title(name), ordering=name)(lambda row: worded(getattr(row, name)))


def _title(name: str) -> Any:
    return capfirst(lazy_word(name.replace("_", " ")))


def money(nanos: int, unpriced_tokens: int = 0) -> str:
    """In the tenant's currency."""
    if unpriced_tokens and not nanos:
        return word("unknown")
    amount = Decimal(as_money(nanos) or 0)
    shown = f"{amount:,.{4 if 0 < abs(amount) < 1 else 2}f}"
    return _("%(amount)s and more, unpriced") % {"amount": shown} if unpriced_tokens else shown


@admin.display(description=gettext_lazy("Cost"), ordering="cost_nanos")
def cost_column(row: Any) -> str:
    return money(row.cost_nanos, row.unpriced_tokens)
