"""A Messages API server. It signs its thinking for one model and system prompt, and checks it on return."""

import hashlib

from tests.fakes.model import FakeModel, pieces, require, sse, text_of

USAGE = {"input_tokens": 100, "output_tokens": 10}
FIELDS = {
    *("model", "messages", "max_tokens", "system", "stream", "cache_control", "thinking", "metadata"),
    *("stop_sequences", "tools", "tool_choice", "service_tier", "output_config", "speed", "diagnostics"),
}
BLOCK_FIELDS = {
    "text": {"type", "text", "cache_control"},
    "thinking": {"type", "thinking", "signature"},
    "redacted_thinking": {"type", "data"},
}
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class FakeAnthropic(FakeModel):
    path = "/v1/messages"
    ping = sse({"type": "ping"}, "ping")

    def __init__(self, api_key="sk-ant-fake-key", *, unknown_fields=(), redacts=False):
        super().__init__(api_key)
        self.base_url = self.url
        self.unknown_fields = unknown_fields
        self.redacts = redacts  # a redacted block follows each thinking block

    def validate(self, request, body):
        require(request.headers.get("anthropic-version"), "anthropic-version: header is required")
        for name in body:
            known = name in FIELDS and name not in self.unknown_fields
            require(known, f"{name}: Extra inputs are not permitted")
        require(isinstance(body.get("max_tokens"), int), "max_tokens: Field required")
        budget = body.get("thinking", {}).get("budget_tokens", 0)
        require(body["max_tokens"] > budget, "`max_tokens` must be greater than `thinking.budget_tokens`")
        blocks = _blocks(body.get("system", []))
        for index, message in enumerate(body["messages"]):
            require(
                message.keys() == {"role", "content"}, f"messages.{index}: Extra inputs are not permitted"
            )
            require(message["role"] in ("user", "assistant"), f"messages.{index}.role: Unexpected role")
            require(message["content"], f"messages.{index}: all messages must have non-empty content")
            blocks += _blocks(message["content"])
        require(body["messages"][-1]["role"] == "user", "The conversation must end with a user message")
        for block in blocks:
            _validate_block(body, block)
        _validate_markers(
            [holder["cache_control"] for holder in (*blocks, body) if "cache_control" in holder]
        )

    def error_body(self, refusal):
        kind = refusal.code or ERROR_TYPES.get(refusal.status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": refusal.message}}

    def opening(self, body, reply):
        message = {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": [],
        }
        usage = {"usage": {**_usage(reply), "output_tokens": 1}} if reply.usage else {}
        yield _event("message_start", message=message | usage)
        yield self.ping
        for index, (block, deltas) in enumerate(self._content(body, reply)):
            yield _event("content_block_start", index=index, content_block=block)
            for delta in deltas:
                yield _event("content_block_delta", index=index, delta=delta)
            yield _event("content_block_stop", index=index)

    def ending(self, body, reply):
        counts = {"input_tokens": None, "output_tokens": _usage(reply).get("output_tokens")}
        usage = {"usage": counts} if reply.usage else {}
        yield _event("message_delta", delta={"stop_reason": reply.finish or "end_turn"}, **usage)
        yield _event("message_stop")

    def _content(self, body, reply):
        if reply.reasoning:
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(reply.reasoning)]
            deltas.append({"type": "signature_delta", "signature": _sign(body, reply.reasoning)})
            yield {"type": "thinking", "thinking": "", "signature": ""}, deltas
            if self.redacts:
                yield {"type": "redacted_thinking", "data": _sign(body, "redacted")}, []
        yield (
            {"type": "text", "text": ""},
            [{"type": "text_delta", "text": text} for text in pieces(reply.text)],
        )


def _event(kind, **fields):
    return sse({"type": kind, **fields}, kind)


def _usage(reply):
    return reply.usage if isinstance(reply.usage, dict) else USAGE


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _sign(body, thinking):
    return hashlib.sha256(
        ascii((body["model"], text_of(body.get("system", "")), thinking)).encode()
    ).hexdigest()


def _validate_block(body, block):
    require(block.keys() <= BLOCK_FIELDS.get(block.get("type"), set()), "Extra inputs are not permitted")
    if block["type"] == "text":
        require(block["text"].strip(), "text content blocks must contain non-whitespace text")
    elif block["type"] == "thinking":
        signed = block.get("signature") == _sign(body, block["thinking"])
        require(signed, "Invalid `signature` in `thinking` block")
    else:
        require(block["data"] == _sign(body, "redacted"), "Invalid `data` in `redacted_thinking` block")


def _validate_markers(markers):
    require(len(markers) <= 4, "A maximum of 4 blocks with cache_control may be provided")
    require(all(marker.get("type") == "ephemeral" for marker in markers), "cache_control.type: invalid")
    lifetimes = [marker.get("ttl", "5m") for marker in markers]
    require(set(lifetimes) <= {"5m", "1h"}, "cache_control.ttl: Input should be '5m' or '1h'")
    require(
        lifetimes == sorted(lifetimes), "a ttl='1h' cache_control block must not come after a ttl='5m' one"
    )
