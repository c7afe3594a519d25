"""Reading a request's body. Only the routes that take files may have a large one."""

import re

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest

from sessions_app.core.errors import Problem

_TAKES_FILES = re.compile(
    r"/api/v1/attachments/?|/admin/sessions_app/chat/[^/]+/do/answer/|/chat/[^/]+/[^/]+/messages"
)
_TAKES_BASE64 = re.compile(r"/v1/chat/completions/?")


def body_limit(path: str) -> int:
    usual: int = settings.THROUGHLINE_MAX_BODY_BYTES
    file: int = settings.THROUGHLINE_MAX_ATTACHMENT_BYTES
    if _TAKES_FILES.fullmatch(path):
        return usual + file
    return usual + file * 4 // 3 if _TAKES_BASE64.fullmatch(path) else usual


def too_large(what: str, limit: int) -> Problem:
    return Problem(413, "body_too_large", f"{what} is larger than the limit of {limit:,} bytes.")


def read_body(request: HttpRequest) -> bytes:
    if (limit := body_limit(request.path_info)) == settings.THROUGHLINE_MAX_BODY_BYTES:
        try:
            return request.body
        except RequestDataTooBig:
            raise too_large("The body", limit) from None
    if "large_body" not in vars(request):  # Django has one limit for all routes
        vars(request)["large_body"] = request.read(limit + 1)
    if len(body := bytes(vars(request)["large_body"])) > limit:
        raise too_large("The body", limit)
    return body
