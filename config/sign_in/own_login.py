"""The login page's variants, the overview of one's ways in, one-time links, and logging out halfway."""

from django.conf import settings
from django.contrib import admin, auth
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.cache import add_never_cache_headers
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from config.sign_in.identities import linked_name
from config.sign_in.joining import HELD, held_invitation
from config.sign_in.pages import (
    go,
    go_on,
    has_password,
    log_in_without_password,
    refuse,
    show,
    token_in,
    user_of,
)
from sessions_app.admin.common.actions import next_url
from sessions_app.admin.common.scope import still_due
from sessions_app.models import SecondFactor
from sessions_app.tenants.logins import audit_own, redeem_link
from sessions_app.tenants.second_factor import Due, is_required_of, recovery_codes_left


def instead_of_password_form(request: HttpRequest) -> HttpResponse | None:
    """What /admin/login/ shows to someone who is halfway in, or where passwords are off."""
    if request.method != "POST" and (due := still_due(request)):
        if due is Due.CODE:
            return go("give_code", next_url(request))
        is_on_the_way = next_url(request).startswith(reverse("admin:enrol"))
        return go_on(next_url(request)) if is_on_the_way else go("enrol", next_url(request))
    if settings.THROUGHLINE_PASSWORDS or admin.site.has_permission(request):
        return None
    page = show(request, "provider_only", _("Log in"))
    add_never_cache_headers(page)
    return page


def security(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    return show(
        request,
        "security",
        _("Sign-in and security"),
        has_factor=SecondFactor.objects.filter(user=user).exists(),
        left=recovery_codes_left(user),
        is_required=is_required_of(user),
        has_password=has_password(user),
        linked_name=linked_name(user),
    )


def one_time_link(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return show(request, "link", _("Log in"))
    if (user := redeem_link(token_in(request))) is None:
        why = _("This link has expired or was used, or it is incomplete. Ask for a new one.")
        return refuse(request, 410, _("Not logged in"), why)
    log_in_without_password(request, user)
    audit_own("sign_in", user, "with a one-time link")
    return go("security")


@require_POST
def leave(request: HttpRequest) -> HttpResponse:
    """Unlike the admin's Log out, it comes back to where the person was going."""
    invitation = held_invitation(request)
    auth.logout(request)
    if invitation:
        request.session[HELD] = invitation
    return go("login", next_url(request))
