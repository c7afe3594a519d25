"""Joining a repeated request to the turn that the first one started.

With `Idempotency-Key`, a repeat is recognised for a day. The official clients send no key, but they number
their attempts. A later attempt joins the first one's turn, unless its outcome has already been returned.
"""

import hashlib
import json
from collections.abc import Callable
from dataclasses import astuple
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from rest_framework.request import Request

from channels_app.api.openai.asking import Asked
from sessions_app.api.idempotency import KEPT_FOR, given_key, key_reused
from sessions_app.api.problems import read_body
from sessions_app.core.encryption import same_edition
from sessions_app.models import ApiKey, IdempotentRequest, Turn

_RETRIED_WITHIN = timedelta(minutes=2)  # of the turn's end


class Repeats:
    def __init__(self, request: Request, key: ApiKey) -> None:
        self._tenant_id, self._given = key.tenant_id, given_key(request)
        self._attempt = request.headers.get("X-Stainless-Retry-Count")
        self._fingerprint = _digest(request.headers.get("X-Chat-Id", ""), read_body(request._request).hex())
        self._pk = _digest("completion", key.pk, self._given, None if self._given else self._fingerprint)
        self._sealed = ""
        self.are_recognised = bool(self._given or self._attempt)
        self.is_repeat = False

    def once(self, ask: Callable[[], Asked]) -> Asked:
        """Call `ask` unless this is a repeat. The request's record and the message commit together."""
        if not self.are_recognised:
            return ask()
        with transaction.atomic():
            row, is_new = IdempotentRequest.objects.locked().get_or_create(
                pk=self._pk, defaults={"tenant_id": self._tenant_id}
            )
            self.is_repeat = not is_new and self._repeats(row)
            if self.is_repeat:
                asked = Asked(*json.loads(row.body))
            else:
                asked = ask()
                row.fingerprint, row.created_at = self._fingerprint, timezone.now()
                row.body = json.dumps(astuple(asked))
                row.save()
        self._sealed = row.encrypted_body
        return asked

    def note_received(self) -> None:
        """Forget the request, so that the same text from the same client counts as a new message."""
        if self.are_recognised and not self._given:
            IdempotentRequest.objects.filter(
                same_edition("encrypted_body", self._sealed), pk=self._pk
            ).delete()

    def _repeats(self, first: IdempotentRequest) -> bool:
        if first.created_at < timezone.now() - KEPT_FOR:
            return False
        if first.fingerprint != self._fingerprint:
            raise key_reused()
        if self._given:
            return True
        is_recent = Q(finished_at=None) | Q(finished_at__gt=timezone.now() - _RETRIED_WITHIN)
        turn_id = Asked(*json.loads(first.body)).turn_id
        return self._attempt != "0" and Turn.objects.filter(is_recent, pk=turn_id).exists()


def _digest(*parts: str | None) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
