"""Each form in the admin acts once, however often it is clicked, reloaded or resent.

Django masks the CSRF token anew for every page, so the token and the values together name one submission.
A repeat waits for the first, and is given its outcome: the browser shows only the last response.
"""

import hashlib
import json
import time
from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils import timezone
from django.utils.safestring import SafeData, mark_safe
from django.utils.translation import gettext as _

from sessions_app.admin.common.scope import View, still_due
from sessions_app.core.database import release_connection
from sessions_app.core.encryption import decrypt, encrypt
from sessions_app.models import Submission

_SAVE_BUTTONS = ("_save", "_continue", "_addanother")
_PAGE_SHOWN_AGAIN_FOR = timedelta(minutes=1)
_WAIT_SECONDS, _NAP_SECONDS = 30, 0.1


def as_outcome(page: HttpResponse, afterwards: str) -> HttpResponse:
    """Marks a page that shows what was done. Otherwise only a redirect says that a form has acted.
    A late repeat is sent to the URL `afterwards`."""
    page.afterwards = afterwards  # type: ignore[attr-defined]
    return page


def once_middleware(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        is_admin_post = request.method == "POST" and request.path_info.startswith("/admin/")
        if not (is_admin_post and request.user.is_staff and "csrfmiddlewaretoken" in request.POST):
            return get_response(request)
        if still_due(request):  # its redirect would be taken for a sign that the form has acted
            return get_response(request)
        values = sorted(one for one in request.POST.lists() if one[0] not in _SAVE_BUTTONS)
        files = [(one.name, one.size) for _, chosen in request.FILES.lists() for one in chosen]
        key = _digest(json.dumps([request.user.pk, request.path_info, values, *files]))
        give_up_at = time.monotonic() + _WAIT_SECONDS
        while True:
            with transaction.atomic():
                submission, is_first = Submission.objects.get_or_create(digest=_digest(key))
            if is_first:
                return _carry_out(request, get_response, submission, key)
            if submission.sealed_outcome:
                return _repeat(request, submission, key)
            if time.monotonic() >= give_up_at:
                doubt = _(
                    "This was sent before, and has not finished. See if it took effect before you repeat it."
                )
                messages.warning(request, doubt)
                return HttpResponseRedirect(reverse("admin:index"))
            release_connection()
            time.sleep(_NAP_SECONDS)

    return middleware


def _carry_out(request: HttpRequest, get_response: View, submission: Submission, key: str) -> HttpResponse:
    response = get_response(request)
    url = response.get("Location") or getattr(response, "afterwards", "")
    with transaction.atomic():
        if not url:  # a refusal, a question or a download, which can all be asked for again
            submission.delete()
            return response
        outcome = {"url": url, "page": response.text, "messages": _messages_of(request)}
        submission.sealed_outcome = encrypt(json.dumps(outcome), [key])
        submission.save()
    return response


def _messages_of(request: HttpRequest) -> list[tuple[int, str, bool]]:
    storage: Any = messages.get_messages(request)
    told = [(one.level, str(one.message), isinstance(one.message, SafeData)) for one in storage]
    storage.used = False
    return told


def _repeat(request: HttpRequest, submission: Submission, key: str) -> HttpResponse:
    outcome = json.loads(decrypt(submission.sealed_outcome, [key]))
    if outcome["page"] and abs(timezone.now() - submission.created_at) < _PAGE_SHOWN_AGAIN_FOR:
        return HttpResponse(outcome["page"], headers={"Cache-Control": "no-store"})
    waiting = _messages_of(request)
    for level, text, is_markup in outcome["messages"]:
        if (level, text, is_markup) not in waiting:
            messages.add_message(request, level, mark_safe(text) if is_markup else text)
    messages.info(request, _("This was sent more than once, and carried out only the first time."))
    return HttpResponseRedirect(outcome["url"])


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
