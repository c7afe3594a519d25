"""A Chat Completions server. Its options turn on the habits of particular compatible servers."""

from itertools import pairwise

from tests.fakes.model import FakeModel, pieces, require, sse, text_of

USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
ROLES = ("system", "developer", "user", "assistant")


class FakeOpenAI(FakeModel):
    path = "/v1/chat/completions"
    ping = b": keep-alive\n\n"

    def __init__(
        self,
        api_key="sk-fake-openai-key",
        *,
        unknown_fields=(),
        alternating_roles=False,
        reasoning_field="reasoning_content",
        reasoning_back="accepted",  # or "required", "refused"
    ):
        super().__init__(api_key)
        self.base_url = f"{self.url}/v1"
        self.unknown_fields = unknown_fields
        self.alternating_roles = alternating_roles
        self.reasoning_field = reasoning_field
        self.reasoning_back = reasoning_back

    def validate(self, request, body):
        for name in self.unknown_fields:
            hint = " Use 'max_completion_tokens' instead." if name == "max_tokens" else ""
            require(name not in body, f"Unsupported parameter: '{name}'.{hint}")
        require(not {"max_tokens", "max_completion_tokens"} <= body.keys(), "Set only one token limit")
        for index, message in enumerate(body["messages"]):
            self._validate_message(f"messages.{index}", message)
        roles = [message["role"] for message in body["messages"]]
        require(roles[-1] == "user", "The last message must be a user message")
        if self.alternating_roles:
            alternate = all(first != second for first, second in pairwise(roles))
            require(alternate, "Conversation roles must alternate user/assistant/user/assistant/...")

    def _validate_message(self, where, message):
        require(message.get("role") in ROLES, f"{where}.role: invalid value")
        require(text_of(message.get("content") or "").strip(), f"{where}.content: must not be empty")
        known = {"role", "content", "name"}
        if message["role"] == "assistant" and self.reasoning_back != "refused":
            known.add(self.reasoning_field)
            passed_back = self.reasoning_back != "required" or message.get("reasoning_content")
            require(passed_back, "The reasoning_content in the thinking mode must be passed back to the API.")
        for name in message:
            require(name in known, f"{where}: property '{name}' is unsupported")

    def error_body(self, refusal):
        kind = "server_error" if refusal.status >= 500 else "invalid_request_error"
        return {"error": {"message": refusal.message, "type": kind, "code": refusal.code or None}}

    def opening(self, body, reply):
        yield _delta(body, {"role": "assistant", "content": ""})
        for piece in pieces(reply.reasoning):
            yield _delta(body, {"content": None, self.reasoning_field: piece})
        for piece in pieces(reply.text):
            yield _delta(body, {"content": piece})

    def ending(self, body, reply):
        yield _delta(body, {}, reply.finish or "stop")
        if reply.usage and body.get("stream_options", {}).get("include_usage"):
            yield _chunk(body, [], USAGE if reply.usage is True else reply.usage)
        yield b"data: [DONE]\n\n"


def _delta(body, delta, finish=None):
    return _chunk(body, [{"index": 0, "delta": delta, "finish_reason": finish}])


def _chunk(body, choices, usage=None):
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": body["model"]}
    return sse({**head, "choices": choices, "usage": usage})
