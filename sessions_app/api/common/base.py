"""What every API view shares: the key, the tenant's scope, JSON in and problems out."""

from contextlib import AbstractContextManager, ExitStack
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.urls import URLPattern, re_path
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions
from rest_framework.authentication import BaseAuthentication
from rest_framework.parsers import JSONParser
from rest_framework.permissions import SAFE_METHODS
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.views import APIView

from sessions_app.api.common.bodies import read_body
from sessions_app.api.common.idempotency import Claim, Replay, claim
from sessions_app.api.common.problems import not_found, problem_response
from sessions_app.api.common.rate_limits import count_request
from sessions_app.core.errors import Problem
from sessions_app.core.jsonio import load_object
from sessions_app.core.log_context import also_logged_as, logged_as
from sessions_app.models import ApiKey, OperatorKey, Tenant
from sessions_app.models.base import TenantOwned
from sessions_app.scoping import hiding_erased, tenant_scope
from sessions_app.tenants.api_keys import find_key, find_operator_key
from sessions_app.tenants.audit import audit


class Bearer(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, ApiKey | OperatorKey]:
        scheme, _, key = request.headers.get("Authorization", "").strip().partition(" ")
        if scheme.lower() != "bearer" or not key.strip():
            raise exceptions.NotAuthenticated("Send the header Authorization: Bearer <API key>.")
        found = find_key(key.strip()) or find_operator_key(key.strip())
        if found is None:
            raise exceptions.AuthenticationFailed("The API key is not valid.")
        if not found.is_valid:
            raise exceptions.AuthenticationFailed(
                f"The API key {'was revoked' if found.revoked_at else 'has expired'}."
            )
        return None, found

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class KeyedView(APIView):
    """Each method is declared with `@operation`."""

    authentication_classes = [Bearer]
    permission_classes = []
    renderer_classes = [JSONRenderer]
    parser_classes = [JSONParser]
    metadata_class = None
    replays_posts = True  # off for a view that handles Idempotency-Key itself
    claim: Claim | None = None

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        ids = {name: kwargs.get(name) for name in ("session_id", "turn_id")}
        with logged_as(request, **ids), ExitStack() as self._until_done:
            response = super().dispatch(request, *args, **kwargs)
            if self.claim:
                self.claim.store_response(response)
            return response

    def perform_authentication(self, request: Request) -> None:
        key = request.auth
        assert isinstance(key, ApiKey | OperatorKey)
        handler = getattr(self, (request.method or "").lower(), None)
        if (request.method or "").lower() == "options" or not hasattr(handler, "scope"):
            raise exceptions.MethodNotAllowed(request.method or "")
        self._until_done.enter_context(self.admit(key, handler.scope))  # type: ignore[union-attr]
        self.claim = claim(request, key) if self.replays_posts else None

    def admit(self, key: ApiKey | OperatorKey, scope: str) -> AbstractContextManager[None]:
        """Checks the key and returns the tenant scope for the request, or raises."""
        raise NotImplementedError

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return JSONRenderer(), JSONRenderer.media_type  # whatever is asked for

    def get_exception_handler(self) -> Any:
        return lambda error, context: error.response if isinstance(error, Replay) else problem_response(error)

    def json_body(self) -> dict[str, Any]:
        """Read as JSON whatever the content type, since `curl -d` labels every body as a form."""
        return load_object(read_body(self.request._request) or b"{}")


class TenantView(KeyedView):
    tenant: Tenant
    key: ApiKey

    def admit(self, key: ApiKey | OperatorKey, scope: str) -> AbstractContextManager[None]:
        if not isinstance(key, ApiKey):
            raise Problem(403, "wrong_kind_of_key", "An operator key works only under /api/v1/operator.")
        self.key, self.tenant = key, key.tenant
        also_logged_as(tenant_id=key.tenant_id)
        _require_access(key, scope)
        if self.tenant.may_have_erasures and self.request.method in SAFE_METHODS:
            self._until_done.enter_context(hiding_erased())
        return tenant_scope(self.tenant.pk)

    def audit(self, action: str, subject: TenantOwned, detail: str = "") -> None:
        audit(f"API key {self.key.name}", action, subject, detail)


def _require_access(key: ApiKey, scope: str) -> None:
    """Checks a valid key's tenant and scope, and counts the request towards the rate limit."""
    key.tenant.require_not_moving()
    key.tenant.require_active()
    count_request(key.tenant)
    require_scope(key, scope)


def require_scope(key: ApiKey, scope: str) -> None:
    if not key.allows(scope):
        raise Problem(403, "missing_scope", f"The API key lacks the scope {scope}.")


def route(pattern: str, view: type[APIView]) -> URLPattern:
    """With or without a closing slash. `{name}` matches an id."""
    regex = pattern.replace("{", "(?P<").replace("}", ">[A-Za-z0-9_-]+)")
    return re_path(rf"^{regex}/?\Z", view.as_view())


@csrf_exempt
def unknown_route(request: HttpRequest) -> HttpResponseBase:
    return not_found("route").response()
