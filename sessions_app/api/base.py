"""What every API view shares: the key, the tenant's scope, JSON in and problems out."""

from contextlib import ExitStack
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.urls import URLPattern, re_path
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions
from rest_framework.authentication import BaseAuthentication
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.views import APIView

from sessions_app.api.problems import not_found, problem_response, read_body
from sessions_app.api_keys import find_key
from sessions_app.jsonio import load_object
from sessions_app.models import ApiKey, Tenant
from sessions_app.scoping import tenant_scope


class BearerKey(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, ApiKey]:
        scheme, _, key = request.headers.get("Authorization", "").strip().partition(" ")
        if scheme.lower() != "bearer" or not key.strip():
            raise exceptions.NotAuthenticated("Send the header Authorization: Bearer <API key>.")
        api_key = find_key(key.strip())
        if api_key is None:
            raise exceptions.AuthenticationFailed("The API key is not valid.")
        return None, api_key

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class TenantView(APIView):
    authentication_classes = [BearerKey]
    permission_classes = []
    renderer_classes = [JSONRenderer]
    metadata_class = None
    tenant: Tenant

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        with ExitStack() as self._until_done:
            return super().dispatch(request, *args, **kwargs)

    def perform_authentication(self, request: Request) -> None:
        assert isinstance(request.auth, ApiKey)
        self.tenant = request.auth.tenant
        self._until_done.enter_context(tenant_scope(self.tenant.pk))

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force=True)  # JSON, whatever is asked for

    def get_exception_handler(self) -> Any:
        return lambda error, context: problem_response(error)

    def json_body(self) -> dict[str, Any]:
        """Read as JSON whatever its content type, since `curl -d` calls everything a form."""
        return load_object(read_body(self.request._request) or b"{}")


def route(pattern: str, view: type[APIView]) -> URLPattern:
    """With or without a closing slash. `{name}` matches an id."""
    regex = pattern.replace("{", "(?P<").replace("}", ">[A-Za-z0-9_-]+)")
    return re_path(rf"^{regex}/?\Z", view.as_view())


@csrf_exempt
def unknown_route(request: HttpRequest) -> HttpResponseBase:
    return not_found("route").response()
