"""An answer, and its form as a `chat.completion`."""

from dataclasses import dataclass
from typing import Any

from rest_framework import serializers

from channels_app.api.openai.asking import Asked, gone, reply_without_turn
from channels_app.api.openai.errors import failure_of
from sessions_app.api.results import reply_of
from sessions_app.models import InboundMessage, Turn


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
    def source(self) -> dict[str, str | None]:
        return {
            "session_id": self.turn.session_id if self.turn else None,
            "turn_id": self.turn.pk if self.turn else None,
            "notice": self.notice or None,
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
    if asked.turn_id is None:
        return Answer(reply_without_turn(asked))
    turn = Turn.objects.filter(pk=asked.turn_id).first()
    if turn is None:
        raise gone()
    if turn.status != Turn.Status.COMPLETED:
        raise failure_of(turn)
    notices = InboundMessage.objects.filter(pk=asked.inbound_id).values_list("notice", flat=True)
    # Most clients show only the content, so without a reply the turn's notice is the content.
    return Answer(reply_of(turn) or turn.notice, turn, "\n".join(filter(None, (*notices, turn.notice))))
