"""The pages of remembered facts, and the card that lists them on a person's or a chat's page."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.widgets import UnfoldAdminSelectWidget, UnfoldAdminTextareaWidget

from sessions_app.admin.common.actions import RowAction, next_url
from sessions_app.admin.common.display import list_url, page_url, said_column
from sessions_app.admin.common.scope import may
from sessions_app.admin.records import TranscriptAdmin
from sessions_app.conversations.memory import facts
from sessions_app.conversations.people import by_staff
from sessions_app.models import Agent, Memory, MemoryVersion
from sessions_app.models.memory import FACT_CHARS
from sessions_app.tenants.staff import Right

READ_AND_OPERATE = (Right.OPERATE, Right.READ_TRANSCRIPTS)


class FactForm(forms.Form):
    # No max_length, at which a browser would cut a pasted text without a word.
    text = forms.CharField(
        label=gettext_lazy("Fact"), widget=UnfoldAdminTextareaWidget({"rows": 3, "autofocus": True})
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["text"].help_text = _(
            "Up to %(count)d characters. The bot has it from the next session on, and /memory shows it."
        ) % {"count": FACT_CHARS}


class PersonalFactForm(FactForm):
    def __init__(self, *args: Any, tenant_id: str, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["agent"] = forms.ModelChoiceField(
            Agent.objects.filter(tenant=tenant_id).order_by("slug"),
            label=_("Agent"),
            required=False,
            empty_label=_("Every agent"),
            widget=UnfoldAdminSelectWidget,
        )


def facts_card(row: Any, known: QuerySet[Memory]) -> dict[str, Any]:
    """For the template `facts.html`. The row's admin has the action `remember`."""
    if not may(Right.READ_TRANSCRIPTS, row=row):
        return {}
    return {
        "facts": list(known.select_related("agent", "chat__agent").order_by("created_at", "pk")),
        "remember_url": page_url(row, "do", "remember"),
    }


def _quoted(fact: Memory) -> str:
    return f"“{fact.text}”"


@admin.register(Memory)
class MemoryAdmin(TranscriptAdmin):
    list_display = (said_column("text"), "contact", "chat", "updated_at")
    list_select_related = ("contact", "chat")
    search_fields = ("text", "=id")
    readonly_fields = ("is_private", "updated_at")

    def related_lists(self, row: Memory) -> dict[str, str]:
        return {_("Its wordings"): list_url(MemoryVersion, memory__id__exact=row.pk)}

    @RowAction(
        gettext_lazy("Edit"),
        "edit",
        READ_AND_OPERATE,
        form=FactForm,
        form_options=lambda fact: {"initial": {"text": fact.text}},
        subject=_quoted,
        submit_label=gettext_lazy("Save"),
    )
    def change(self, request: HttpRequest, fact: Memory, text: str) -> str:
        by_staff.reword(fact, text)
        return _("Changed. An open session keeps the old words until it is reset.")

    @RowAction(
        gettext_lazy("Forget"),
        "delete",
        READ_AND_OPERATE,
        confirm=gettext_lazy(
            "The bot loses this fact at once, with the exchange in which it was told. That exchange stays in "
            "the transcript. The chat is not told."
        ),
        subject=_quoted,
        is_dangerous=True,
    )
    def forget(self, request: HttpRequest, fact: Memory) -> HttpResponse:
        facts.forget([fact])
        messages.success(request, _("The fact is forgotten."))
        return HttpResponseRedirect(next_url(request) or list_url(Memory))


@admin.register(MemoryVersion)
class MemoryVersionAdmin(TranscriptAdmin):
    list_display = ("created_at", "memory", said_column("text"), "turn")
    list_select_related = ("memory", "turn")
    link_filters = ("memory",)
