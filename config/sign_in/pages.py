"""What the sign-in pages share."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast
from urllib.parse import unquote, urlencode

from django.conf import settings
from django.contrib import admin, auth
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _

from sessions_app.admin.common.actions import next_url
from sessions_app.admin.common.scope import View
from sessions_app.tenants.logins import PasswordlessBackend, is_fresh


def show(request: HttpRequest, template: str, title: str, status: int = 200, **more: Any) -> HttpResponse:
    context = admin.site.each_context(request) | {"title": title, "next": next_url(request)} | more
    return render(request, f"sign_in/{template}.html", context, status=status)


def refuse(request: HttpRequest, status: int, title: str, why: str) -> HttpResponse:
    return show(request, "refused", title, status, why=why)


def go(page: str, then: str = "") -> HttpResponseRedirect:
    return HttpResponseRedirect(reverse(f"admin:{page}") + (f"?{urlencode({'next': then})}" if then else ""))


def go_on(url: str) -> HttpResponseRedirect:
    return HttpResponseRedirect(url or reverse("admin:index"))


def token_in(request: HttpRequest) -> str:
    """From the page's script, or from a link that was pasted whole."""
    return unquote(request.POST.get("link", "").rpartition("#")[2]).strip()


def user_of(request: HttpRequest) -> User:
    return cast("User", request.user)


def log_in_without_password(request: HttpRequest, user: User) -> None:
    auth.login(request, user, f"{PasswordlessBackend.__module__}.{PasswordlessBackend.__name__}")


def has_password(user: User) -> bool:
    return bool(settings.THROUGHLINE_PASSWORDS) and user.has_usable_password()


def ask_to_log_in_again(request: HttpRequest, then: str) -> HttpResponse:
    return show(request, "again", _("Log in again"), next=then)


def freshly_logged_in(view: View) -> View:
    @wraps(view)
    def guarded(request: HttpRequest) -> HttpResponse:
        if is_fresh(request.session):
            return view(request)
        return ask_to_log_in_again(request, request.get_full_path())

    return guarded


def asking_first(title: Any, question: Any) -> Callable[[View], View]:
    """The view runs only on the POST that answers the question."""

    def decorate(view: View) -> View:
        @wraps(view)
        def asked(request: HttpRequest) -> HttpResponse:
            if request.method == "POST":
                return view(request)
            return show(request, "question", title, question=question, back=reverse("admin:security"))

        return asked

    return decorate


def account_links(request: HttpRequest) -> list[dict[str, str]]:
    """The menu under the user's name."""
    links = [{"title": _("Sign-in and security"), "link": reverse("admin:security")}]
    if request.user.is_authenticated and has_password(user_of(request)):
        links.append({"title": _("Change password"), "link": reverse("admin:password_change")})
    return links
