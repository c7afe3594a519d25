from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed, JsonResponse

from sessions_app.admin.common.scope import may
from sessions_app.api.socket_access import issue_ticket, staff_identity
from sessions_app.core.errors import Problem
from sessions_app.models.base import TenantOwned
from sessions_app.tenants.staff import Right


def socket_ticket(request: HttpRequest, row: TenantOwned, right: Right, *scopes: str) -> HttpResponse:
    """For a page that opens the WebSocket in the row's tenant."""
    if request.method != "POST":
        return HttpResponseNotAllowed(["POST"])
    if not may(right, row=row):
        raise PermissionDenied
    try:
        return JsonResponse({"ticket": issue_ticket(staff_identity(request, row.tenant_id, *scopes)).ticket})
    except Problem as problem:
        return problem.response()
