"""An answer, as a `chat.completion` or as a stream of chunks."""

import json
from dataclasses import dataclass
from typing import Any

from rest_framework import serializers

from channels_app.api.openai.asking import Asked, gone, reply_without_turn
from channels_app.api.openai.errors import error_body, failure_of
from sessions_app.api.common.problems import as_problem
from sessions_app.api.common.results import reply_with_links
from sessions_app.attachments.rows import files_sent_in
from sessions_app.conversations.serializers import SentFileSerializer
from sessions_app.events.live.deltas import AnswerSoFar, Delta, News
from sessions_app.models import InboundMessage, Turn

_DONE = b"data: [DONE]\n\n"
_BETWEEN_TEXTS = "\n\n"


class CompletionAnswer(serializers.Serializer):
    role = serializers.CharField()
    content = serializers.CharField(allow_blank=True)
    refusal = serializers.CharField(allow_null=True)


class CompletionChoice(serializers.Serializer):
    index = serializers.IntegerField()
    message = CompletionAnswer()
    logprobs = serializers.DictField(allow_null=True)
    finish_reason = serializers.CharField()


class CompletionUsage(serializers.Serializer):
    prompt_tokens = serializers.IntegerField()
    completion_tokens = serializers.IntegerField()
    total_tokens = serializers.IntegerField()
    prompt_tokens_details = serializers.DictField(child=serializers.IntegerField())


class CompletionSource(serializers.Serializer):
    session_id = serializers.CharField(allow_null=True)
    turn_id = serializers.CharField(allow_null=True)
    notice = serializers.CharField(allow_null=True)
    attachments = SentFileSerializer(many=True, required=False)


class ChatCompletion(serializers.Serializer):
    id = serializers.CharField()
    object = serializers.CharField()
    created = serializers.IntegerField()
    model = serializers.CharField()
    choices = CompletionChoice(many=True)
    usage = CompletionUsage()
    throughline = CompletionSource()


@dataclass(frozen=True)
class Answer:
    text: str
    turn: Turn | None = None
    notice: str = ""
    files: Any = ()

    @property
    def usage(self) -> dict[str, Any]:
        turn = self.turn or Turn()
        return {
            "prompt_tokens": turn.total_tokens - turn.output_tokens,
            "completion_tokens": turn.output_tokens,
            "total_tokens": turn.total_tokens,
            "prompt_tokens_details": {"cached_tokens": turn.cache_read_tokens},
        }

    @property
    def source(self) -> dict[str, Any]:
        return {
            "session_id": self.turn.session_id if self.turn else None,
            "turn_id": self.turn.pk if self.turn else None,
            "notice": self.notice or None,
            **({"attachments": self.files} if self.files else {}),
        }

    @property
    def finish_reason(self) -> str:
        return "length" if self.turn and self.turn.cut_off else "stop"

    def as_completion(self, heading: dict[str, Any]) -> dict[str, Any]:
        message = {"role": "assistant", "content": self.text, "refusal": None}
        return heading | {
            "object": "chat.completion",
            "choices": [
                {"index": 0, "message": message, "logprobs": None, "finish_reason": self.finish_reason}
            ],
            "usage": self.usage,
            "throughline": self.source,
        }


def answer_to(asked: Asked) -> Answer:
    """Call it once the turn has ended. Raises if there is no answer."""
    notices = InboundMessage.objects.filter(pk=asked.inbound_id).values_list("notice", flat=True)
    if asked.turn_id is None:
        return Answer(reply_without_turn(asked), notice="".join(notices))
    turn = Turn.objects.filter(pk=asked.turn_id).first()
    if turn is None:
        raise gone()
    if turn.status != Turn.Status.COMPLETED:
        raise failure_of(turn)
    notice = "\n".join(filter(None, (*notices, turn.notice)))
    files = SentFileSerializer(files_sent_in(turn), many=True).data
    # Most clients show only the content, so without a reply the turn's notice is the content.
    return Answer(reply_with_links(turn) or turn.notice, turn, notice, files)


class Chunks:
    """The protocol cannot take text back. If a retried answer starts with what was already sent, the stream
    continues it. Otherwise the new answer follows as a new paragraph."""

    def __init__(self, heading: dict[str, Any], *, include_usage: bool) -> None:
        self._heading = heading | {"object": "chat.completion.chunk"}
        self._include_usage = include_usage
        self._answer = AnswerSoFar()
        self._sent = ""  # since the last break between texts
        self._has_breaks = False

    def opening(self) -> bytes:
        return self._chunk({"role": "assistant", "content": ""})

    def more(self, news: News) -> bytes:
        if not isinstance(news, Delta):
            return b""
        text = self._answer.add(news)
        return b"" if self._sent.startswith(text) else self._catch_up(text)

    def closing(self, outcome: Answer) -> bytes:
        events = self._catch_up(outcome.text)
        source = outcome.source | ({"reply": outcome.text} if self._has_breaks else {})
        events += self._chunk({}, outcome.finish_reason, throughline=source)
        if self._include_usage:
            events += _event(self._heading | {"choices": [], "usage": outcome.usage})
        return events + _DONE

    def failure(self, error: Exception) -> bytes:
        return _event(error_body(as_problem(error))) + _DONE

    def _catch_up(self, text: str) -> bytes:
        if text.startswith(self._sent):
            content = text[len(self._sent) :]
        else:
            content, self._has_breaks = _BETWEEN_TEXTS + text, True
        self._sent = text
        return self._chunk({"content": content}) if content else b""

    def _chunk(self, delta: dict[str, str], finish_reason: str | None = None, **more: Any) -> bytes:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
        usage = {"usage": None} if self._include_usage else {}
        return _event(self._heading | {"choices": [choice], **usage, **more})


def _event(data: dict[str, Any]) -> bytes:
    # ASCII, since some readers take U+2028 for the end of a line.
    return b"data: %s\n\n" % json.dumps(data, separators=(",", ":")).encode()
