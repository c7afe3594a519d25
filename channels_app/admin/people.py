"""What the pages of a contact and of a channel user share: the person's facts and linked accounts."""

from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import Prefetch, Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.widgets import UnfoldAdminTextInputWidget

from channels_app.models import ChannelUser
from sessions_app.admin.common.actions import RowAction
from sessions_app.admin.common.display import page_url
from sessions_app.admin.common.scope import actor_of, may
from sessions_app.admin.common.searching import cleaned, has_words, ids_of
from sessions_app.admin.contacts import PersonAdmin, contact_of, is_person
from sessions_app.admin.memories import READ_AND_OPERATE, PersonalFactForm, facts_card
from sessions_app.conversations.memory import facts
from sessions_app.conversations.memory.scope import same_person
from sessions_app.conversations.people import links
from sessions_app.conversations.people.persons import person_ids
from sessions_app.models import Agent, Contact
from sessions_app.models.base import without_erased
from sessions_app.tenants.audit import audit

_FOUND = 20


class LinkForm(forms.Form):
    other = forms.CharField(label=gettext_lazy("The other contact's id"), widget=UnfoldAdminTextInputWidget)


def _with_users(contacts: QuerySet[Contact]) -> list[Contact]:
    users = ChannelUser.objects.select_related("channel").order_by("pk")
    return list(contacts.prefetch_related(Prefetch("channel_users", users)))


def _accounts(contact: Contact) -> list[Contact]:
    return _with_users(same_person(contact.pk).order_by("created_at", "pk"))


def _with_account(row: Any) -> str:
    """Linked contacts often have the same name."""
    users = contact_of(row).channel_users.select_related("channel")
    return " ".join([str(row), *(f"({one.channel.slug}, {one.external_id})" for one in users)])


def _others(row: Any) -> QuerySet[Contact]:
    """Staff may be in several tenants, and a link must stay within one."""
    return without_erased(Contact.objects.filter(tenant=row.tenant_id, placeholder_for=None))


def _matching(row: Any, typed: str) -> list[Contact]:
    users = ChannelUser.objects.filter(
        has_words("name", typed) | Q(external_id=typed) | Q(pk=typed), tenant=row.tenant_id
    )
    named = _others(row).filter(has_words("name", typed) | Q(pk=typed) | Q(pk__in=ids_of(users, "contact")))
    return _with_users(named.exclude(pk__in=same_person(contact_of(row).pk)).order_by("-pk")[: _FOUND + 1])


class LinkedPersonAdmin(PersonAdmin):
    def panel_context(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        if not is_person(row):
            return {}
        contact = contact_of(row)
        link_url = page_url(row, "link") if may(*READ_AND_OPERATE, row=row) else ""
        card = facts_card(row, facts.facts_about(contact))
        return {"accounts": _accounts(contact), "link_url": link_url, **card}

    def get_urls(self) -> list[URLPattern]:
        return [self.row_url("linking", self.link_view, "link"), *super().get_urls()]

    def link_view(self, request: HttpRequest, row: Any) -> HttpResponse:
        """Finds the other person, and then asks."""
        if not may(*READ_AND_OPERATE, row=row):
            raise PermissionDenied
        context = self.admin_site.each_context(request)
        context |= {"title": _("Link another account"), "opts": self.opts, "original": row, "row": row}
        if chosen := request.GET.get("with"):
            if (other := _others(row).filter(pk=chosen).first()) is None:
                raise Http404
            context |= {"other": other, "sides": [_accounts(contact_of(row)), _accounts(other)]}
            context["action_url"] = page_url(row, "do", "link")
            return TemplateResponse(request, "admin/people/link_confirm.html", context)
        try:
            found = _matching(row, typed) if (typed := cleaned(request.GET.get("q", ""))) else []
            context |= {"found": found[:_FOUND], "has_more": len(found) > _FOUND}
        except ValidationError as error:
            context["problem"] = " ".join(error.messages)
        return TemplateResponse(
            request, "admin/people/link_find.html", context | {"named": _with_account(row)}
        )

    @RowAction(gettext_lazy("Link"), "link", READ_AND_OPERATE, is_person, form=LinkForm, has_button=False)
    def link(self, request: HttpRequest, row: Any, other: str) -> str:
        if (joining := _others(row).filter(pk=other).first()) is None:
            raise ValidationError(_("No contact has that id."))
        if not links.link(contact := contact_of(row), joining):
            return _("These accounts are linked already.")
        audit(actor_of(request), "link", joining, contact.person_id)  # so that each one's history has it
        return _("Linked. Their direct chats now share facts and earlier conversations.")

    @RowAction(
        gettext_lazy("Unlink"),
        "link_off",
        confirm=gettext_lazy(
            "This account becomes a person of its own, with the chats and facts that were made under it. It "
            "loses the others' facts and conversations, and they lose its. The chats are not told."
        ),
        subject=_with_account,
        has_button=False,
    )
    def unlink(self, request: HttpRequest, row: Any) -> str:
        if not links.unlink(contact_of(row)):
            raise ValidationError(_("This account is linked with no other."))
        return _("Unlinked.")

    @RowAction(
        gettext_lazy("Add a fact"),
        "add",
        READ_AND_OPERATE,
        is_person,
        form=PersonalFactForm,
        form_options=lambda row: {"tenant_id": row.tenant_id},
        has_button=False,
    )
    def remember(self, request: HttpRequest, row: Any, text: str, agent: Agent | None) -> str:
        facts.give(contact_of(row), text, agent)
        return _("Added. The bot has it from the next session on.")


@admin.register(Contact)
class ContactAdmin(LinkedPersonAdmin):
    list_display = ("__str__", "created_at")
    search_fields = ("name", "=id")
    panel_template = "admin/people/person.html"

    def get_search_results(self, request: HttpRequest, queryset: QuerySet, search_term: str) -> Any:
        """The list has each person once."""
        found, has_repeats = super().get_search_results(request, queryset, search_term)
        if not search_term:
            return found.filter(merged_into=None), has_repeats
        return queryset.filter(pk__in=person_ids(found)), has_repeats
