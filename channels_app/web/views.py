"""The routes under /chat/<tenant>/<channel>. No other site may call them, since none sends CORS headers."""

import re
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.http.multipartparser import MultiPartParserError
from django.template.loader import render_to_string
from django.urls import re_path
from django.utils import translation
from django.views.decorators.clickjacking import xframe_options_exempt
from django.views.decorators.csrf import csrf_exempt

from channels_app.inbound.reactions import take_reaction
from channels_app.models import Channel
from channels_app.platforms.base import Reaction
from channels_app.web.posting import count_thumb, post_message
from channels_app.web.transcript import conversations_of, file_in, state_of
from channels_app.web.visitors import Visitor, count_request, find_channel, network_of, visitor_with
from sessions_app.api.attachments import download
from sessions_app.api.common.bodies import body_limit
from sessions_app.api.common.problems import not_found, problem_response
from sessions_app.attachments.limits import MAX_FILES_PER_MESSAGE
from sessions_app.backends.base import File
from sessions_app.core.errors import Problem
from sessions_app.scoping import tenant_scope
from sessions_app.texts.catalogue import TEXTS
from sessions_app.texts.speaking import say, speaking_for

_SHOWN, _MOST_SHOWN = 50, 1000
_ID = re.compile(r"[\w-]{1,64}", re.ASCII)
_ON_PAGE = ("web_", "live_writing", "sessions_none")  # how the keys of its texts start
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors "
)

View = Callable[..., HttpResponseBase]


def _route(method: str) -> Callable[[View], View]:
    """The view gets the channel, and runs in its tenant's scope and language."""

    def decorate(view: View) -> View:
        @csrf_exempt
        @wraps(view)
        def respond(request: HttpRequest, tenant: str, slug: str, **named: str) -> HttpResponseBase:
            try:
                if request.method not in (method, "HEAD" if method == "GET" else method):
                    raise Problem(405, "method_not_allowed", f"Use {method}.")
                channel = find_channel(tenant, slug)
                with tenant_scope(channel.tenant_id), speaking_for(channel.tenant):
                    count_request(channel, _network(request))
                    response = view(request, channel, **named)
            except Exception as error:
                response = problem_response(error)
            response.headers.setdefault("Cache-Control", "no-store")
            response["X-Robots-Tag"] = "noindex"
            return response

        return respond

    return decorate


def _network(request: HttpRequest) -> str:
    """Only a trusted proxy's X-Forwarded-For has been put in REMOTE_ADDR; see config/asgi.py."""
    return network_of(request.META.get("REMOTE_ADDR", ""))


def _visitor(request: HttpRequest, channel: Channel) -> Visitor:
    return visitor_with(channel, request.headers.get("Authorization", "").removeprefix("Bearer "))


def _context(channel: Channel) -> dict[str, Any]:
    return {
        "title": channel.tenant.name or channel.tenant.slug,
        "path": channel.page_path,
        "language": translation.get_language(),
        "takes_files": channel.upload_mb_per_day > 0,
        "most_files": MAX_FILES_PER_MESSAGE,
        "most_bytes": settings.THROUGHLINE_MAX_ATTACHMENT_BYTES,
        "too_many_files": _too_many_files().detail,
    }


@xframe_options_exempt
@_route("GET")
def page(request: HttpRequest, channel: Channel) -> HttpResponse:
    policy = _POLICY + (" ".join(channel.allowed_origins) or "'none'")
    headers = {"Content-Security-Policy": policy, "Referrer-Policy": "same-origin"}
    words = {
        key: say(key) for key, text in TEXTS.items() if key.startswith(_ON_PAGE) and not text.placeholders
    }
    return HttpResponse(
        render_to_string("chat/page.html", _context(channel) | {"words": words}), headers=headers
    )


@_route("GET")
def widget(request: HttpRequest, channel: Channel) -> HttpResponse:
    headers = {"Cache-Control": "max-age=300", "Cross-Origin-Resource-Policy": "cross-origin"}
    labels = {"open_label": say("web_open"), "unread_label": say("web_open_unread")}
    script = render_to_string("chat/widget.js", _context(channel) | labels)
    return HttpResponse(script, "text/javascript; charset=utf-8", headers=headers)


@_route("GET")
def state(request: HttpRequest, channel: Channel) -> HttpResponse:
    if not re.fullmatch("[1-9][0-9]{0,5}", count := request.GET.get("count", str(_SHOWN))):
        raise Problem(400, "invalid", "count: Expected a positive number.")
    found = state_of(_visitor(request, channel).chat(), min(int(count), _MOST_SHOWN))
    return JsonResponse(found | {"has_more": found["has_more"] and int(count) < _MOST_SHOWN})


@_route("GET")
def conversations(request: HttpRequest, channel: Channel) -> HttpResponse:
    return JsonResponse({"conversations": conversations_of(_visitor(request, channel).chat())})


@_route("POST")
def messages(request: HttpRequest, channel: Channel) -> HttpResponse:
    visitor, form = _visitor(request, channel), _form(request)
    uploads, text = request.FILES.getlist("files"), form.get("text", "").replace("\r\n", "\n")
    if not _ID.fullmatch(message_id := form.get("id", "")):
        raise Problem(400, "invalid", "id: Expected up to 64 letters, digits and dashes.")
    if not (text.strip() or uploads):
        raise Problem(400, "invalid", "text: Required without files.")
    if len(text) > (limit := settings.THROUGHLINE_MAX_MESSAGE_CHARS):
        raise Problem(413, "too_long", say("message_too_long", limit=limit))
    size = sum(one.size or 0 for one in uploads)
    if len(uploads) > MAX_FILES_PER_MESSAGE or size > settings.THROUGHLINE_MAX_ATTACHMENT_BYTES:
        raise _too_many_files()
    if empty := next((one.name for one in uploads if not one.size), None):
        raise Problem(400, "empty_file", say("web_empty_file", name=empty))
    files = [
        File(name=one.name or "", media_type=one.content_type or "", content=one.read()) for one in uploads
    ]
    post_message(visitor, _network(request), message_id, text, files)
    return JsonResponse({"id": message_id})


@_route("POST")
def feedback(request: HttpRequest, channel: Channel) -> HttpResponse:
    visitor, form = _visitor(request, channel), _form(request)
    rating, answer_id = form.get("rating"), form.get("id", "")
    if rating not in ("up", "down") or not _ID.fullmatch(answer_id):
        raise Problem(400, "invalid", "Expected an answer's id, and the rating up or down.")
    chat = visitor.chat()
    if not (chat and (answer := chat.deliveries.filter(pk=answer_id).first())):
        raise not_found("answer")
    count_thumb(visitor, _network(request))
    take_reaction(channel, Reaction(answer.external_id, visitor.id, rating, "removed" in form, visitor.id))
    return JsonResponse({"id": answer_id})


@_route("GET")
def file(request: HttpRequest, channel: Channel, attachment_id: str) -> HttpResponseBase:
    chat = _visitor(request, channel).chat()
    found = file_in(chat, attachment_id) if chat else None
    if not (found and (response := download(found, shows_pictures=True))):
        raise Problem(404, "not_found", say("web_file_gone"))
    return response


def _form(request: HttpRequest) -> Any:
    if int(request.META.get("CONTENT_LENGTH") or 0) > body_limit(request.path_info):
        raise _too_many_files()
    try:
        return request.POST
    except (MultiPartParserError, SuspiciousOperation):
        raise Problem(400, "invalid", "The form cannot be read, or is too large.") from None


def _too_many_files() -> Problem:
    most = {"count": MAX_FILES_PER_MESSAGE, "size": settings.THROUGHLINE_MAX_ATTACHMENT_BYTES // 2**20}
    return Problem(413, "body_too_large", say("web_too_many_files", **most))


_CHAT = r"^(?P<tenant>[\w-]+)/(?P<slug>[\w-]+)"
urlpatterns = [
    re_path(rf"{_CHAT}/?\Z", page),
    re_path(rf"{_CHAT}/widget\.js\Z", widget),
    re_path(rf"{_CHAT}/state\Z", state),
    re_path(rf"{_CHAT}/conversations\Z", conversations),
    re_path(rf"{_CHAT}/messages\Z", messages),
    re_path(rf"{_CHAT}/feedback\Z", feedback),
    re_path(rf"{_CHAT}/files/(?P<attachment_id>\w+)\Z", file),
]
