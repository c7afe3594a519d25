"""Speaking OpenID Connect to the operator's provider, through django-allauth. Imported on first use.

It only learns who someone is there. What that gets them here is decided in `with_provider`.
"""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NoReturn
from urllib.parse import quote

import jwt
import requests
from allauth.core.context import request_context
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialApp
from allauth.socialaccount.providers.base import AuthError, AuthProcess
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.functional import cached_property

from config.environment import DISCOVERY_PATH, is_private_in_transit
from config.sign_in.id_tokens import claims_of
from sessions_app.core.database import release_connection
from sessions_app.core.text import one_line, safe_cause
from sessions_app.tenants.invitations import public_url


class ProviderProblem(Exception):
    """Its text is for the operator, and holds no secret."""

    def __init__(self, cause: object = "") -> None:
        super().__init__(safe_cause(str(cause), [settings.THROUGHLINE_OIDC_CLIENT_SECRET]))


class Unreachable(ProviderProblem):
    pass


class Denied(ProviderProblem):
    pass


class NotBegunHere(ProviderProblem):
    """The state is another browser's, used or too old."""


@dataclass(frozen=True)
class Person:
    subject: str
    name: str  # only ever shown, since people can often choose it at the provider
    purpose: dict[str, Any]  # as given to `send_to_provider`


def send_to_provider(request: HttpRequest, purpose: dict[str, Any]) -> HttpResponse:
    nonce = secrets.token_urlsafe(16)
    with _asking(request):
        response: HttpResponse = _Provider(request).redirect(
            request, AuthProcess.LOGIN, data=purpose, nonce=nonce, auth_params={"nonce": nonce}
        )
    return response


def person_returning(request: HttpRequest) -> Person:
    try:
        with _asking(request):
            OAuth2CallbackView.adapter_view(_Protocol(request))(request)
    except _Identified as identified:
        return identified.person
    raise AssertionError("allauth went past `Outcomes`")


def discover() -> dict[str, Any]:
    issuer = settings.THROUGHLINE_OIDC_ISSUER
    with _asking(None), Outcomes().get_requests_session() as session:
        response = session.get(issuer + DISCOVERY_PATH)
        response.raise_for_status()
        found: dict[str, Any] = response.json()
        if found["issuer"].rstrip("/") != issuer:
            raise ProviderProblem(f"It names its issuer as {found['issuer']}.")
        endpoints = ("authorization_endpoint", "token_endpoint", "jwks_uri")
        if not all(is_private_in_transit(found[name]) for name in endpoints):
            raise ProviderProblem("Its endpoints must use https.")
    return found


def refuses_our_client(callback_url: str) -> bool:
    """Tries a made-up code. The error says whether the client was refused, or only the code."""
    protocol = _Protocol(None)
    form = {"grant_type": "authorization_code", "code": "none", "redirect_uri": callback_url}
    with _asking(None), Outcomes().get_requests_session() as session:
        client_id, secret = protocol.credentials
        if protocol.basic_auth:
            response = session.post(protocol.access_token_url, form, auth=(client_id, secret))
        else:
            form |= {"client_id": client_id} | ({"client_secret": secret} if secret else {})
            response = session.post(protocol.access_token_url, form)
    return response.status_code == 401 or any(
        error in response.text for error in ("invalid_client", "unauthorized_client")
    )


class _Identified(Exception):
    def __init__(self, person: Person) -> None:
        self.person = person


class Outcomes(DefaultSocialAccountAdapter):
    """Both hooks raise, so allauth never signs anyone up or in, and stores no token."""

    def get_requests_session(self) -> requests.Session:
        session: requests.Session = super().get_requests_session()
        session.verify = os.environ.get("SSL_CERT_FILE") or True  # as for our other calls
        return session

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> NoReturn:
        if sociallogin.nonce != sociallogin.state["nonce"]:
            raise ProviderProblem("The ID token answers another request.")
        account = sociallogin.account
        raise _Identified(Person(account.uid, account.extra_data["name"], sociallogin.state["data"]))

    def on_authentication_error(
        self,
        request: HttpRequest,
        provider: Any,
        error: Any = None,
        exception: Exception | None = None,
        extra_context: Any = None,
    ) -> NoReturn:
        if "state" not in extra_context:
            raise NotBegunHere
        if error == AuthError.CANCELLED:
            raise Denied
        if isinstance(exception, requests.RequestException):
            raise exception
        if exception:
            raise ProviderProblem(f"{exception} {exception.__cause__ or ''}")
        raise ProviderProblem(f"{request.GET.get('error', '')} {request.GET.get('error_description', '')}")


class _Provider(OpenIDConnectProvider):
    def __init__(self, request: HttpRequest | None) -> None:
        app = SocialApp(
            provider=self.id,
            provider_id=settings.THROUGHLINE_OIDC_ISSUER,  # so that a subject counts only with its issuer
            client_id=settings.THROUGHLINE_OIDC_CLIENT_ID,
            secret=settings.THROUGHLINE_OIDC_CLIENT_SECRET,
            settings={"oauth_pkce_enabled": True, "fetch_userinfo": False},
        )
        super().__init__(request, app)

    def get_oauth2_adapter(self, request: HttpRequest) -> "_Protocol":
        return _Protocol(request)

    def sociallogin_from_response(self, request: HttpRequest, response: dict[str, Any]) -> Any:
        claims = response["id_token"]
        name = claims.get("preferred_username") or claims.get("email") or claims.get("name") or claims["sub"]
        login = super().sociallogin_from_response(request, {"sub": claims["sub"]})
        login.account.extra_data, login.nonce = {"name": one_line(str(name), 100)}, claims.get("nonce")
        return login


class _Protocol(OpenIDConnectOAuth2Adapter):
    def __init__(self, request: HttpRequest | None) -> None:
        super().__init__(request, settings.THROUGHLINE_OIDC_ISSUER)

    def get_provider(self) -> _Provider:
        return _Provider(self.request)

    def get_callback_url(self, request: HttpRequest, app: SocialApp) -> str:
        return public_url(request, reverse("admin:provider_callback"))

    def get_client(self, request: HttpRequest, app: SocialApp) -> Any:
        client = super().get_client(request, app)
        if self.basic_auth and "code" in request.GET:
            client.consumer_key, client.consumer_secret = self.credentials
        return client

    def complete_login(self, request: HttpRequest, app: SocialApp, token: Any, **kwargs: Any) -> Any:
        try:
            claims = claims_of(kwargs["response"]["id_token"], self.openid_config["issuer"], self._keys)
        except jwt.PyJWTError as error:
            raise ProviderProblem(f"Its ID token is refused: {error}") from None
        return self.get_provider().sociallogin_from_response(request, {"id_token": claims})

    def _keys(self) -> list[dict[str, Any]]:
        """Fetched for each login, so a new key works at once and a withdrawn one does not."""
        with Outcomes().get_requests_session() as session:
            response = session.get(self.openid_config["jwks_uri"])
        response.raise_for_status()
        return list(response.json()["keys"])

    @cached_property
    def openid_config(self) -> dict[str, Any]:
        return discover()

    @property
    def basic_auth(self) -> bool:
        """The standard's default, which providers also give a new client."""
        methods = self.openid_config.get("token_endpoint_auth_methods_supported", ["client_secret_basic"])
        return bool(settings.THROUGHLINE_OIDC_CLIENT_SECRET) and "client_secret_basic" in methods

    @property
    def credentials(self) -> tuple[str, str]:
        """In the header they are percent-encoded (RFC 6749, 2.3.1)."""
        client_id, secret = settings.THROUGHLINE_OIDC_CLIENT_ID, settings.THROUGHLINE_OIDC_CLIENT_SECRET
        return (quote(client_id, ""), quote(secret, "")) if self.basic_auth else (client_id, secret)


@contextmanager
def _asking(request: HttpRequest | None) -> Iterator[None]:
    release_connection()
    try:
        with request_context(request):
            yield
    except requests.JSONDecodeError:
        raise ProviderProblem("Its answer is not JSON.") from None
    except requests.RequestException as error:
        is_refusal = error.response is not None and error.response.status_code < 500
        raise (ProviderProblem if is_refusal else Unreachable)(error) from None
    except (AttributeError, ImproperlyConfigured, KeyError, TypeError, ValueError) as error:
        raise ProviderProblem(f"Its answer is not OpenID Connect's: {error!r}") from error
