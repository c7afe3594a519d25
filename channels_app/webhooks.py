"""The one webhook view: verify, parse, admit, and only then acknowledge."""

import logging

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt

from channels_app.admit import admit
from channels_app.bots import bot_of
from channels_app.commands.menu import refresh_menu_if_stale
from channels_app.models import Channel
from channels_app.moves import follow_move
from channels_app.platforms.base import (
    ChatMoved,
    Handshake,
    IncomingMessage,
    Malformed,
    PlatformError,
    Unverified,
    WebhookRequest,
)
from channels_app.platforms.registry import ADAPTERS
from sessions_app.api.problems import Problem, problem_response, read_body
from sessions_app.scoping import all_tenants, tenant_scope
from sessions_app.validation import external_id_problem

logger = logging.getLogger(__name__)

_IDS = ("dedupe_key", "chat_id", "sender_id", "message_id", "thread_id")


@csrf_exempt
def webhook(request: HttpRequest, tenant: str, channel: str) -> HttpResponse:
    try:
        received = WebhookRequest(
            request.method or "", request.headers, request.GET.dict(), read_body(request)
        )
        found = _find_channel(tenant, channel)
        with tenant_scope(found.tenant_id):
            return _receive(found, received)
    except Unverified as reason:
        # One answer for every cause, so that it tells nothing about a secret or about who our tenants are.
        logger.info("Refused a webhook for %s/%s: %s", tenant, channel, reason)
        return Problem(401, "unverified", "The request could not be verified.").response()
    except Malformed as error:
        return Problem(400, "malformed_event", str(error)).response()
    except PlatformError as error:
        logger.warning("Cannot learn who the bot of %s/%s is: %s", tenant, channel, error)
        return Problem(503, "unavailable", "The platform did not say who this bot is. Try again.").response()
    except Exception as error:
        return problem_response(error)


def _find_channel(tenant: str, slug: str) -> Channel:
    with all_tenants():
        channels = Channel.objects.select_related("agent__tenant")
        channel = channels.filter(tenant__slug=tenant, slug=slug, platform__in=ADAPTERS).first()
    if channel is None:
        raise Unverified("there is no such channel")
    if not channel.enabled:
        raise Unverified("the channel is disabled")
    return channel


def _receive(channel: Channel, request: WebhookRequest) -> HttpResponse:
    assert channel.agent
    adapter = channel.adapter()
    for event in adapter.parse(adapter.verify(request), lambda: bot_of(channel, adapter)):
        match event:
            case Handshake():
                return HttpResponse(event.body, content_type=event.content_type)
            case ChatMoved():
                follow_move(channel, event.old_chat_id, event.new_chat_id)
            case IncomingMessage():
                _check_ids(event)
                admit(channel, channel.agent, event)
                refresh_menu_if_stale(channel)
    return JsonResponse({})


def _check_ids(message: IncomingMessage) -> None:
    for name in _IDS:
        if problem := external_id_problem(getattr(message, name)):
            raise Malformed(f"{name}: {problem}")
