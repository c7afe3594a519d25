"""The markers that open models write around reasoning, tool calls and turns.

A server normally takes them out. They reach us when its parser is missing or does not recognise them.
A source is a file in SGLang 1.0.1 (`sglang/srt`), vLLM 0.36.0 (`vllm`) or llama.cpp (`models/templates`).
"""

from dataclasses import dataclass
from enum import Enum, auto


class Kind(Enum):
    REASONING = auto()
    CALL = auto()
    OTHER_TURN = auto()  # the model went on to write the user's or a tool's part
    TOKEN = auto()  # it encloses nothing, or text for the user


@dataclass(frozen=True)
class Marker:
    kind: Kind
    opening: str  # regular expressions, with `\Z` where a reply may stop inside the marker
    closing: str
    source: str
    may_open_in_prompt: bool = False  # then the reply has only the closing marker


THINK = r"(?:mm:|seed:|ernie:|ifm\|)?think(?:ing|_fast|_faster)?(?::\w{1,20})?"
_TOOL_CALL = r"(?:(?:minimax|seed|ernie):|ifm\||(?:longcat|zyphra|iquest)_)?tool_call"
_FUNCTION_CALL = r"(?:atem:|dots_)?function_calls?"
# A tag that anyone might write is a call only if a call's body follows: JSON, a tag or a name.
_BODY = r"(?=\s*+(?:[{\[<\]]|[\w.-]{1,80}+(?:\s*+[<({]|[ ]*+\n|\Z))|\s++\Z)"
_BAR = r" ?[|｜‖]{1,2} ?"
_DSML = rf"{_BAR}(?:DSML|GCML){_BAR}"
_HEADER_WORDS = r"(?:[a-z][a-zA-Z0-9_.=:/ -]{0,100}+)?"
_HEADER = rf"(?:<\|(?:start|channel|constrain)\|>{_HEADER_WORDS}){{1,4}}(?:<\|message\|>|\Z)"
_IN_HEADER = r"(?=<\|(?:start|channel)\|>)(?:(?!<\|message\|>).){0,160}?"
_MESSAGE_END = r"<\|(?:end|eom|eot|call|return)\|>|(?=<\|(?:start|channel)\|>)"
_ROLE = (
    r"(?:<\|(?:im_start|start_header_id|start_of_role)\|>|<start_of_turn>|<\|turn>|<seed:bos>|<SPECIAL_11>)"
)
_ROLE_END = r"(?:<\|(?:end_header_id|end_of_role)\|>)?"
_OWN_TURN = r"(?i:assistant|model)"

# The first row that matches at a place wins.
MARKERS = {
    "DeepSeek, Qwen, GLM, Kimi K2, MiniMax, Seed, ERNIE, Hunyuan, Nemotron, Granite, K2": Marker(
        Kind.REASONING,
        f"<{THINK}>",
        f"</{THINK}>",
        "SGLang parser/reasoning_parser.py; vLLM parser/seed_oss.py",
        may_open_in_prompt=True,
    ),
    "Kimi VL": Marker(
        Kind.REASONING, "◁think▷", "◁/think▷", "SGLang parser/reasoning_parser.py", may_open_in_prompt=True
    ),
    "Kimi K3": Marker(
        Kind.REASONING,
        r"<\|open\|>think<\|sep\|>",
        r"<\|close\|>think<\|sep\|>",
        "SGLang function_call/kimik3_format.py",
        may_open_in_prompt=True,
    ),
    "Mistral": Marker(
        Kind.REASONING,
        r"\[THINK\]",
        r"\[/THINK\]",
        "SGLang parser/reasoning_parser.py",
        may_open_in_prompt=True,
    ),
    "Gemma 4": Marker(
        Kind.REASONING,
        r"<\|channel>(?:thought)?",
        r"<channel\|>",
        "vLLM parser/gemma4.py",
        may_open_in_prompt=True,
    ),
    "Command": Marker(
        Kind.REASONING,
        r"<\|START_THINKING\|>",
        r"<\|END_THINKING\|>",
        "vLLM parser/cohere_command.py",
        may_open_in_prompt=True,
    ),
    "Apertus": Marker(
        Kind.REASONING, r"<\|inner_prefix\|>", r"<\|inner_suffix\|>", "SGLang parser/reasoning_parser.py"
    ),
    "PLaMo": Marker(
        Kind.REASONING,
        r"<\|plamo:begin_think:plamo\|>",
        r"<\|plamo:end_think:plamo\|>",
        "vLLM parser/plamo3.py",
        may_open_in_prompt=True,
    ),
    "Ergo": Marker(Kind.REASONING, "<ctrl1>", "<ctrl2>", "SGLang parser/reasoning_parser.py"),
    "Inkling": Marker(
        Kind.REASONING, r"<\|content_thinking\|>", r"<\|end_message\|>", "SGLang parser/inkling_tokenizer.py"
    ),
    "Apriel": Marker(
        Kind.REASONING,
        r"\A\s*+Here are my reasoning steps:(?=(?s:.*)\[BEGIN FINAL)",
        r"\[BEGIN FINAL RESPONSE\]",
        "llama.cpp Apriel-1.6-15b-Thinker-fixed.jinja",
        may_open_in_prompt=True,
    ),
    "Granite 3.2": Marker(
        Kind.REASONING,
        r"\A\s*+Here(?: is|'s) my thought process:(?=(?s:.*)Here(?: is|'s) my response:)",
        r"Here(?: is|'s) my response:",
        "vLLM reasoning/granite_reasoning_parser.py",
    ),
    "gpt-oss, Muse": Marker(
        Kind.REASONING,
        rf"(?={_IN_HEADER}(?:\|>analysis(?! to=)|to=self)){_HEADER}|\A\s*+to=self<\|message\|>",
        _MESSAGE_END,
        "SGLang parser/harmony_parser.py; vLLM reasoning/muse_reasoning_parser.py",
    ),
    "gpt-oss without its special tokens": Marker(
        Kind.REASONING,
        r"\A\s*+(?:assistant)?analysis(?=(?s:.*)assistantfinal)",
        "assistantfinal",
        "SGLang parser/harmony_parser.py",
    ),
    "gpt-oss and Muse calls": Marker(
        Kind.CALL,
        rf"(?={_IN_HEADER}\bto=(?!user\b)){_HEADER}",
        _MESSAGE_END,
        "SGLang function_call/gpt_oss_detector.py",
    ),
    "DeepSeek V3.2 and V4, GigaChat 3.5": Marker(
        Kind.CALL,
        rf"<{_DSML}(?:\w*calls\b>?|invoke|parameter|\w*\Z)",
        rf"</{_DSML}(?:\w*calls>|(?:invoke|parameter)>(?!\s*+<))",
        "vLLM parser/deepseek_v41.py; NousResearch/hermes-agent#54283, #15453; lsdefine/GenericAgent#804",
    ),
    "DeepSeek V3 and R1, Step 3, Kimi K2": Marker(
        Kind.CALL,
        r"<[|｜]tool[▁_]calls?(?:_section)?[▁_]begin[|｜]>",
        r"<[|｜]tool[▁_](?:calls(?:_section)?[▁_]end[|｜]>|call[▁_]end[|｜]>(?!\s*+<))",
        "SGLang function_call/deepseekv3_detector.py, step3_detector.py, kimik2_detector.py",
    ),
    "Kimi K3 calls": Marker(
        Kind.CALL,
        r"<\|open\|>tools<\|sep\|>",
        r"<\|close\|>tools<\|sep\|>",
        "SGLang function_call/kimik3_format.py",
    ),
    "Hunyuan, Apriel and K2 calls": Marker(
        Kind.CALL,
        rf"<(?:ifm\|)?tool_calls(?::\w{{1,20}})?>{_BODY}",
        r"</(?:ifm\|)?tool_calls(?::\w{1,20})?>",
        "SGLang function_call/hunyuan_detector.py, k2_v3_detector.py",
    ),
    "Qwen, Hermes, GLM, Granite 4, MiniMax, Seed, ERNIE, LongCat, MiMo, Zaya": Marker(
        Kind.CALL,
        f"<{_TOOL_CALL}>{_BODY}",
        f"</{_TOOL_CALL}>",
        "vLLM parser/qwen3.py, glm47_moe.py, minimax_m2.py, seed_oss.py; SGLang function_call/*_detector.py",
    ),
    "Qwen Coder without its wrapper, MiniCPM": Marker(
        Kind.CALL,
        r"""<function(?:=[\w.-]{1,80}>(?=\s*+(?:[{<]|\Z))| name="[\w.-]{1,80}">(?=\s*+<param ))""",
        "</function>",
        "vLLM parser/qwen3.py; SGLang function_call/minicpm5_detector.py",
    ),
    "MiniMax without its wrapper": Marker(
        Kind.CALL,
        r"""<invoke name="[\w.-]{1,80}">(?=\s*+<parameter )""",
        "</invoke>",
        "vLLM parser/minimax_m2.py",
    ),
    "OLMo, Muse, dots, Granite 20B": Marker(
        Kind.CALL,
        f"<{_FUNCTION_CALL}>{_BODY}",
        f"</{_FUNCTION_CALL}>",
        "vLLM tool_parsers/olmo3_tool_parser.py, muse_tool_parser.py, dots_tool_parser.py",
    ),
    "Nemotron Nano 2": Marker(
        Kind.CALL, f"<TOOLCALL>{_BODY}", "</TOOLCALL>", "llama.cpp NVIDIA-Nemotron-Nano-v2.jinja"
    ),
    "Llama 3": Marker(
        Kind.CALL, r"<\|python_tag\|>", r"<\|eo[mt]_id\|>", "llama.cpp meta-llama-Llama-3.1-8B-Instruct.jinja"
    ),
    "Llama 4": Marker(
        Kind.CALL,
        r"<\|python_start\|>",
        r"<\|python_end\|>",
        "vLLM tool_parsers/llama4_pythonic_tool_parser.py",
    ),
    "Mistral calls": Marker(Kind.CALL, r"\[TOOL_CALLS\]", "</s>", "SGLang function_call/mistral_detector.py"),
    "Gemma 4 calls": Marker(Kind.CALL, r"<\|tool_call>", r"<tool_call\|>", "vLLM parser/gemma4.py"),
    "FunctionGemma": Marker(
        Kind.CALL,
        "<start_function_call>",
        "<end_function_call>",
        "vLLM tool_parsers/functiongemma_tool_parser.py",
    ),
    "Granite 3": Marker(
        Kind.CALL,
        r"<\|tool_call\|>",
        r"<\|end_of_text\|>",
        "llama.cpp ibm-granite-granite-3.3-2B-Instruct.jinja",
    ),
    "Phi-4 mini": Marker(
        Kind.CALL, r"\A\s*+functools(?=\[\s*+\{)", r"<\|end\|>", "vLLM tool_parsers/phi4mini_tool_parser.py"
    ),
    "Command calls": Marker(
        Kind.CALL, r"<\|START_ACTION\|>", r"<\|END_ACTION\|>", "vLLM parser/cohere_command.py"
    ),
    "LFM": Marker(
        Kind.CALL, r"<\|tool_call_start\|>", r"<\|tool_call_end\|>", "SGLang function_call/lfm2_detector.py"
    ),
    "InternLM": Marker(
        Kind.CALL, r"<\|action_start\|>", r"<\|action_end\|>", "SGLang function_call/internlm_detector.py"
    ),
    "Apertus calls": Marker(
        Kind.CALL,
        r"<\|tools_prefix\|>",
        r"<\|tools_suffix\|>",
        "SGLang function_call/apertus2509_detector.py",
    ),
    "PLaMo calls": Marker(
        Kind.CALL,
        r"<\|plamo:begin_tool_requests:plamo\|>",
        r"<\|plamo:end_tool_requests:plamo\|>",
        "vLLM parser/plamo3.py",
    ),
    "GigaChat 3": Marker(
        Kind.CALL,
        r"<\|function_call\|>|(?:\A|<\|message_sep\|>)\s*+function call<\|role_sep\|>",
        "</s>",
        "SGLang function_call/gigachat3_detector.py",
    ),
    "Inkling calls": Marker(
        Kind.CALL,
        r"(?:<\|message_model\|>[\w.-]{0,80}+)?<\|content_invoke_tool\w{0,5}\|>",
        r"<\|end_message\|>",
        "SGLang function_call/inkling_detector.py",
    ),
    "ChatML, Llama, Gemma, Granite, Seed, Nemotron, Phi, GLM and DeepSeek turns": Marker(
        Kind.OTHER_TURN,
        rf"{_ROLE}(?i:user|system|tool|ipython)|<[|｜](?:[Uu]ser|system|observation)[|｜]>",
        rf"(?={_ROLE}{_OWN_TURN}|<[|｜][Aa]ssistant[|｜]>)",
        "llama.cpp's template for each; vLLM parser/qwen3.py, glm47_moe.py, deepseek_v41.py",
    ),
    "Nemotron's tool results": Marker(
        Kind.OTHER_TURN,
        f"<TOOL_RESPONSE>{_BODY}",
        "</TOOL_RESPONSE>",
        "llama.cpp NVIDIA-Nemotron-Nano-v2.jinja",
    ),
    "The model's own turn": Marker(
        Kind.TOKEN,
        rf"{_ROLE}(?:{_OWN_TURN}{_ROLE_END}|[A-Za-z]{{1,9}}\Z)|<\|message_model\|>[\w.-]{{1,80}}\Z",
        "",
        "as for the other turns",
    ),
    "gpt-oss and Muse answers": Marker(
        Kind.TOKEN,
        rf"{_HEADER}|\A\s*+(?:to=user<\|message\|>|assistantfinal)",
        "",
        "SGLang parser/harmony_parser.py",
    ),
    "Kimi K3 answers": Marker(
        Kind.TOKEN,
        r"<\|(?:open|close)\|>[a-z]{0,10}(?:<\|sep\|>|\Z)",
        "",
        "SGLang function_call/kimik3_format.py",
    ),
    "MiniMax M3's prefix, and DSML left over": Marker(
        Kind.TOKEN,
        rf"\]<\]minimax\[>\[|</{_DSML}\w{{1,20}}>",
        "",
        "vLLM parser/minimax_m3.py, deepseek_v41.py",
    ),
    "Gemma, Seed and Nemotron ends of turn": Marker(
        Kind.TOKEN,
        r"<(?:start_of_turn|end_of_turn|eos|turn\||\|turn|\|tool_response|seed:[be]os|SPECIAL_1[0-2])>",
        "",
        "llama.cpp google-gemma-2-2b-it.jinja, ByteDance-Seed-OSS.jinja; vLLM reasoning/gemma4_utils.py",
    ),
    "Any other special token, such as <|im_end|>, <|eot_id|> or <|START_RESPONSE|>": Marker(
        Kind.TOKEN,
        r"<[|｜][A-Za-z/][A-Za-z0-9_:▁]{1,40}[|｜]>",
        "",
        "vLLM parser/qwen3.py, llama_json.py, cohere_command.py",
    ),
}
