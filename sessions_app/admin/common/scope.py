"""Runs each admin request in its browser's language, and its user's tenants. Superusers see all."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.utils import timezone, translation
from django.utils.cache import patch_vary_headers

from sessions_app.models import Erasure, Tenant
from sessions_app.scoping import all_tenants, hiding_erased, tenant_scope
from sessions_app.tenants.audit import tenant_id_of
from sessions_app.tenants.second_factor import Due, due_from
from sessions_app.tenants.staff import Access, Right, access_of

View = Callable[[HttpRequest], HttpResponse]
Rows = TypeVar("Rows", bound=QuerySet)

_access: ContextVar[Access] = ContextVar("staff_access")  # columns and templates are given no request


def staff_scope_middleware(get_response: View) -> View:
    """A middleware, because the admin's pages run queries while they render, after the view returns."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if not request.path_info.startswith("/admin/"):
            return get_response(request)
        if "%00" in (query := request.META.get("QUERY_STRING", "")):  # which PostgreSQL refuses
            request.GET = QueryDict(query.replace("%00", ""))
        access = Access({}) if still_due(request) else access_of(request.user)
        token, tenant_ids = _access.set(access), access.tenants_with(Right.VIEW)
        try:
            scope = all_tenants() if tenant_ids is None else tenant_scope(*tenant_ids)
            language = translation.get_language_from_request(request)
            with (
                scope,
                translation.override(language),
                timezone.override(_shared_zone()),
                hiding_erased(_reads_during_erasure(request)),
            ):
                response = get_response(request)
            response.headers.setdefault("Content-Language", language)
            patch_vary_headers(response, ["Accept-Language"])
            return response
        finally:
            _access.reset(token)

    return middleware


def still_due(request: HttpRequest) -> Due | None:
    """As the request began. A page asks many times."""
    if "still_due" not in (noted := vars(request)):
        noted["still_due"] = due_from(request.user, request.session)
    due: Due | None = noted["still_due"]
    return due


def _reads_during_erasure(request: HttpRequest) -> bool:
    return request.method in ("GET", "HEAD") and Erasure.objects.exclude(due_at=None).exists()


def may(*rights: Right, row: Any = None) -> bool:
    """Whether the user has these rights in the row's tenant or, with no row, in any tenant."""
    return _access.get().may(*rights, tenant_id=row and tenant_id_of(row))


def where_allowed(rows: Rows, *rights: Right) -> Rows:
    tenant_ids = _access.get().tenants_with(*rights)
    column = "pk" if rows.model is Tenant else "tenant_id"
    return rows if tenant_ids is None else rows.filter(**{f"{column}__in": tenant_ids})


def visible_tenants(*rights: Right) -> QuerySet[Tenant]:
    return where_allowed(Tenant.objects.order_by("slug"), Right.VIEW, *rights)


def actor_of(request: HttpRequest) -> str:
    return f"staff {request.user.get_username()}"


def _shared_zone() -> str:
    zones = list(visible_tenants().order_by().values_list("timezone", flat=True).distinct()[:2])
    return zones[0] if len(zones) == 1 else "UTC"
