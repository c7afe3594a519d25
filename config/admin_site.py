"""The admin site. It is not in `config.admin`, which cannot be imported until the site exists."""

from functools import partial
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path, reverse
from django.utils.functional import SimpleLazyObject
from django.utils.translation import gettext_lazy
from unfold.sites import UnfoldAdminSite


class Site(UnfoldAdminSite):
    index_title = gettext_lazy("Dashboard")

    def has_permission(self, request: HttpRequest) -> bool:
        """Every page asks this, and sends whoever fails it to `login`."""
        from sessions_app.admin.common.scope import still_due

        if not super().has_permission(request):
            return False
        return not still_due(request) or request.path == reverse("admin:logout")

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> Any:
        """Django asks for it on every page. It is slow to make, and our sidebar does not read it."""
        return SimpleLazyObject(partial(super().get_app_list, request, app_label))

    def login(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        from config.sign_in.own_login import instead_of_password_form

        return instead_of_password_form(request) or super().login(request, extra_context)

    def extra_context(self, context: dict[str, Any], request: HttpRequest) -> dict[str, Any]:
        provider_name = settings.THROUGHLINE_OIDC_NAME if settings.THROUGHLINE_OIDC_ISSUER else ""
        return context | {"provider_name": provider_name, "takes_passwords": settings.THROUGHLINE_PASSWORDS}

    def extra_urls(self) -> list[URLPattern]:
        from channels_app.admin.inbox import inbox, inbox_panel
        from channels_app.admin.try_it import try_it
        from config.sign_in.urls import sign_in_urls

        return [
            *sign_in_urls(self.admin_view),
            path("try/", self.admin_view(try_it), name="try_it"),
            path("inbox/", self.admin_view(inbox), name="inbox"),
            path("inbox/panel/", self.admin_view(inbox_panel), name="inbox_panel"),
        ]
