from typing import Any

from django.contrib import admin, messages
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseRedirect

from sessions_app.admin.actions import RowAction
from sessions_app.admin.base import RecordAdmin
from sessions_app.admin.display import list_url
from sessions_app.erasure.contacts import erase_contact
from sessions_app.erasure.export import export_file
from sessions_app.models import Contact, Session
from sessions_app.tenants.staff import Right


def _contact_of(row: Any) -> Contact:
    return row if isinstance(row, Contact) else row.contact


def _is_person(row: Any) -> bool:
    return _contact_of(row).placeholder_for_id is None


class PersonAdmin(RecordAdmin):
    """For a contact, or a row that has one."""

    def related_lists(self, row: Any) -> dict[str, str]:
        return {"Their sessions": list_url(Session, person=_contact_of(row).pk)}

    @RowAction("Export their data", "download", (Right.OPERATE, Right.READ_TRANSCRIPTS), _is_person)
    def export(self, request: HttpRequest, row: Any) -> FileResponse:
        return export_file(_contact_of(row))

    @RowAction(
        "Erase",
        "delete_forever",
        (Right.MANAGE,),
        _is_person,
        confirm="This deletes the person's chats, sessions, files and jobs on every channel, and takes their "
        "messages out of group conversations. It cannot be undone.",
        is_dangerous=True,
    )
    def erase(self, request: HttpRequest, row: Any) -> HttpResponse:
        erased = erase_contact(_contact_of(row))
        messages.success(
            request, f"Erased. Chats deleted: {erased.deleted_chats}; sessions: {erased.deleted_sessions}."
        )
        return HttpResponseRedirect(list_url(self.model))


@admin.register(Contact)
class ContactAdmin(PersonAdmin):
    list_display = ("__str__", "created_at")
    search_fields = ("name", "=id")
