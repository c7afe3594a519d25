"""What providers send, by the row of the table that should know it. The row names the sources.

Long messages are shortened. A message that was quoted alone is put in the vendor's usual envelope, and a
code that was quoted alone gets a message that tells nothing.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from tests.fakes.openai_responses import NONE_REFUSED, TOOLS_NEED_RESPONSES

RATE_LIMIT, OVERFLOW, BYTES, MEDIA = "rate limit", "overflow", "too many bytes", "media"


@dataclass
class Sample:
    status: int
    body: dict | list | bytes
    # The turn's error code, one of the four names above, or a test that a request must pass to be answered.
    outcome: str | Callable[[dict], object]
    api: str = "chat"  # or "messages"; "responses" on OpenAI's own address; "gateway" for both of OpenAI's
    extra_body: dict = field(default_factory=dict)
    warning: str = ""  # how the concession starts
    wait: float | None = None
    before: Callable[[dict], object] = lambda call: True  # only such requests are refused


def error(message, kind="invalid_request_error", code=None, param=None):
    return {"error": {"message": message, "type": kind, "param": param, "code": code}}


def anthropic(message, kind="invalid_request_error", **more):
    return {"type": "error", "error": {"type": kind, "message": message, **more}}


def google(code, status, message, *details):
    return [{"error": {"code": code, "message": message, "status": status, "details": list(details)}}]


def mistral(message, kind, code):
    return {"object": "error", "message": message, "type": kind, "param": None, "code": code}


def through_openrouter(inner, code=400):
    metadata = {"raw": inner if isinstance(inner, str) else json.dumps(inner), "provider_name": "Upstream"}
    return {"error": {"message": "Provider returned error", "code": code, "metadata": metadata}}


def gemini_quota(quota_id, delay, message=""):
    violations = {
        "@type": "type.googleapis.com/google.rpc.QuotaFailure",
        "violations": [{"quotaId": quota_id}],
    }
    retry = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}
    return google(429, "RESOURCE_EXHAUSTED", QUOTA + message, violations, retry)


def qwen_quota(message):
    link = " For details, see: https://help.aliyun.com/zh/model-studio/error-code#token-limit"
    return error(message + link, "insufficient_quota", "insufficient_quota")


def groq_limit(message):
    upgrade = " Need more tokens? Upgrade to Dev Tier today at https://console.groq.com/settings/billing"
    return error(message + upgrade, "tokens", "rate_limit_exceeded")


def lacks(text):
    return lambda call: text not in json.dumps(call)


def has(text):
    return lambda call: text in json.dumps(call)


def on_responses(call):
    return "input" in call and call["tools"]


def on_chat(call):
    return "messages" in call and call["tools"]


def roles(call):
    return " ".join(message["role"] for message in call["messages"])


def no_tools(status, body, api="chat"):
    def is_taken(call):
        return "tools" not in call and lacks('"tool_call')(call) and has("was called with")(call)

    return Sample(status, body, is_taken, api, warning="Tools are off")


def parameter(name, value, message, api="chat", status=400):
    sent_as = '"effort"' if (name, api) == ("reasoning_effort", "responses") else f'"{name}"'
    sample = Sample(status, error(message), lacks(sent_as), api, {name: value}, f"{name} in extra_body")
    return f"the model does not take {name}", sample


QUOTA = "You exceeded your current quota, please check your plan and billing details."
PER_MINUTE = "GenerateRequestsPerMinutePerProjectPerModel-FreeTier"
GROQ = (
    "model `llama-3.1-8b-instant` in organization `org_1` service tier `on_demand` on tokens per minute (TPM)"
)
INCOMPATIBLE = "Model incompatible request arguments supplied: frequency_penalty, presence_penalty, top_p"
BUDGET = {"thinking": {"type": "enabled", "budget_tokens": 2000}}
USER_AFTER_TOOL = mistral("Unexpected role 'user' after role 'tool'", "invalid_request_message_order", "3230")
OVERFLOWS = [
    "prompt is too long: 213462 tokens > 200000 maximum",
    "Input is too long for requested model.",
    "Your input exceeds the context window of this model",
    "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)",
    "This model's maximum prompt length is 131072 but the request contains 537812 tokens",
    "Please reduce the length of the messages or completion",
    "the request exceeds the available context size, try increasing it",
    "prompt token count of 130000 exceeds the limit of 128000",
    "invalid params, context window exceeds limit",
    "Your request exceeded model token limit: 262144 (requested: 291351)",
    "Input length 131393 exceeds the maximum allowed input length of 131040 tokens.",
    "tokens in request more than max tokens allowed",
    "Prompt exceeds max length",
    "Current length is 9000 while limit is 8192",
    "`inputs` tokens + `max_new_tokens` must be <= 4096",
]

SAMPLES = {
    "our default output limit is too high": [
        Sample(400, body, lambda call: call["max_tokens"] <= 8192, "messages", warning="Answers have a lower")
        for body in (
            error("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]"),
            anthropic("input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000"),
        )
    ],
    "one request is larger than a minute's allowance, so waiting cannot help": [
        Sample(
            413,
            groq_limit(
                f"Request too large for {GROQ}: Limit 6000, Requested 12328, please reduce your message."
            ),
            OVERFLOW,
        ),
        Sample(
            429,
            error("Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 342389."),
            OVERFLOW,
        ),
    ],
    "an allowance for hours or longer is used up": [
        Sample(429, body, "no_balance")
        for body in (
            gemini_quota("GenerateRequestsPerDayPerProjectPerModel-FreeTier", "58s"),
            gemini_quota(PER_MINUTE, "45s", "\n* Quota exceeded for metric: requests, limit: 0, model: g"),
            {"error": {"message": "Rate limit exceeded: free-models-per-day.", "code": 429}},
            {"error": {"code": "1308", "message": "已达到 5 小时的使用上限。"}},
            qwen_quota("Free allocated quota exceeded."),
        )
    ],
    "a spend limit is reached": [
        Sample(429, body, "no_balance", "messages")
        for body in (
            anthropic(
                "Try later.", "rate_limit_error", details={"error_code": "enforced_spend_limit_reached"}
            ),
            anthropic(
                "Try later.", "rate_limit_error", details={"error_code": "contract_spend_limit_reached"}
            ),
            anthropic("This request would exceed your account's monthly spend limit.", "rate_limit_error"),
        )
    ],
    "a per-minute limit that is worded as an empty balance": [
        Sample(429, qwen_quota(QUOTA), RATE_LIMIT),
        Sample(429, qwen_quota("Allocated quota exceeded, please increase your quota limit."), RATE_LIMIT),
        Sample(429, gemini_quota(PER_MINUTE, "38s"), RATE_LIMIT, wait=38),
        Sample(400, through_openrouter(gemini_quota(PER_MINUTE, "38s")), RATE_LIMIT, wait=38),
    ],
    "no credit": [
        Sample(429, error(QUOTA, "insufficient_quota", "insufficient_quota"), "no_balance", "responses"),
        Sample(429, google(429, "RESOURCE_EXHAUSTED", "Your prepayment credits are depleted."), "no_balance"),
        Sample(400, {"code": "Arrearage"}, "no_balance"),
    ],
    "status 402": [Sample(402, b"", "no_balance")],
    "status 429": [
        Sample(
            429,
            groq_limit(f"Rate limit reached for {GROQ}: Limit 6000, Used 5034. Please try again in 1m4.5s."),
            RATE_LIMIT,
            wait=64.5,
        ),
        Sample(429, through_openrouter("z-ai/glm is temporarily rate-limited upstream.", 429), RATE_LIMIT),
    ],
    "a rate limit under another status": [
        Sample(
            200, {"type": "error", "code": "rate_limit_exceeded", "message": "Slow."}, RATE_LIMIT, "responses"
        ),
        Sample(
            400,
            {"message": "ThrottlingException: Too many tokens, please wait before trying again."},
            RATE_LIMIT,
        ),
    ],
    "tools with reasoning need the Responses API": [
        Sample(
            400,
            body,
            lambda call: call["tools"] and call.get("reasoning_effort") == "none",
            warning="Reasoning is off",
        )
        for body in (
            error(TOOLS_NEED_RESPONSES, param="reasoning_effort"),
            through_openrouter(error(TOOLS_NEED_RESPONSES, param="reasoning_effort")),
        )
    ],
    "reasoning cannot be turned off": [
        Sample(400, error(NONE_REFUSED), on_responses, "gateway", before=has('"none"'))
    ],
    "the model is on the other API only": [
        Sample(400, error("The requested operation is unsupported."), on_responses, "gateway"),
        Sample(
            404,
            error("This model is only supported in v1/responses and not in v1/chat/completions."),
            on_responses,
            "gateway",
        ),
        Sample(
            400,
            error(
                "The requested model 'm1' is not supported with the Responses API.", code="model_not_found"
            ),
            on_chat,
            "responses",
            {"reasoning_effort": "none"},
        ),
    ],
    "the server has no /responses": [
        Sample(
            404,
            {"error": {"code": "404", "message": "Resource not found"}},
            on_chat,
            "responses",
            {"reasoning_effort": "none"},
        )
    ],
    "a gateway does not pass /responses on": [
        Sample(
            400,
            error("not implemented"),
            lambda call: "input" not in call,
            "gateway without none",
            warning="Tools are off",
        )
    ],
    "the server saw no key": [
        Sample(401, anthropic("Missing API key.", "AuthError"), has('"x-api-key"'), api)
        for api in ("chat", "messages")
    ],
    "a Messages server may not know bearer tokens": [
        Sample(401, b"Unauthorized", has('"x-api-key"'), "messages")
    ],
    "status 401": [
        Sample(401, error("Incorrect API key provided", code="invalid_api_key"), "bad_key", "responses")
    ],
    "a bad key under another status": [
        Sample(
            400, google(400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."), "bad_key"
        )
    ],
    "a passing status": [Sample(408, b"", "unavailable")],
    "the request has too many bytes": [
        Sample(413, anthropic("Request exceeds the maximum size", "request_too_large"), BYTES, "messages")
    ],
    "the history exceeds the model's window": [
        *(Sample(400, error(message), OVERFLOW) for message in OVERFLOWS),
        Sample(400, {"error": {"code": "1261", "message": ""}}, OVERFLOW),
        Sample(
            400,
            {
                "code": 20015,
                "message": "number of input tokens (204703) has exceeded max_prompt_tokens (202752) limit.",
            },
            OVERFLOW,
        ),
        Sample(400, through_openrouter(anthropic(OVERFLOWS[0])), OVERFLOW),
        Sample(400, error(OVERFLOWS[2], code="context_length_exceeded"), OVERFLOW, "responses"),
    ],
    "a content filter": [
        Sample(400, body, "content_refused")
        for body in (
            error("Content Exists Risk"),
            error(
                "<400> InternalError.Algo.DataInspectionFailed: Input text data may contain inappropriate "
                "content."
            ),
            error("Your request was rejected as a result of our safety system."),
            {"error": {"code": "1301", "message": ""}},
        )
    ],
    "the model takes no tools": [
        no_tools(
            404,
            {
                "error": {
                    "message": 'No endpoints found that support tool use. Try disabling "question".',
                    "code": 404,
                }
            },
        ),
        no_tools(400, error("codellama:latest does not support tools")),
        no_tools(400, error("codellama:latest does not support tools"), "messages"),
        no_tools(
            400,
            error('"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'),
        ),
        no_tools(500, {"code": 500, "message": "Unsupported param: tools", "type": "server_error"}),
        no_tools(
            400, google(400, "INVALID_ARGUMENT", "Function calling is not enabled for models/gemma-3-12b-it")
        ),
        no_tools(400, error("`tools` is not supported with this model")),
    ],
    "earlier calls need a tool to be defined": [
        Sample(
            400,
            {"message": "The toolConfig field must be defined when using toolUse and toolResult."},
            has('"tools"'),
            "chat without scheduling",
        )
    ],
    "the form of a call's id": [
        Sample(
            400,
            mistral(
                "Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9.",
                "invalid_function_call",
                "3280",
            ),
            lacks("call_1"),
        )
    ],
    "no system prompt": [
        Sample(
            400,
            google(400, "INVALID_ARGUMENT", "Developer instruction is not enabled for models/gemini-pro"),
            lambda call: call["messages"][0] == {"role": "user", "content": "Be brief."},
        )
    ],
    "roles must alternate": [
        Sample(
            400,
            mistral(
                "Conversation roles must alternate user/assistant/user/assistant/...", "BadRequestError", 400
            ),
            lambda call: "user user" not in roles(call),
        )
    ],
    "no user message right after a tool's result": [
        Sample(400, body, lambda call: "tool user" not in roles(call))
        for body in (USER_AFTER_TOOL, through_openrouter(USER_AFTER_TOOL))
    ],
    "a call lacks its thought signature": [
        Sample(
            400,
            google(
                400, "INVALID_ARGUMENT", "Function call is missing a thought_signature in functionCall parts."
            ),
            has("skip_thought_signature_validator"),
        )
    ],
    "a tool loop must begin with thinking": [
        Sample(
            400,
            anthropic(
                "messages.5.content.0.type: Expected `thinking` or `redacted_thinking`, but found `text`."
            ),
            lacks("budget_tokens"),
            "messages",
            BUDGET,
            "Thinking is off",
        )
    ],
    "the model takes no thinking budget": [
        Sample(
            400,
            anthropic(
                '"thinking.type.enabled" is not supported for this model. Use "thinking.type.adaptive".'
            ),
            has("adaptive"),
            "messages",
            BUDGET,
            "The thinking budget",
        )
    ],
    "the model has no reasoning to encrypt": [
        Sample(
            400,
            error("Encrypted content is not supported with this model.", param="include"),
            lacks('"include"'),
            "responses",
        )
    ],
    "the ids of earlier output items": [
        Sample(
            404,
            error("Item with id 'rs_1' not found. Items are not persisted when store is set to false."),
            lambda call: lacks("rs_1")(call) and has('"encrypted_content"')(call),
            "responses",
        )
    ],
    "earlier reasoning is no longer valid": [
        Sample(
            400,
            error(
                "The encrypted content gAAA...DQ== could not be verified.", code="invalid_encrypted_content"
            ),
            lacks('"encrypted_content"'),
            "responses",
        ),
        Sample(
            400,
            anthropic("messages.1.content.0: Invalid `signature` in `thinking` block"),
            lacks("signature"),
            "messages",
        ),
        Sample(
            400,
            {
                "type": "error",
                "error": {
                    "type": "request_fail",
                    "upstream_error": anthropic("Invalid `signature` in `thinking` block"),
                },
            },
            lacks("signature"),
            "messages",
        ),
    ],
    "earlier answers must have reasoning": [
        Sample(
            400,
            error("The `reasoning_content` in the thinking mode must be passed back to the API."),
            lambda call: all(
                "reasoning_content" in one for one in call["messages"] if one["role"] == "assistant"
            ),
        )
    ],
    "earlier answers may not have reasoning": [
        Sample(
            400,
            error(
                "'messages.4' : for 'role:assistant' the following must be satisfied"
                "[('messages.4' : property 'reasoning_content' is unsupported)]"
            ),
            lacks("reasoning_content"),
        )
    ],
    "max_tokens has another name": [
        Sample(
            400,
            error(
                "Unsupported parameter: 'max_tokens' is not supported with this model. "
                "Use 'max_completion_tokens' instead."
            ),
            has("max_completion_tokens"),
        )
    ],
    "no stream_options": [
        Sample(
            422,
            mistral(
                {"detail": [{"type": "extra_forbidden", "loc": ["body", "stream_options"]}]},
                "invalid_request_error",
                None,
            ),
            lacks("stream_options"),
        )
    ],
    "no cache_control at the top level": [
        Sample(
            400,
            {"message": "cache_control: Extra inputs are not permitted"},
            lambda call: "cache_control" not in call,
            "messages",
            warning="Only the system prompt",
        )
    ],
    "a local server refuses media as if it had broken": [
        Sample(
            500,
            error("image input is not supported - hint: you may need to provide the mmproj", "server_error"),
            MEDIA,
        )
    ],
    "a server error": [
        Sample(529, anthropic("Overloaded", "overloaded_error"), "unavailable", "messages"),
        Sample(400, through_openrouter(anthropic("Overloaded", "overloaded_error")), "unavailable"),
    ],
    "status 403 from the API, not a firewall's page": [
        Sample(403, error("No.", "permission_error"), "bad_key")
    ],
    "any other refusal": [
        Sample(403, b"<html>Blocked</html>", "bad_request"),
        Sample(404, error("The model does not exist.", code="model_not_found"), "bad_request", "responses"),
    ],
}
for name, sample in (
    parameter("temperature", 0.16, "Unsupported value: 'temperature' does not support 0.16 with this model."),
    parameter("temperature", 0, "`temperature` is deprecated for this model.", "messages"),
    parameter("top_p", 0.5, INCOMPATIBLE),
    parameter("frequency_penalty", 1, INCOMPATIBLE),
    parameter("presence_penalty", 1, INCOMPATIBLE),
    parameter(
        "reasoning_effort",
        "minimal",
        "Unsupported value: 'minimal' is not supported with the 'gpt-5.1' model. (reasoning.effort)",
        "responses",
    ),
    parameter(
        "tool_choice",
        "required",
        "No endpoints found that support the provided 'tool_choice' value.",
        status=404,
    ),
    # Known wordings, with another parameter's name in them.
    parameter("top_k", 5, "`top_k` is deprecated for this model.", "messages"),
    parameter(
        "parallel_tool_calls",
        False,
        "Unsupported parameter: 'parallel_tool_calls' is not supported with this model.",
    ),
):
    SAMPLES.setdefault(name, []).append(sample)
