"""Why this user may not do something, and who can change that."""

from collections.abc import Sequence
from typing import Any

from django import template
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from sessions_app.admin.common.base import StaffAdmin
from sessions_app.admin.common.scope import may
from sessions_app.tenants.staff import Right

register = template.Library()

_SUPERUSERS_ONLY = gettext_lazy("Only a superuser can do this. Ask whoever runs this installation.")
_NEEDS = {
    Right.VIEW: gettext_lazy("You are on no tenant's staff. Ask a superuser to add you."),
    Right.OPERATE: gettext_lazy("It needs the role operator or owner, which an owner can give under Staff."),
    Right.MANAGE: gettext_lazy("It needs the role owner, which an owner can give under Staff."),
    Right.READ_TRANSCRIPTS: gettext_lazy(
        "It needs the permission Reads transcripts, which an owner can give under Staff, also to themselves."
    ),
    Right.RUN_INSTALL: _SUPERUSERS_ONLY,
}


def _lacking(rights: Sequence[Right], row: Any = None) -> str:
    if may(*rights, row=row):
        return ""
    missing = [right for right in rights if not may(right, row=row)]
    return " ".join(str(_NEEDS[right]) for right in missing or rights)  # or each is held in another tenant


@register.simple_tag(takes_context=True)
def why_no_add(context: template.Context, page: Any) -> str:
    """Empty where the user may add, and for records, which nobody adds."""
    if page.has_add_permission(context["request"]) or getattr(page, "change_rights", ()) is None:
        return ""
    return why_refused(context["request"], page, "add", {})


def why_refused(request: HttpRequest, page: Any, view: str, arguments: dict[str, str]) -> str:
    """`page` is the model's admin, if the URL has one, and `view` the rest of the URL's name."""
    if page is None:
        return _lacking([Right.VIEW]) or _lacking([Right.OPERATE]) or _in_that_tenant()
    if not isinstance(page, StaffAdmin):
        return str(_SUPERUSERS_ONLY)
    row = page.get_object(request, arguments["object_id"]) if "object_id" in arguments else None
    if why := _lacking(page.view_rights, row):
        return why
    if view == "do":
        return _lacking(page.row_actions[arguments["name"]].rights, row) or _in_that_tenant()
    if view not in ("add", "change", "delete"):
        return _lacking([Right.READ_TRANSCRIPTS], row) or _in_that_tenant()
    if page.change_rights is None:
        return _("These are records of what happened. Nobody can add, change or delete them here.")
    if view == "add" and type(page).has_add_permission is not StaffAdmin.has_add_permission:
        return str(_SUPERUSERS_ONLY)
    return _lacking(page.change_rights, row) or _(
        "No role allows this. Either it is a superuser's to do, or the row is kept as it is. "
        "Its page has buttons for what you can do."
    )


def _in_that_tenant() -> str:
    return _("Your role in that tenant does not allow it. An owner can change your rights under Staff.")
