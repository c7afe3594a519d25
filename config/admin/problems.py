"""The admin's error pages. Every other URL keeps Django's, or has its own."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import DisallowedHost, RequestDataTooBig, TooManyFieldsSent
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.views import csrf, defaults

from config.admin.refusals import why_refused
from sessions_app.admin.common.display import list_url


def refused(request: HttpRequest, exception: Exception) -> HttpResponse:
    if not _is_staffs(request):
        return defaults.permission_denied(request, exception)
    page, view = _page_asked_for(request)
    arguments = request.resolver_match.kwargs if request.resolver_match else {}
    why = str(exception) or why_refused(request, page, view, arguments)
    return _page(request, 403, _("You may not do this"), why, _list_of(request, page))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    """Says the same of another tenant's row as of one that never was."""
    if not _is_staffs(request):
        return defaults.page_not_found(request, exception)
    page, _view = _page_asked_for(request)
    if page is None:
        why = _("There is no such page, or it is about a tenant that you are not on. Check the address.")
    else:
        why = _(
            "It was deleted or erased, it belongs to a tenant in which you may not see it, "
            "or the address is mistyped. Search for it by name, or look in the list."
        )
    return _page(request, 404, _("Not found"), why, _list_of(request, page))


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    if not _is_admins(request):
        return csrf.csrf_failure(request, reason)
    if reason.startswith(("Origin checking failed", "Referer checking failed")):
        why = _(
            "The form came from another address than this server knows as its own. If you sent it from the "
            "admin, ask whoever runs it to set THROUGHLINE_PUBLIC_URL to the address in your browser."
        )
    else:
        why = _(
            "The page was loaded before your latest login, or your browser keeps no cookies for this site. "
            "Go back and copy what you typed, then load the page again."
        )
    origin = request.headers.get("Referer", "")
    is_ours = url_has_allowed_host_and_scheme(origin, request.get_host())
    links = {_("Load the page again"): origin} if is_ours else {}
    return _page(request, 403, _("Nothing was done"), why, links)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if not _is_admins(request):
        return defaults.bad_request(request, exception)
    if isinstance(exception, DisallowedHost):
        why = _("This server does not know this host name. Whoever runs it can add it to ALLOWED_HOSTS.")
    elif isinstance(exception, RequestDataTooBig | TooManyFieldsSent):
        why = _("The form is too large, and nothing was saved. Go back and shorten it.")
    else:
        why = _("The address or the form holds something that this page does not take, such as a filter.")
    return _bare_page(400, _("This request cannot be used"), why)


def server_error(request: HttpRequest) -> HttpResponse:
    if not _is_admins(request):
        return defaults.server_error(request)
    why = _(
        "The fault is on the server, and its log has the cause. If you were saving or sending something, see "
        "whether it took effect before you repeat it. If this goes on, tell whoever runs this installation."
    )
    return _bare_page(500, _("Something went wrong"), why)


def _is_admins(request: HttpRequest) -> bool:
    return request.path_info.startswith("/admin/")


def _is_staffs(request: HttpRequest) -> bool:
    return _is_admins(request) and hasattr(request, "user") and admin.site.has_permission(request)


def _page_asked_for(request: HttpRequest) -> tuple[Any, str]:
    name = (request.resolver_match and request.resolver_match.url_name) or ""
    for model, page in admin.site._registry.items():
        if name.startswith(prefix := f"{model._meta.app_label}_{model._meta.model_name}_"):
            return page, name.removeprefix(prefix)
    return None, name


def _list_of(request: HttpRequest, page: Any) -> dict[Any, str]:
    if page and page.has_view_permission(request):
        return {capfirst(page.opts.verbose_name_plural): list_url(page.model)}
    return {}


def _page(request: HttpRequest, status: int, title: str, why: str, links: dict[Any, str]) -> HttpResponse:
    if not _is_staffs(request):
        return _bare_page(status, title, why)
    links = links | {_("Dashboard"): reverse("admin:index")}
    context = admin.site.each_context(request) | {"title": title, "why": why, "links": links}
    return render(request, "admin/problem.html", context, status=status)


def _bare_page(status: int, title: str, why: str) -> HttpResponse:
    """Needs neither a login nor the database, which may be what has failed."""
    return HttpResponse(
        render_to_string("admin/problem_bare.html", {"title": title, "why": why}), status=status
    )
