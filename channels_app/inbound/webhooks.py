"""The one webhook view: verify, parse, admit, and only then acknowledge."""

import logging
import re
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from channels_app.accounts.health import record_arrival
from channels_app.accounts.log import What, record_sparingly
from channels_app.inbound.holding import hold, is_moving
from channels_app.inbound.intake import MustAskPlatform, events_in, store
from channels_app.models import Channel
from channels_app.platforms.base import Handshake, Malformed, PlatformError, Unverified, WebhookRequest
from channels_app.platforms.registry import ADAPTERS
from sessions_app.api.common.bodies import read_body
from sessions_app.api.common.problems import problem_response
from sessions_app.core.errors import Problem, Suspended
from sessions_app.core.log_context import also_logged_as, logged_as
from sessions_app.core.statements import Query
from sessions_app.models.presence import note_presence, presence_of
from sessions_app.scoping import all_tenants, tenant_scope

logger = logging.getLogger(__name__)

View = Callable[[HttpRequest], HttpResponse]

WEBHOOK_PATH = re.compile(r"/hooks/(?P<tenant>[\w-]+)/(?P<channel>[\w-]+)(?:/(?P<secret>[\w-]+))?/?")
# A list in the ASGI scope. Adding to it runs the request again, on a thread that may wait for the platform.
HAND_OVER_KEY = "throughline.hand_over"
_SUSPENDED_RETRY_SECONDS = 300
_CHANNEL = Query(
    lambda tenant, slug: (
        Channel.objects.select_related("agent", "tenant")
        .filter(tenant__slug=tenant, slug=slug)
        .annotate(**presence_of("may_have_budget", "may_have_policies"))
    )
)


def webhook_middleware(get_response: View) -> View:
    """It routes webhooks itself, since they need nothing of the middleware that follows."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if not (found := WEBHOOK_PATH.fullmatch(request.path_info)):
            return get_response(request)
        request.get_host()  # raises unless it is among ALLOWED_HOSTS
        with logged_as(request):
            response = _answer(request, found["tenant"], found["channel"], found["secret"] or "")
        response["Content-Length"] = len(response.content)
        return response

    return middleware


def _answer(request: HttpRequest, tenant: str, channel: str, secret: str) -> HttpResponse:
    hand_over = request.META.get("asgi.scope", {}).get(HAND_OVER_KEY)
    try:
        body = read_body(request)
        received = WebhookRequest(request.method or "", request.headers, request.GET.dict(), body, secret)
        found = _find_channel(tenant, channel)
        also_logged_as(tenant_id=found.tenant_id, channel_id=found.pk)
        with tenant_scope(found.tenant_id):
            answer = _receive_and_log(found, received, may_call=hand_over is None)
        return HttpResponse(answer.body, content_type=answer.content_type)
    except MustAskPlatform:
        hand_over.append(True)
        return HttpResponse()
    except Unverified as reason:
        # One answer for every cause, so that it tells nothing about a secret or about who our tenants are.
        logger.info("Refused a webhook for %s/%s: %s", tenant, channel, reason)
        return Problem(401, "unverified", "The request could not be verified.").response()
    except Suspended as error:
        # Not acknowledged, since nobody may ever answer it. A 5xx asks the platform to keep it.
        return Problem(503, error.code, error.detail, retry_after=_SUSPENDED_RETRY_SECONDS).response()
    except Malformed as error:
        return Problem(400, "malformed_event", str(error)).response()
    except PlatformError as error:
        logger.warning("Cannot learn who the bot of %s/%s is: %s", tenant, channel, error)
        return Problem(503, "unavailable", "The platform did not say who this bot is. Try again.").response()
    except Exception as error:
        return problem_response(error)


def _find_channel(tenant: str, slug: str) -> Channel:
    with all_tenants():
        channel = _CHANNEL.first(tenant, slug)
    if channel is None or channel.platform not in ADAPTERS:
        raise Unverified("There is no such channel.")
    note_presence(channel.tenant, channel)
    if channel.agent:
        channel.agent.tenant = channel.tenant
    return channel


def _receive_and_log(channel: Channel, request: WebhookRequest, *, may_call: bool) -> Handshake:
    try:
        return _receive(channel, request, may_call=may_call)
    except (Unverified, Malformed, PlatformError, Suspended) as error:
        what = What.UNVERIFIED if isinstance(error, Unverified) else What.NOT_STORED
        record_sparingly(channel, what, str(error))
        raise


def _receive(channel: Channel, request: WebhookRequest, *, may_call: bool) -> Handshake:
    if not channel.enabled:
        raise Unverified("The channel is disabled.")
    if channel.mode != Channel.Mode.WEBHOOK:
        raise Unverified("The channel is in mode connect, and takes no webhooks.")
    adapter = channel.adapter()
    payload = adapter.verify(request)
    tenant, read_at = channel.tenant, timezone.now()
    if tenant.suspended_at and not tenant.move:  # only now, so that strangers learn nothing
        raise Suspended
    record_arrival(channel)
    events = events_in(channel, adapter, payload, may_call=may_call)
    if not (is_moving(tenant, read_at) and hold(channel, tenant, payload)):
        store(channel, events)
    return next((event for event in events if isinstance(event, Handshake)), adapter.acknowledgement)
