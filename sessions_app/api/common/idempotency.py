"""`Idempotency-Key`, by Stripe's rules: a repeat gets the first status and body, even a 500."""

import hashlib
from datetime import timedelta

from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase
from django.utils import timezone
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.common.bodies import read_body
from sessions_app.core.errors import Problem
from sessions_app.erasure.mentions import awaits_blanking, response_erased
from sessions_app.models import ApiKey, IdempotentRequest, OperatorKey, OperatorRequest
from sessions_app.models.fields import Secret
from sessions_app.models.key import FirstResponse

KEPT_FOR = timedelta(hours=24)
_LONGEST_KEY = 255
BUSY_FOR = timedelta(minutes=3)  # longer than any request, waiting included


class Replay(Exception):
    def __init__(self, response: HttpResponse) -> None:
        self.response = response


class Claim:
    def __init__(self, row: QuerySet) -> None:
        self._row = row

    def store_response(self, response: HttpResponseBase, *, is_final: bool = True) -> None:
        """A response that is not final is replayed only if this process dies before storing the final one."""
        if 400 <= response.status_code < 500 or response.status_code == 503:
            self._row.delete()  # nothing was done, so it may be tried again
            return
        if isinstance(response, Response):
            content, content_type = JSONRenderer().render(response.data), "application/json"
        else:
            content, content_type = getattr(response, "content", b""), response.get("Content-Type", "")
        body = Secret.sealed(content.decode())
        done = {"busy_until": None} if is_final else {}
        self._row.update(status=response.status_code, content_type=content_type, encrypted_body=body, **done)


def claim(request: Request, key: ApiKey | OperatorKey) -> Claim | None:
    """Raises `Replay` or a `Problem` if the request has been seen."""
    if request.method != "POST" or (given := given_key(request)) is None:
        return None
    target = f"{request.path.rstrip('/')}?{request.META.get('QUERY_STRING', '')}"
    new = IdempotentRequest(tenant_id=key.tenant_id) if isinstance(key, ApiKey) else OperatorRequest()
    new.pk, new.fingerprint = _digest(f"{key.pk} {given}"), _digest(target, _body_of(request))
    new.busy_until = timezone.now() + BUSY_FOR
    row: QuerySet = type(new).objects.filter(pk=new.pk)
    _expired(row).delete()
    try:
        with transaction.atomic():
            new.save(force_insert=True)
    except IntegrityError:
        raise _answer_to_repeat(row.first(), new) from None
    return Claim(row)


def _body_of(request: Request) -> bytes:
    """Without a form's boundary, which a client draws afresh for each attempt."""
    boundary = (request._request.content_params or {}).get("boundary", "")
    return read_body(request._request).replace(boundary.encode(errors="replace"), b"")


def given_key(request: Request) -> str | None:
    given: str | None = request.headers.get("Idempotency-Key")
    if given is not None and not 0 < len(given) <= _LONGEST_KEY:
        raise Problem(400, "invalid_request", f"Idempotency-Key must have 1 to {_LONGEST_KEY} characters.")
    return given


def key_reused() -> Problem:
    return Problem(400, "idempotency_key_reused", "This Idempotency-Key was used for another request.")


def expired_requests() -> QuerySet:
    return _expired(IdempotentRequest.objects.all())


def expired_operator_requests() -> QuerySet:
    return _expired(OperatorRequest.objects.all())


def _expired(rows: QuerySet) -> QuerySet:
    return rows.filter(created_at__lt=timezone.now() - KEPT_FOR)


def _answer_to_repeat(first: FirstResponse | None, repeat: FirstResponse) -> Exception:
    if first and first.fingerprint != repeat.fingerprint:
        return key_reused()
    if first is None or (first.busy_until and timezone.now() < first.busy_until):
        detail = "The first request with this Idempotency-Key is still under way."
        return Problem(409, "idempotency_key_in_use", detail, retry_after=1)
    if first.status is None:
        detail = "The first request with this Idempotency-Key was cut off, and may have taken effect."
        return Problem(500, "outcome_unknown", detail)
    if isinstance(first, IdempotentRequest) and awaits_blanking(first):
        return response_erased()
    headers = {"Idempotent-Replayed": "true"}
    return Replay(HttpResponse(first.body, first.content_type, first.status, headers=headers))


def _digest(text: str, more: bytes = b"") -> str:
    return hashlib.sha256(text.encode(errors="replace") + b"\n" + more).hexdigest()
