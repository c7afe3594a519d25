"""Reading a Chat Completions request. An unsupported option is refused only if it shapes the answer."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.conf import settings
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from sessions_app.api.common.bodies import too_large
from sessions_app.attachments.limits import MAX_FILES_PER_MESSAGE
from sessions_app.backends.base import File
from sessions_app.backends.media import decoded
from sessions_app.core.text import one_line, storable
from sessions_app.core.validation import Choice, ExternalId, Flag, LongText

_INSTRUCTION_ROLES = ("system", "developer")
_NO_TOOLS = "Tools that the client runs are not supported. The agent runs its own."
_ONLY_TEXT = "Only text is supported."
_BASE64 = re.compile(rb";base64,[\w+/=\\-]{100,}")


class LenientSerializer(serializers.Serializer):
    """Ignores unknown keys, and reads a null as a missing key."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping):
            data = {key: value for key, value in data.items() if value is not None}
        return super().to_internal_value(data)


@extend_schema_field({"oneOf": [{"type": "string"}, {"type": "array", "items": {"type": "object"}}]})
class Content(serializers.Field):
    """A string, or a list of parts. A user's may have pictures, which `CompletionMessage` takes out."""

    def to_internal_value(self, data: Any) -> str:
        text = "\n".join(map(_text_of, data)) if isinstance(data, list) else data
        return LongText().to_internal_value(text)


def _text_of(part: Any) -> str:
    if isinstance(part, str):
        return part
    kind = part.get("type") if isinstance(part, Mapping) else None
    if kind not in ("text", "refusal"):
        raise serializers.ValidationError(
            f"Only text and a user's images are taken. This has a part of type {one_line(repr(kind), 40)}."
        )
    if not isinstance(text := part.get(kind), str):
        raise serializers.ValidationError(f"A {kind} part needs a string in `{kind}`.")
    return text


class CompletionMessage(LenientSerializer):
    role = Choice([*_INSTRUCTION_ROLES, "user", "assistant"])
    content = Content(default="")

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and (
            data.get("role") in ("tool", "function") or data.get("tool_calls") or data.get("function_call")
        ):
            raise serializers.ValidationError({"non_field_errors": [_NO_TOOLS]})
        if _role_of(data) != "user" or not isinstance(parts := data.get("content"), list):
            return super().to_internal_value(data)
        values = super().to_internal_value({**data, "content": [one for one in parts if not _is_image(one)]})
        if len(images := list(filter(_is_image, parts))) > MAX_FILES_PER_MESSAGE:
            raise serializers.ValidationError({"content": [f"At most {MAX_FILES_PER_MESSAGE} images."]})
        return values | {"images": tuple(map(_image_in, images))}


def _is_image(part: Any) -> bool:
    return isinstance(part, Mapping) and part.get("type") == "image_url"


def _image_in(part: Mapping[str, Any]) -> File:
    given = part.get("image_url")
    url = given.get("url") if isinstance(given, Mapping) else given
    if not (isinstance(url, str) and url[:5].lower() == "data:" and (content := decoded(url))):
        why = "An image must be a data URL in base64. No address is fetched."
    elif len(content) > (limit := settings.THROUGHLINE_MAX_ATTACHMENT_BYTES):
        why = f"An image is larger than the limit of {limit:,} bytes."
    else:
        return File("", url[5:100].partition(";")[0], content)
    raise serializers.ValidationError({"content": [why]})


def require_small_apart_from_images(body: bytes) -> None:
    """Before it is parsed. Only pictures may make a body larger than other routes take."""
    limit, in_images = settings.THROUGHLINE_MAX_BODY_BYTES, 0
    for found in _BASE64.finditer(body) if len(body) > limit else ():
        in_images += found.end() - found.start()
    if len(body) - in_images > limit:
        raise too_large("Without its images, the body", limit)


@extend_schema_field(CompletionMessage)
class UnreadMessage(serializers.Field):
    """Validated later: in a chat, only the last message must be readable."""

    def to_internal_value(self, data: Any) -> Any:
        return data


class StreamOptions(LenientSerializer):
    include_usage = Flag(default=False)


class NewCompletion(LenientSerializer):
    model = serializers.CharField(help_text="The agent's slug.")
    messages = serializers.ListField(child=UnreadMessage(), min_length=1, max_length=2048)
    user = ExternalId(default="", help_text="Names the chat, unless X-Chat-Id does.")
    stream = Flag(default=False)
    stream_options = StreamOptions(required=False)


class Said(NamedTuple):
    place: int  # in the request's `messages`
    role: str
    text: str
    images: Sequence[File] = ()


@dataclass(frozen=True)
class Question:
    model: str
    chat_id: str  # empty if the request's messages are the conversation
    user_id: str
    instructions: str
    said: list[Said]  # the last is the user's
    unreadable: list[int]  # the places of earlier messages in a chat, such as audio
    stream: bool
    include_usage: bool


def read_question(body: dict[str, Any], chat_header: str) -> Question:
    serializer = NewCompletion(data=body)
    serializer.is_valid(raise_exception=True)
    if unsupported := _unsupported(body):
        raise serializers.ValidationError(unsupported)
    values = serializer.validated_data
    chat_id = _chat_id(chat_header) or values["user"]
    given = values["messages"]
    spoken = [index for index, one in enumerate(given) if _role_of(one) not in _INSTRUCTION_ROLES]
    messages, unreadable = {}, []
    for index, one in enumerate(given):
        try:
            messages[index] = _message(given, index)
        except serializers.ValidationError:
            # A client resends its history, so refusing an earlier message would end the chat for good.
            if not chat_id or index in spoken[-1:]:
                raise
            if _role_of(one) not in ("assistant", "tool", "function"):
                unreadable.append(index)
    texts = [one for one in messages.values() if one.text.strip() or one.images]
    if not spoken or messages[spoken[-1]].role != "user" or messages[spoken[-1]] not in texts:
        raise serializers.ValidationError({"messages": "The last message must be the user's, and not blank."})
    return Question(
        model=values["model"],
        chat_id=chat_id,
        user_id=values["user"] or chat_id,
        instructions="\n\n".join(one.text for one in texts if one.role in _INSTRUCTION_ROLES),
        said=[one for one in texts if one.role not in _INSTRUCTION_ROLES],
        unreadable=unreadable,
        stream=values["stream"],
        include_usage=values.get("stream_options", {}).get("include_usage", False),
    )


def _unsupported(body: dict[str, Any]) -> dict[str, str]:
    def offers(tools: str, choice: str) -> bool:
        return bool(body.get(tools)) and body.get(choice) != "none"

    checks = {
        "tools": (offers("tools", "tool_choice"), _NO_TOOLS),
        "functions": (offers("functions", "function_call"), _NO_TOOLS),
        "n": (body.get("n") not in (None, 1), "Only one choice is supported."),
        "response_format": (body.get("response_format") not in (None, {}, {"type": "text"}), _ONLY_TEXT),
        "modalities": (body.get("modalities") not in (None, [], ["text"]), _ONLY_TEXT),
        "logprobs": (bool(body.get("logprobs")), "Log probabilities are not supported."),
    }
    return {name: why for name, (is_asked_for, why) in checks.items() if is_asked_for}


def _role_of(message: Any) -> str:
    return str(message.get("role")).strip().lower() if isinstance(message, Mapping) else ""


def _message(given: list[Any], index: int) -> Said:
    serializer = CompletionMessage(data=given[index])
    if not serializer.is_valid():
        raise serializers.ValidationError({"messages": {str(index): serializer.errors}})
    values = serializer.validated_data
    return Said(index, values["role"], storable(values["content"]), values.get("images", ()))


def _chat_id(header: str) -> str:
    with suppress(UnicodeError):
        # WSGI reads headers as Latin-1, and the same id in `user` must name the same chat.
        header = header.encode("latin-1").decode()
    if problem := ExternalId(required=False).problem_with(header):
        raise serializers.ValidationError({"X-Chat-Id": problem})
    return header
