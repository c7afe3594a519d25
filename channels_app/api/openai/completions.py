"""`POST /v1/chat/completions`."""

import hashlib
import json
import time
from collections.abc import Callable
from dataclasses import astuple
from datetime import timedelta
from uuid import uuid4

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.http import HttpResponse, HttpResponseBase, JsonResponse
from django.utils import timezone
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request

from channels_app.api.openai.answers import Answer, ChatCompletion, Chunks, answer_to
from channels_app.api.openai.asking import Asked, ask
from channels_app.api.openai.base import ERROR_RESPONSES, OpenAIView
from channels_app.api.openai.errors import error_response
from channels_app.api.openai.reading import NewCompletion, read_question, require_small_apart_from_images
from sessions_app.api.common.bodies import read_body
from sessions_app.api.common.idempotency import KEPT_FOR, given_key, key_reused
from sessions_app.api.common.operations import operation
from sessions_app.api.common.waiting import (
    EVENT_STREAM,
    Ending,
    Wait,
    cut_short,
    respond_when_over,
    stream_at_once,
    stream_until_over,
)
from sessions_app.attachments.staging import staging
from sessions_app.core.encryption import same_edition
from sessions_app.models import ApiKey, IdempotentRequest, Turn
from sessions_app.rules.permissions import Scope

_RETRIED_WITHIN = timedelta(minutes=2)  # of the turn's end

_CHAT_HEADER = OpenApiParameter("X-Chat-Id", str, "header", description="The chat whose history is kept.")


class Repeats:
    """With `Idempotency-Key`, a repeat is recognised for a day. The official clients send no key but number
    their attempts: a later one joins the first one's turn, unless its outcome was already returned."""

    def __init__(self, request: Request, key: ApiKey) -> None:
        self._tenant_id, self._given = key.tenant_id, given_key(request)
        self._attempt = request.headers.get("X-Stainless-Retry-Count")
        body = read_body(request._request)
        is_large = len(body) > settings.THROUGHLINE_MAX_BODY_BYTES
        self._fingerprint = _digest(
            request.headers.get("X-Chat-Id", ""), hashlib.sha256(body).hexdigest() if is_large else body.hex()
        )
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


class ChatCompletions(OpenAIView):
    replays_posts = False  # `Repeats` does it instead, since a repeat must be able to wait and to stream

    @extend_schema(parameters=[_CHAT_HEADER])
    @operation(
        "Ask an agent, in the form of OpenAI's Chat Completions",
        Scope.MESSAGES,
        body=NewCompletion,
        responses={200: ChatCompletion, (200, EVENT_STREAM): OpenApiTypes.STR, **ERROR_RESPONSES},
    )
    def post(self, request: Request) -> HttpResponseBase:
        require_small_apart_from_images(read_body(request._request))
        question = read_question(self.json_body(), request.headers.get("X-Chat-Id", ""))
        agent, repeats = self.agent_named(question.model), Repeats(request, self.key)
        with staging(self.tenant.pk) as stage:
            asked = repeats.once(lambda: ask(agent, question, stage))
        if repeats.is_repeat:
            self.headers["Idempotent-Replayed"] = "true"
        heading = {
            "id": f"chatcmpl-{asked.turn_id or uuid4().hex}",
            "created": int(time.time()),
            "model": agent.slug,
        }
        chunks = Chunks(heading, include_usage=question.include_usage)

        def conclude(ending: Ending) -> Answer:
            if ending is not Ending.FINISHED:
                raise cut_short(ending, asked.turn_id, should_retry=repeats.are_recognised)
            repeats.note_received()
            return answer_to(asked)

        def respond(ending: Ending) -> HttpResponse:
            return JsonResponse(conclude(ending).as_completion(heading))

        if asked.turn_id is None and question.stream:
            return stream_at_once(chunks, conclude(Ending.FINISHED))
        if asked.turn_id is None:
            return respond(Ending.FINISHED)
        turn = (self.tenant.pk, asked.turn_id, settings.THROUGHLINE_COMPLETION_WAIT_SECONDS)
        if question.stream:
            return stream_until_over(self, Wait(*turn, conclude), asked.session_id, chunks)
        return respond_when_over(self, Wait(*turn, respond), error_response)
