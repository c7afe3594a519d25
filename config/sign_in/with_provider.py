"""Going to the provider and coming back: to log in, to link a login, or to accept an invitation."""

import logging
import re
from collections.abc import Callable
from functools import wraps
from itertools import count
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_GET, require_POST

from config.sign_in import identities
from config.sign_in.joining import NAME_CHARS, held_invitation, joined, unusable
from config.sign_in.pages import (
    ask_to_log_in_again,
    asking_first,
    freshly_logged_in,
    go,
    go_on,
    has_password,
    log_in_without_password,
    refuse,
    user_of,
)
from sessions_app.admin.common.actions import next_url
from sessions_app.admin.common.scope import View, actor_of
from sessions_app.models import Tenant
from sessions_app.tenants import invitations
from sessions_app.tenants.logins import is_fresh

if TYPE_CHECKING:
    from config.sign_in.oidc import Person

logger = logging.getLogger(__name__)


def _with_oidc(view: Callable[[HttpRequest, Any], HttpResponse]) -> View:
    """Gives the view the module `oidc`, which an install without a provider never loads."""

    @wraps(view)
    def run(request: HttpRequest) -> HttpResponse:
        if not settings.THROUGHLINE_OIDC_ISSUER:
            raise Http404
        from config.sign_in import oidc

        try:
            return view(request, oidc)
        except oidc.Denied:
            why = _("You cancelled, or %(provider)s does not let you use this site.")
            return refuse(request, 403, _("Not logged in"), _named(why))
        except oidc.NotBegunHere:
            why = _("This attempt is over ten minutes old, was used, or began at another address. Try again.")
            return refuse(request, 400, _("Not logged in"), why)
        except oidc.ProviderProblem as problem:
            logger.warning("Signing in through the provider failed: %s", problem)
            if isinstance(problem, oidc.Unreachable):
                why = _("%(provider)s cannot be reached. Try again in a moment.")
            else:
                why = _("%(provider)s gave an answer that cannot be used.")
            advice = _("If this goes on, tell whoever runs this installation. Its log has the cause.")
            return refuse(request, 502, _("Not logged in"), f"{_named(why)} {advice}")

    return run


@require_POST
@_with_oidc
def begin(request: HttpRequest, oidc: Any) -> HttpResponse:
    purpose: dict[str, Any] = {"next": next_url(request)}
    if "join" in request.POST:
        purpose["invitation"] = held_invitation(request)
    elif "link" in request.POST:
        if not admin.site.has_permission(request):
            return go("security")
        if not is_fresh(request.session):
            return ask_to_log_in_again(request, reverse("admin:security"))
        purpose["link"] = request.user.pk
    response: HttpResponse = oidc.send_to_provider(request, purpose)
    return response


@require_GET
@_with_oidc
def callback(request: HttpRequest, oidc: Any) -> HttpResponse:
    person: Person = oidc.person_returning(request)
    if "link" in person.purpose:
        return _link(request, person)
    user, is_invited = identities.login_of(person.subject), "invitation" in person.purpose
    if user is None and is_invited:
        return _join(request, person)
    if user is None:
        why = _(
            "%(provider)s knows you, but no login here is linked to that account. Ask an owner for an "
            "invitation. If you have a login, log in to it and link the account under Sign-in and security."
        )
        return refuse(request, 403, _("You have no login here"), _named(why))
    if not (user.is_active and user.is_staff):
        why = _("Your login is deactivated. Ask whoever runs this installation.")
        return refuse(request, 403, _("Not logged in"), why)
    log_in_without_password(request, user)
    return go("invitation") if is_invited else go_on(person.purpose["next"])


@freshly_logged_in
@asking_first(gettext_lazy("Unlink"), gettext_lazy("You will log in with your password alone."))
def unlink(request: HttpRequest) -> HttpResponse:
    if has_password(user_of(request)):
        identities.unlink(user_of(request), actor_of(request))
        messages.success(request, _("The account is no longer linked."))
    else:
        messages.error(request, _("This is your only way to log in, so it stays."))
    return go("security")


def _link(request: HttpRequest, person: "Person") -> HttpResponse:
    if admin.site.has_permission(request) and request.user.pk == person.purpose["link"]:
        try:
            identities.link(user_of(request), person.subject, person.name)
        except ValidationError as error:
            messages.error(request, error.messages[0])
        else:
            messages.success(request, _named(_("You can now log in with %(provider)s.")))
    return go("security")


def _join(request: HttpRequest, person: "Person") -> HttpResponse:
    digest = person.purpose["invitation"]
    try:
        with transaction.atomic():
            user = User(username=_free_name(invitations.require_open(digest).tenant, person.name))
            user.set_unusable_password()
            membership = invitations.accept(digest, user)
            identities.link(user, person.subject, person.name)
    except ValidationError as error:
        return unusable(request, error)
    log_in_without_password(request, user)
    return joined(request, membership)


def _free_name(tenant: Tenant, known_as: str) -> str:
    wanted = re.sub(r"[^\w.+-]", "", User.normalize_username(known_as).partition("@")[0])[:NAME_CHARS]
    names = (invitations.login_name(tenant, f"{wanted or 'staff'}{n if n > 1 else ''}") for n in count(1))
    return next(name for name in names if not User.objects.filter(username__iexact=name).exists())


def _named(text: str) -> str:
    return text % {"provider": settings.THROUGHLINE_OIDC_NAME}
