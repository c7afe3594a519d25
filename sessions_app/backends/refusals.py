"""The table of providers' refusals: how each is known, what it means, and which repairs may cure it.

It is read from the top, and the first matching row that has a meaning ends the reading. Providers disagree
about status codes, so words come first. A source of the form owner/repo#n is a thread on GitHub that quotes
the refusal. tests/sessions_app/backends/refusal_samples.py has bodies for every row.
"""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass

from sessions_app.backends.base import Failure
from sessions_app.backends.replay import PARAMETER_QUIRKS, Quirk, Quirks

_LONGEST_TEXT_READ = 4000


@dataclass(frozen=True, kw_only=True)
class Row:
    name: str
    source: str
    # Patterns, in which a space stands for a space, "_", "-" or nothing. With no `words`, any will do.
    words: tuple[str, ...] = ()  # any of them
    unless: tuple[str, ...] = ()
    statuses: Container[int] = range(1000)
    means: Failure | None = None
    is_rate_limit: bool = False
    blames_media: bool = False
    # The first of these that changes the request is tried. If none does, the next matching row's are.
    repairs: tuple[Quirk, ...] = ()
    after: Quirk | None = None  # the repairs are only for a request that already had this one
    backend: str = ""  # and only for this back end

    def matches(self, status: int, text: str) -> bool:
        is_worded_so = not self.words or _has_any(self.words, text)
        return status in self.statuses and is_worded_so and not _has_any(self.unless, text)


def _refusal_of(parameter: str) -> tuple[str, ...]:
    name = rf"\b{parameter.replace('_', '[._]')}\b"
    verdict = r"(unsupported|not support|unknown param|unrecognized|incompatible|deprecated|not permitted"
    verdict += r"|may only be set|no endpoints found)"
    return f"{verdict}.{{0,120}}{name}", f"{name}.{{0,40}}{verdict}"


_HTTP = "what the status means in HTTP"
_TOOLS = r"(tools|tool (use|calls|calling)|function (calls|calling))"

TABLE = (
    Row(
        name="our default output limit is too high",
        source="deepseek-ai/DeepSeek-V3#69, continuedev/continue#6080, AIDotNet/OpenCowork#82",
        words=(r"max (output |new |completion )?tokens", r"output tokens|in the (output|completion)"),
        statuses=(400, 402, 413, 422, 500),
        repairs=(Quirk.SMALL_OUTPUT_LIMIT,),
    ),
    # Limits and credit
    Row(
        name="one request is larger than a minute's allowance, so waiting cannot help",
        source="assafelovic/gpt-researcher#985 (Groq), vanna-ai/vanna-flask#11 (OpenAI)",
        words=(r"request too large for.{0,200}per min",),
        unless=(r"try again in|\bused \d",),
        means=Failure.CONTEXT_OVERFLOW,
    ),
    Row(
        name="an allowance for hours or longer is used up",
        source="ogkalu2/comic-translate#403, continuedev/continue#9570 (Gemini); "
        "can1357/oh-my-pi, rate-limit.ts (OpenRouter, Z.ai, Qwen)",
        words=(
            r"PerDayPer|per day per|free models per day|limit: 0,",
            r"usage limit (has been )?reached|(weekly|monthly) limit exhausted|使用上限",
            r"reached your.{0,30} usage limit|free allocated quota|quota exhausted",
        ),
        means=Failure.NO_BALANCE,
    ),
    Row(
        name="a spend limit is reached",
        source="the anthropic package's EnforcedSpendLimitReachedError; can1357/oh-my-pi#5418",
        words=(r"spend(ing)? (limit|cap)|specified (\w+ )?api usage limits|budget (has been )?exceeded",),
        means=Failure.NO_BALANCE,
    ),
    Row(
        name="a per-minute limit that is worded as an empty balance",
        source="can1357/oh-my-pi, rate-limit.ts (Qwen); letterstory/lettertrace#34 (Gemini)",
        words=(r"#token-limit|throttling\W+allocation quota", r"resource exhausted|retry in \d|PerMinutePer"),
        unless=(r"credits are depleted",),
        means=Failure.UNAVAILABLE,
        is_rate_limit=True,
    ),
    Row(
        name="no credit",
        source="chatanywhere/GPT_API_free#229 (OpenAI), alibaba/spring-ai-alibaba#1146 (Qwen); "
        "NousResearch/hermes-agent, error_classifier.py",
        words=(
            r"insufficient (\w+ )?(quota|balance|credit|funds)|exceeded (your )?current quota",
            r"(credit|account) balance|balance (is )?(insufficient|not enough|too low|depleted|exhausted)",
            r"billing (error|hard limit|not active)|out of funds",
            r"(out of|have any|all available|no usable) credits|credits (\w+ ){0,2}(exhausted|depleted)",
            r"arrearage|overdue|payment required|余额不足|欠费|额度(不足|已用尽|已用完)",
        ),
        means=Failure.NO_BALANCE,
    ),
    Row(name="status 402", source=_HTTP, statuses=(402,), means=Failure.NO_BALANCE),
    Row(
        name="status 429",
        source="elizaOS/eliza#4040 (Groq)",
        statuses=(429,),
        means=Failure.UNAVAILABLE,
        is_rate_limit=True,
    ),
    Row(
        name="a rate limit under another status",
        source="the openai package's ResponseError; NousResearch/hermes-agent, error_classifier.py",
        words=(
            r"rate limit(ed| exceeded| reached| error)|throttling (error|exception)",
            r"too many requests|too many tokens, please wait",
        ),
        means=Failure.UNAVAILABLE,
        is_rate_limit=True,
    ),
    # Which of OpenAI's two APIs to call
    Row(
        name="tools with reasoning need the Responses API",
        source="BerriAI/litellm#34569, pipecat-ai/pipecat#4043",
        words=(r"tools with reasoning effort are not supported",),
        repairs=(Quirk.NO_REASONING_WITH_TOOLS, Quirk.RESPONSES_API, Quirk.NO_TOOLS),
        means=Failure.BAD_REQUEST,
    ),
    Row(
        name="reasoning cannot be turned off",
        source="Kilo-Org/cloud#3807, openai/codex#6647",
        words=(r"reasoning_effort", r"\Wnone\W* is not supported"),
        after=Quirk.NO_REASONING_WITH_TOOLS,
        repairs=(Quirk.RESPONSES_API, Quirk.NO_TOOLS),
    ),
    Row(
        name="the model is on the other API only",
        source="n8n-io/n8n#18352, Laisky/one-api#88; the commit log of NousResearch/hermes-agent (Azure)",
        words=(
            r"only supported in \W?v1/responses|not supported (with|by|in) the responses api",
            r"requested operation is unsupported",
        ),
        repairs=(Quirk.RESPONSES_API, Quirk.NO_RESPONSES_API),
    ),
    Row(
        name="the server has no /responses",
        source=_HTTP,
        statuses=(404, 405, 501),
        unless=(r"model not found|deployment not found|item with id|no endpoints found",),
        repairs=(Quirk.NO_RESPONSES_API,),
    ),
    # The key
    Row(
        name="the server saw no key",
        source="can1357/oh-my-pi#6510, jundot/omlx#379",
        words=(r"(missing|no) api key|api key (is )?(required|missing)|x-api-key",),
        statuses=(400, 401, 403),
        repairs=(Quirk.KEY_IN_X_API_KEY,),
    ),
    Row(
        name="a Messages server may not know bearer tokens",
        source="can1357/oh-my-pi#1737, jundot/omlx#379",
        statuses=(401,),
        backend="anthropic",
        repairs=(Quirk.KEY_IN_X_API_KEY,),
    ),
    Row(name="status 401", source=_HTTP, statuses=(401,), means=Failure.BAD_KEY),
    Row(
        name="a bad key under another status",
        source="cequence-io/openai-scala-client#109 (Gemini); NousResearch/hermes-agent, error_classifier.py",
        words=(
            r"(invalid|incorrect|missing|expired) (x )?api key|api key (is )?(not valid|invalid|expired)",
            r"authentication (error|fail)|login fail|account deactivated|organization has been disabled",
            r"无效的令牌|令牌已过期|身份验证失败",
        ),
        means=Failure.BAD_KEY,
    ),
    Row(name="a passing status", source=_HTTP, statuses=(408, 409, 425), means=Failure.UNAVAILABLE),
    # Size and content
    Row(
        name="the request has too many bytes",
        source="@earendil-works/pi-ai, overflow.js (Anthropic)",
        statuses=(413,),
        means=Failure.CONTEXT_OVERFLOW,
        blames_media=True,
    ),
    Row(
        name="the history exceeds the model's window",
        source="@earendil-works/pi-ai, overflow.js; anomalyco/opencode, provider-error.ts; "
        "litellm, exception_mapping_utils.py; tashfeenahmed/freellmapi#873; leookun/cursor-byok#129",
        words=(
            r"context (length|window|size|limit)|(exceeds|room to answer in) the context|max model len",
            r"(prompt|input) (is )?too long|prompt exceeds max|\W1261\)|reduce the length of the messages",
            r"maximum (allowed )?(prompt|model|input) length|range of input length|request entity too large",
            r"(input|prompt) (token|tokens|length)\b.{0,40}exceed|maximum number of (input )?tokens",
            r"exceeded model token limit|token limit exceeded|too many (input )?tokens",
            r"more than max tokens allowed|current length is \d+ while limit|max_new_tokens\W* must be",
            r"超过最大长度|上下文长度|prompt 超长",
        ),
        means=Failure.CONTEXT_OVERFLOW,
    ),
    Row(
        name="a content filter",
        source="666ghj/BettaFish#108 (DeepSeek), QwenLM/qwen-code#2905; the openai package's ResponseError; "
        "litellm, exception_mapping_utils.py (Azure)",
        words=(
            r"content (management )?(filter|policy)|responsible ai policy|our safety system|usage polic",
            r"content exists risk|data inspection failed|inappropriate content|considered high risk",
            r"flagged|(bio|cyber|misalignment)_policy|(input|output) new sensitive|\W1301\)|敏感",
        ),
        means=Failure.CONTENT_REFUSED,
    ),
    # Tools
    Row(
        name="the model takes no tools",
        source="Kilo-Org/kilocode#9006 (OpenRouter), cline/cline#460 (Ollama), vllm-project/vllm#9986, "
        "ggml-org/llama.cpp#10920, agno-agi/agno#3505 (Gemini), agno-agi/agno#137 (Groq)",
        words=(
            rf"(not|n't|found that) support \W?({_TOOLS}|function call|functions)\b",
            rf"(?<![\w.]){_TOOLS}['\"`]? (is |are )?(not |un)(supported|enabled)",
            r"(unsupported|unknown|unrecognized) (param\w*|request arguments? supplied)\W+tools\b(?![.\[]\d)",
            r"(?<![\w.])tools: extra inputs|enable-auto-tool-choice|--jinja|不支持(工具|函数)调用",
        ),
        # These refuse one tool, or one way of using tools.
        unless=(
            r"(parallel|built in|hosted|custom|multiple|strict|forced) (tool|function)|schema|tools[.\[]\d",
        ),
        repairs=(Quirk.NO_TOOLS,),
    ),
    Row(
        name="earlier calls need a tool to be defined",
        source="onyx-dot-app/onyx#7842 (Bedrock)",
        words=(r"must define tools|toolConfig field must be defined|without \W?tools=",),
        repairs=(Quirk.TOOLS_REQUIRED,),
    ),
    Row(
        name="the form of a call's id",
        source="editor-code-assistant/eca#233 (Mistral)",
        words=(r"tool call id was|tool_(use|calls)\W+(\d+\W+)?id\b|call_id\W+.{0,20}too long",),
        repairs=(Quirk.SHORT_CALL_IDS,),
    ),
    # The order of messages
    Row(
        name="no system prompt",
        source="google-gemini/deprecated-generative-ai-python#278",
        words=(r"developer instruction is not enabled|system role (is )?not supported",),
        repairs=(Quirk.NO_SYSTEM_ROLE,),
    ),
    Row(
        name="roles must alternate",
        source="weaviate/Verba#150 (vLLM)",
        words=(r"must alternate|alternating|successive user|consecutive (user|messages)",),
        repairs=(Quirk.ALTERNATING_ROLES,),
    ),
    Row(
        name="no user message right after a tool's result",
        source="datapizza-labs/datapizza-ai#98 (Mistral)",
        words=(r"role \W?user\W? after role \W?tool",),
        repairs=(Quirk.NO_USER_AFTER_TOOL,),
    ),
    # Reasoning
    Row(
        name="a call lacks its thought signature",
        source="TokenRhythm/opensquilla#225 (Gemini)",
        words=(r"missing (a )?\W?thought_signature",),
        repairs=(Quirk.CALL_SIGNATURE_REQUIRED,),
    ),
    Row(
        name="a tool loop must begin with thinking",
        source="lbjlaq/Antigravity-Manager#139 (Anthropic)",
        words=(r"must start with a thinking block|expected \W?thinking\W? or",),
        repairs=(Quirk.THINKING_MUST_LEAD,),
    ),
    Row(
        name="the model takes no thinking budget",
        source="earendil-works/pi#3297 (Anthropic)",
        words=(r"thinking\.type\.enabled\W* is not supported",),
        repairs=(Quirk.ADAPTIVE_THINKING,),
    ),
    Row(
        name="the model has no reasoning to encrypt",
        source="NousResearch/hermes-agent#23450, pydantic/pydantic-ai#2865 (Azure)",
        words=(r"encrypted content is not supported",),
        repairs=(Quirk.NO_ENCRYPTED_REASONING,),
    ),
    Row(
        name="the ids of earlier output items",
        source="NousResearch/hermes-agent#10217, NousResearch/hermes-agent#102282, vercel/ai#13211 (Azure)",
        words=(r"item with id.{0,100}not found|provided without its required|input\[\d+\]\.(id|status)\b",),
        repairs=(Quirk.NO_ITEM_IDS, Quirk.STALE_REPLAY),
    ),
    Row(
        name="earlier reasoning is no longer valid",
        source="openai/codex#8145, anthropics/claude-code#10627, anomalyco/opencode#4832 (Gemini)",
        words=(
            r"(corrupted|invalid).{0,20}signature|signature is (not valid|invalid)|encrypted content",
            r"thinking\W* block|content\W+\d+\W+((redacted_)?thinking|signature)",
        ),
        repairs=(Quirk.STALE_REPLAY,),
    ),
    Row(
        name="earlier answers must have reasoning",
        source="crewAIInc/crewAI#5878 (DeepSeek)",
        words=(r"reasoning_content.{0,60}(passed back|missing)|missing\W+reasoning_content",),
        repairs=(Quirk.REASONING_REQUIRED,),
    ),
    # Fields of the request
    *(
        Row(
            name=f"the model does not take {parameter}",
            source="decolua/9router#560, UKGovernmentBEIS/inspect_ai#3721, zed-industries/zed#36094, "
            "ChatGPTNextWeb/NextChat#6569",
            words=_refusal_of(parameter),
            repairs=(quirk,),
        )
        for quirk, parameter in PARAMETER_QUIRKS.items()
    ),
    Row(
        name="earlier answers may not have reasoning",
        source="NousResearch/hermes-agent#11089, vercel/ai#8057 (Groq)",
        words=(r"""reasoning_(content|details)|['"`.]reasoning\b""",),  # a field, not a model's name
        repairs=(Quirk.REASONING_REFUSED,),
    ),
    Row(
        name="max_tokens has another name",
        source="langflow-ai/openrag#398 (OpenAI)",
        words=(r"max_completion_tokens\W* instead|use \W*max_completion_tokens",),
        repairs=(Quirk.MAX_COMPLETION_TOKENS,),
    ),
    Row(
        name="no stream_options",
        source="openai/openai-agents-python#442 (Mistral), QuantumNous/new-api#418",
        words=(r"stream_options|include_usage",),
        repairs=(Quirk.NO_STREAM_OPTIONS,),
    ),
    Row(
        name="no cache_control at the top level",
        source="UKGovernmentBEIS/inspect_ai#3851 (Bedrock)",
        words=(r"cache_control",),
        repairs=(Quirk.NO_AUTOMATIC_CACHING,),
    ),
    # What is left
    Row(
        name="a gateway does not pass /responses on",
        source="CherryHQ/cherry-studio#6170",
        words=(
            r"not implemented|/responses|responses api|invalid url",
            r"\b(endpoint|route|path)\b.{0,40}not (found|supported|allowed)",
            r"unsupported (endpoint|route|path)",
        ),
        after=Quirk.RESPONSES_API,
        repairs=(Quirk.NO_RESPONSES_API,),
    ),
    Row(
        name="a local server refuses media as if it had broken",
        source="xorbitsai/inference#5169 (llama.cpp)",
        words=(r"image|vision|multi modal|mmproj|pdf|图片|图像|多模态",),
        statuses=range(500, 1000),
        means=Failure.UNAVAILABLE,
        blames_media=True,
    ),
    Row(name="a server error", source=_HTTP, statuses=range(500, 1000), means=Failure.UNAVAILABLE),
    Row(
        name="status 403 from the API, not a firewall's page",
        source=_HTTP,
        statuses=(403,),
        unless=(r"\A\s*<",),
        backend="anthropic",
        repairs=(Quirk.KEY_IN_X_API_KEY,),
        means=Failure.BAD_KEY,
    ),
    Row(name="any other refusal", source=_HTTP, means=Failure.BAD_REQUEST),
)


def matching_rows(status: int, text: str) -> list[Row]:
    """The last one has a meaning."""
    rows = []
    for row in TABLE:
        if row.matches(status, text[:_LONGEST_TEXT_READ]):
            rows.append(row)
            if row.means:
                break
    return rows


def repairs_in(rows: list[Row], backend: str, made: Quirks) -> Iterator[Quirk]:
    for row in rows:
        if row.backend in ("", backend) and (row.after is None or row.after in made):
            yield from (repair for repair in row.repairs if repair not in made)


def _has_any(patterns: tuple[str, ...], text: str) -> bool:
    return any(re.search(one.replace(" ", "[ _-]?"), text, re.IGNORECASE | re.DOTALL) for one in patterns)
