"""OpenAI itself: the Responses API beside Chat Completions. The SDK's types judge each request."""

import hashlib
import re
import typing
from collections import abc
from functools import cache
from itertools import count, pairwise

from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from typing_extensions import get_type_hints, is_typeddict

from tests.fakes.media import require_image, require_pdf
from tests.fakes.model import (
    Refused,
    event_stream,
    pieces,
    require,
    require_tool_name,
    require_unique,
    sse,
    text_of,
)
from tests.fakes.openai import FakeOpenAI, holds_an_object

TOOLS_NEED_RESPONSES = (
    "Function tools with reasoning_effort are not supported for gpt-5.6 in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
)
NONE_REFUSED = (
    "Unsupported value: 'reasoning_effort' does not support 'none' with this model. "
    "Supported values are: 'minimal', 'low', 'medium', and 'high'."
)
_hints = cache(lambda shape: get_type_hints(shape, include_extras=True))


class FakeResponses(FakeOpenAI):
    """As for gpt-5.6, Chat Completions takes tools only without reasoning. Nothing is ever stored."""

    def __init__(self, api_key="sk-fake-openai-key", *, takes_none=True, has_responses=True):
        super().__init__(api_key)
        self.takes_none = takes_none
        self.has_responses = has_responses  # a gateway may not
        self.organisation = "org-1"  # only it can read the reasoning that it encrypted
        self.events = []
        self._item_numbers = count(1)
        self._led_to = {}  # the id of each reasoning item, and of the item after it

    def handle(self, request):
        if request.path != "/v1/responses" or not self.has_responses:
            return super().handle(request)
        try:
            self.check_key(request)
            self._validate_request(request.json)
        except Refused as refused:
            return self._refuse(refused.refusal)
        return self.answer(request.json)

    def validate(self, request, body):
        super().validate(request, body)
        effort = body.get("reasoning_effort")
        require(effort != "none" or self.takes_none, NONE_REFUSED, code="unsupported_value")
        require(effort == "none" or "tools" not in body, TOOLS_NEED_RESPONSES)

    def default_step(self, body):
        if "input" not in body:
            return super().default_step(body)
        return f"re: {body['input'][-1].get('output') or text_of(body['input'][-1]['content'])}"

    def _validate_request(self, body):
        require(fits(body, ResponseCreateParamsStreaming), "The request does not fit the SDK's types")
        require(body.get("model") and body.get("input"), "Missing required parameter: 'model' or 'input'.")
        require(body.get("max_output_tokens", 16) >= 16, "Invalid 'max_output_tokens': below minimum value")
        functions = [tool for tool in body.get("tools", ()) if tool["type"] == "function"]
        for function in functions:
            require_tool_name("tools.name", function["name"])
        require_unique([function["name"] for function in functions], "Tool names")
        items = body["input"]
        require_unique([item["id"] for item in items if "id" in item], "Item ids")
        for item in items:
            self._validate_item(item)
        for item, following in pairwise([{}, *items, {}]):
            leads_to = self._led_to.get(item.get("id"))
            if item.get("type") == "reasoning" and "id" in item:
                alone = f"Item '{item['id']}' was provided without its required following item."
                require(following.get("id") == leads_to, alone)
            elif following.get("id") in self._led_to.values():
                raise Refused(f"Item '{following['id']}' was provided without its required 'reasoning' item.")
        calls, outputs = (
            [item["call_id"] for item in items if item["type"] == kind]
            for kind in ("function_call", "function_call_output")
        )
        require_unique(calls, "Call ids")
        require(calls == outputs, "No tool output found for function call.")

    def _validate_item(self, item):
        if item["type"] == "reasoning":
            stored = f"Item with id '{item['id']}' not found. Items are not persisted when `store` is false."
            require(item.get("encrypted_content"), stored, 404)
            is_ours = item["encrypted_content"] == self._encrypted(item["id"])
            require(is_ours, "The encrypted content could not be verified.", code="invalid_encrypted_content")
        elif item["type"] == "function_call":
            require_tool_name("input.name", item["name"])
            require(holds_an_object(item["arguments"]), "input.arguments: must be JSON")
        elif item["type"] == "message" and isinstance(item["content"], list):
            for part in item["content"]:
                is_output = part["type"] in ("output_text", "refusal")
                require(is_output == (item["role"] == "assistant"), f"Invalid value: '{part['type']}'.")
                if url := part.get("image_url") or part.get("file_data"):
                    inline = re.fullmatch(r"data:([\w/]+);base64,(.+)", url)
                    require(inline, "Expected a data URL")
                    (require_image if part["type"] == "input_image" else require_pdf)(*inline.groups())

    def _encrypted(self, item_id):
        return hashlib.sha256(f"{self.organisation} {item_id}".encode()).hexdigest()

    def _send_reply(self, body, reply):
        if "input" not in body:
            return super()._send_reply(body, reply)
        return self.stream_of(self.items_of(reply), reply, body["model"])

    def items_of(self, reply):
        items = [self.thought(reply.reasoning)] if reply.reasoning else []
        if reply.text:
            items.append(self.message(reply.text, "commentary" if reply.tool_calls else "final_answer"))
        for call in reply.tool_calls:
            fields = {"call_id": call.id, "name": call.name, "arguments": call.raw_arguments}
            items.append(self.item("function_call", "fc", status="completed", **fields))
        return items

    def item(self, kind, prefix, **fields):
        return {"type": kind, "id": f"{prefix}_{next(self._item_numbers)}", **fields}

    def thought(self, summary):
        item = self.item("reasoning", "rs", summary=[{"type": "summary_text", "text": summary}])
        return item | {"encrypted_content": self._encrypted(item["id"])}

    def message(self, text, phase, *, refuses=False):
        part = {"type": "output_text", "text": text, "annotations": []}
        content = [{"type": "refusal", "refusal": text} if refuses else part]
        return self.item("message", "msg", role="assistant", status="completed", phase=phase, content=content)

    def stream_of(self, items, reply, model="m1"):
        """`reply` says how it ends: its `finish` is the reason why the response is incomplete."""
        for item, following in pairwise(items):
            if item["type"] == "reasoning":
                self._led_to[item["id"]] = following["id"]

        def chunks():
            for number, (kind, fields) in enumerate(_events(items, reply, model)):
                self.events.append(event := {"type": f"response.{kind}", "sequence_number": number, **fields})
                yield sse(event, event["type"])
            yield from self.broken_off(reply)

        return event_stream(chunks())


def _events(items, reply, model):
    response = {"id": "resp_1", "object": "response", "created_at": 1, "model": model, "output": []}
    response |= {"status": "in_progress", "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    yield "created", {"response": response}
    for index, item in enumerate(items):
        yield "output_item.added", {"output_index": index, "item": _announced(item)}
        for kind, fields in _deltas(item):
            yield kind, {"output_index": index, "item_id": item["id"], **fields}
        if not reply.cut:
            yield "output_item.done", {"output_index": index, "item": item}
    if reply.cut:
        return
    ending = {"status": "completed", "output": items}
    if reply.usage:
        ending["usage"] = usage(100, 10) if reply.usage is True else reply.usage
    if reply.error:
        ending |= {"status": "failed", "error": {"code": reply.error.code, "message": reply.error.message}}
    elif reply.finish:
        ending |= {"status": "incomplete", "incomplete_details": {"reason": reply.finish}}
    yield ending["status"], {"response": response | ending}


def _announced(item):
    blank = {"content": [], "summary": [], "arguments": "", "status": "in_progress"}
    blank["encrypted_content"] = item.get("encrypted_content", "")[:8]
    return item | {name: value for name, value in blank.items() if name in item}


def _deltas(item):
    for piece in pieces(item.get("arguments", "")):
        yield "function_call_arguments.delta", {"delta": piece}
    for index, part in enumerate(item.get("summary", ())):
        yield "reasoning_summary_part.added", {"summary_index": index, "part": part | {"text": ""}}
        for piece in pieces(part["text"]):
            yield "reasoning_summary_text.delta", {"summary_index": index, "delta": piece}
    for index, part in enumerate(item.get("content", ())):
        field, more = ("refusal", {}) if part["type"] == "refusal" else ("text", {"logprobs": []})
        yield "content_part.added", {"content_index": index, "part": part | {field: ""}}
        for piece in pieces(part[field]):
            yield f"{part['type']}.delta", {"content_index": index, "delta": piece, **more}
        yield "content_part.done", {"content_index": index, "part": part}


def usage(prompt, output, *, read=0, written=0):
    return {
        "input_tokens": prompt,
        "input_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
        "output_tokens": output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": prompt + output,
    }


def fits(value, shape):
    """Whether JSON has a type of the SDK's. Pydantic would pass unknown keys, and not look into iterables."""
    origin, arguments = typing.get_origin(shape), typing.get_args(shape)
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        return fits(value, arguments[0])
    if origin is typing.Union:
        return any(fits(value, one) for one in arguments)
    if origin is typing.Literal:
        return value in arguments
    if origin is dict:
        return isinstance(value, dict) and all(fits(one, arguments[1]) for one in value.values())
    if origin in (list, abc.Iterable, abc.Sequence):
        return isinstance(value, list) and all(fits(one, arguments[0]) for one in value)
    if is_typeddict(shape):
        hints = _hints(shape)
        required = {name for name, hint in hints.items() if typing.get_origin(hint) is typing.Required}
        has_its_keys = isinstance(value, dict) and required <= value.keys() <= hints.keys()
        return has_its_keys and all(fits(one, hints[name]) for name, one in value.items())
    return isinstance(value, int | float if shape is float else shape)
