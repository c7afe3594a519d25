from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.widgets import UnfoldAdminIntegerFieldWidget

from sessions_app.admin.common.actions import RowAction
from sessions_app.admin.common.base import TenantOwnedAdmin
from sessions_app.admin.common.display import badge, page_url
from sessions_app.admin.common.forms import TenantOwnedForm
from sessions_app.admin.common.once import as_outcome
from sessions_app.admin.common.sentences import worded
from sessions_app.admin.common.vocabulary import lazy_word
from sessions_app.core.errors import Suspended
from sessions_app.models import Invitation
from sessions_app.tenants import invitations
from sessions_app.tenants.staff import Right


class InvitationForm(TenantOwnedForm):
    days = forms.IntegerField(
        label=gettext_lazy("Days until it expires"),
        initial=invitations.USUAL_DAYS,
        min_value=1,
        max_value=invitations.MOST_DAYS,
        widget=UnfoldAdminIntegerFieldWidget,
    )

    def clean(self) -> dict[str, Any]:
        values = super().clean()
        if (tenant := values.get("tenant")) and tenant.suspended_at:
            self.add_error("tenant", worded(Suspended.DETAIL))
        return values


@admin.register(Invitation)
class InvitationAdmin(TenantOwnedAdmin):
    form = InvitationForm
    list_display = ("__str__", "role", "reads_transcripts", "status", "expires_at", "accepted_by")
    readonly_fields = ("status", "inviter", "created_at", "expires_at", "accepted_by")

    @admin.display(description=lazy_word("state"))
    def status(self, invitation: Invitation) -> str:
        return badge(str(invitation.state))

    @admin.display(description=lazy_word("made by"))
    def inviter(self, invitation: Invitation) -> str:
        if key := invitation.made_with:
            return _("API key %(name)s") % {"name": key}
        return str(invitation.made_by or "-")

    def get_fields(self, request: HttpRequest, obj: Model | None = None) -> Any:
        return ("tenant", "note", "role", "reads_transcripts", *(self.readonly_fields if obj else ("days",)))

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False  # the audit log names them

    def audited_as(self, row: Invitation) -> str:
        return invitations.rights_in(row)

    @RowAction(
        gettext_lazy("Revoke"),
        "block",
        (Right.MANAGE,),
        lambda invitation: invitation.state == Invitation.State.OPEN,
        confirm=gettext_lazy("Its link stops working. It cannot be undone."),
        in_bulk=True,
        is_dangerous=True,
    )
    def revoke(self, request: HttpRequest, invitation: Invitation) -> str:
        invitations.revoke(invitation)
        return _("Revoked.")

    def save_model(self, request: HttpRequest, obj: Invitation, form: Any, change: bool) -> None:
        obj.made_by_id = request.user.pk
        request.link = invitations.issue(obj, form.cleaned_data["days"], request)  # type: ignore[attr-defined]

    def response_add(
        self, request: HttpRequest, obj: Invitation, post_url_continue: Any = None
    ) -> HttpResponse:
        shown = {"title": _("Invitation"), "invitation": obj, "link": request.link}  # type: ignore[attr-defined]
        page = TemplateResponse(
            request, "sign_in/invited.html", self.admin_site.each_context(request) | shown
        )
        return as_outcome(page, page_url(obj))
