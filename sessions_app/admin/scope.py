"""Staff see their own tenants, and superusers all. The managers do the rest."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from sessions_app.models import Membership, Tenant
from sessions_app.scoping import all_tenants, tenant_scope, tenants_in_scope

View = Callable[[HttpRequest], HttpResponse]


def staff_scope_middleware(get_response: View) -> View:
    """A middleware, because the admin's pages run queries while they render, after the view returns."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if not request.path_info.startswith("/admin/"):
            return get_response(request)
        with _scope_of(request):
            return get_response(request)

    return middleware


def visible_tenants() -> QuerySet[Tenant]:
    tenant_ids = tenants_in_scope()
    return Tenant.objects.all() if tenant_ids is None else Tenant.objects.filter(pk__in=tenant_ids)


def _scope_of(request: HttpRequest) -> AbstractContextManager[None]:
    user = request.user
    if not user.is_authenticated:
        return tenant_scope()
    if user.is_superuser:
        return all_tenants()
    with all_tenants():
        return tenant_scope(*Membership.objects.filter(user=user).values_list("tenant_id", flat=True))
