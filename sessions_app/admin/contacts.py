from typing import Any

from django.contrib import admin, messages
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from sessions_app.admin.common.actions import RowAction
from sessions_app.admin.common.base import RecordAdmin
from sessions_app.admin.common.display import list_url
from sessions_app.erasure.contacts import erase_contact
from sessions_app.erasure.export import export_file
from sessions_app.erasure.footprint import footprint_of
from sessions_app.models import Contact, Erasure, Session
from sessions_app.tenants.staff import Right


def contact_of(row: Any) -> Contact:
    return row if isinstance(row, Contact) else row.contact


def is_person(row: Any) -> bool:
    return contact_of(row).placeholder_for_id is None


def _extent(row: Any) -> dict[Any, int]:
    found = footprint_of(contact_of(row))
    return {
        _("Accounts to erase"): len(found.person.contact_ids),
        _("Chats to delete"): len(found.own_chats),
        _("Sessions to delete"): Session.objects.filter(pk__in=found.own_sessions).count(),
        _("Messages that they wrote"): found.messages.count(),
        _("Jobs to delete"): len(found.job_ids),
        _("Groups to take them out of"): len(found.shared_chats),
    }


class PersonAdmin(RecordAdmin):
    """For a contact, or a row that has one."""

    def related_lists(self, row: Any) -> dict[str, str]:
        return {_("Their sessions"): list_url(Session, person=contact_of(row).pk)}

    @RowAction(
        gettext_lazy("Export their data"), "download", (Right.OPERATE, Right.READ_TRANSCRIPTS), is_person
    )
    def export(self, request: HttpRequest, row: Any) -> FileResponse:
        return export_file(contact_of(row))

    @RowAction(
        gettext_lazy("Erase"),
        "delete_forever",
        (Right.MANAGE,),
        is_person,
        confirm=gettext_lazy(
            "This deletes the person's chats, sessions, facts, files and jobs, and takes their messages and "
            "the answers to them out of group conversations. Their linked accounts go too, and a Telegram "
            "user is erased from all of this tenant's Telegram bots. Any other account is a separate "
            "contact, which you erase separately. It cannot be undone."
        ),
        affects=_extent,
        is_dangerous=True,
    )
    def erase(self, request: HttpRequest, row: Any) -> HttpResponse:
        erased = erase_contact(contact_of(row))
        counts = {"chats": erased.deleted_chats, "sessions": erased.deleted_sessions}
        if erased.finished_at:
            messages.success(request, _("Erased. Chats deleted: %(chats)d; sessions: %(sessions)d.") % counts)
            return HttpResponseRedirect(list_url(self.model))
        begun = _("Hidden, and being deleted in the background. Chats: %(chats)d; sessions: %(sessions)d.")
        messages.success(request, begun % counts)
        return HttpResponseRedirect(list_url(Erasure))


@admin.register(Erasure)
class ErasureAdmin(RecordAdmin):
    list_display = ("created_at", "contact_id", "deleted_chats", "deleted_sessions", "step", "finished_at")
