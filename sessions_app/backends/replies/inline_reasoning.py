"""Separating an answer from the reasoning, tool calls and special tokens that a model writes into it."""

import json
import re
from collections.abc import Collection

from sessions_app.backends.replies.markers import MARKERS, THINK, Kind, Marker

_ROWS = list(MARKERS.values())
_CODE = r"(?P<fence>````|```|~~~)(?s:.*?)(?P=fence)|`[^`\n]+`"
_LONE_CLOSING = "|".join(row.closing for row in _ROWS if row.may_open_in_prompt)
_OPENINGS = "|".join(f"(?P<row{index}>{row.opening})" for index, row in enumerate(_ROWS))
_CODE_OR_MARKER = re.compile(rf"(?=[`~<\[\]◁]|\A)(?:{_CODE}|(?P<closing>{_LONE_CLOSING})|{_OPENINGS})")
_ROWS_BY_GROUP: dict[str | None, Marker] = {f"row{index}": row for index, row in enumerate(_ROWS)}
# The reasoning may itself quote its closing marker.
_CLOSINGS = {
    row: re.compile(
        rf"""(?<![`"'])(?:{row.closing})|(?:{row.closing})(?![`"'])"""
        if row.kind is Kind.REASONING
        else row.closing
    )
    for row in _ROWS
}
_THINK_TAG = re.compile(f"</?{THINK}>")
_LINE_END = re.compile(r"[ \t]*\r?\n")
_AFTER_SENTENCE = re.compile(r"(?:\A|[\n.!?。！？])[ \t]*\Z")
_AFTER_FULL_STOP = re.compile(r"[.!?。！？]\s*\Z")
_LOOK_BEHIND = 8
_QUOTES = {'""', "''", "“”", "‘’", "「」", "()", "（）"}
_SENTENCE_GOES_ON = re.compile(r" [a-z]+[ ,.]|[.,;:?!](?:\s|\Z)|[，。、；]")
_CHINESE_AROUND = re.compile(r"[\u4e00-\u9fff] ?\0 ?[\u4e00-\u9fff，。、；]")
_BEFORE_JSON = re.compile(r"[\s;,]*+(?:[\w.-]{1,80}+(?:\[ARGS\]|(?=\{)))?(?=[{\[])")
_NEXT_JSON = re.compile(r"[\s;,]*+(?=\{)")
# Hunyuan, ERNIE and Granite put the answer in these, after their reasoning.
_ANSWER_TAG = re.compile(r"\s*+<(answer|response)>(?!\s*+<)")
_BARE_CALL = re.compile(
    r"""\[?\s*+\{\s*+(?:"type":\s*+"function",\s*+)?
        "name":\s*+"([\w.-]+)",\s*+"(?:parameters|arguments)":.*[}\]]
      | \[([\w.-]+)\(.*\)\]""",
    re.VERBOSE | re.DOTALL,
)

_UNFINISHED_MARKER = re.compile(
    r"""(?: \]?<[/|｜‖\w:▁=.-]{0,90} | </?[ ]?[|｜‖][|｜‖ \w]{0,30} | <[ ]
          | <(?:function|invoke)[ ][\w=".>\s<-]{0,100}
          | \[/?[A-Z_ ]{0,22} | ◁/?\w{0,5} | \](?:<\][a-z]{0,7}\[?>?)? )\Z""",
    re.VERBOSE,
)
_LONGEST_MARKER = 120
_TAG_WITHOUT_BODY = re.compile(
    r"<[\w:|]{0,12}(?:tool|function)_?(?:call|response)[\w:]{0,22}>[\s\w.-]{0,80}\Z", re.I
)
# A reply that starts with one of these may turn out to be reasoning or a tool call, even with no special
# token.
_DOUBTFUL_STARTS = (
    *("Here is my thought process:", "Here's my thought process:", "Here are my reasoning steps:"),
    *("assistantanalysis", "assistantfinal", "to=self", "to=user", "function call<", "functools["),
    *('{"name"', '[{"name"', '{"type": "function"'),
)
_DOUBTFUL_START = re.compile(r"analysis[^\s:,.]|(?=a)a?n?a?l?y?s?i?s?\Z|\[[\w.-]*(?:\(|\Z)")


class _Scan:
    """One pass over a reply. A marker in code or in the middle of a sentence is only a mention."""

    def __init__(self, content: str, may_start_inside: bool) -> None:
        self.content, self.may_start_inside = content, may_start_inside
        self.pieces: list[str] = []
        self.thoughts: list[str] = []
        self.has_call = self.started_inside = self.answer_began = self.names_tags = False
        self.taken = self.position = 0  # what is before `taken` has been sorted
        self._next_closings: dict[Marker, re.Match[str] | None] = {}
        while found := _CODE_OR_MARKER.search(content, self.position):
            self.answer_began = self.answer_began or bool(content[self.position : found.start()].strip())
            self.position = found.end()
            if found.lastgroup == "closing":
                self._end_of_reasoning(found)
            elif row := _ROWS_BY_GROUP.get(found.lastgroup):
                self._opening(found, row)
            self.answer_began = self.answer_began or self.taken < self.position
        self.pieces.append(content[self.taken :])

    @property
    def answer(self) -> str:
        text = "".join(self.pieces)
        if text.rstrip().endswith("</s>") and "<s>" not in text:  # Mistral's end of turn, or HTML
            text = text.rstrip().removesuffix("</s>")
        if self.thoughts and (tag := _ANSWER_TAG.match(text)):
            text = text[tag.end() :].rstrip().removesuffix(f"</{tag[1]}>")
        return text

    @property
    def reasoning(self) -> str:
        return "\n\n".join(filter(None, map(str.strip, self.thoughts)))

    def _end_of_reasoning(self, found: re.Match[str]) -> None:
        is_tag = _THINK_TAG.match(found[0])
        is_marker = _ends_reasoning(found) if is_tag else not _is_mention(found)
        if not self.answer_began or (self.may_start_inside and is_marker):
            self.thoughts.append(self.content[self.taken : found.start()])
            self.started_inside = self.started_inside or self.may_start_inside
            self.taken, self.answer_began, self.may_start_inside = found.end(), False, False
        elif is_marker and not self.names_tags and (not is_tag or _is_left_over(found)):
            self._leave_out(found, found.end())

    def _opening(self, found: re.Match[str], row: Marker) -> None:
        if row.kind is Kind.REASONING:
            self._reasoning(found, row)
        elif _is_mention(found):
            return
        elif row.kind is Kind.TOKEN:
            self._leave_out(found, found.end())
        else:
            self.has_call |= row.kind is Kind.CALL
            closing = self._closing(row)
            self._leave_out(found, closing.end() if closing else _end_of_json(self.content, found.end()))

    def _reasoning(self, found: re.Match[str], row: Marker) -> None:
        self.may_start_inside = False
        closing = self._closing(row)
        if self.answer_began and _THINK_TAG.match(found[0]):
            is_block = _ends_reasoning(closing) if closing else _LINE_END.match(self.content, found.end())
            if not (is_block and _looks_back(_AFTER_SENTENCE, found)):
                self.names_tags = True
                return
        elif self.answer_began and _is_mention(found):
            return
        self.thoughts.append(self.content[found.end() : closing.start() if closing else None])
        self._leave_out(found, closing.end() if closing else len(self.content))

    def _closing(self, row: Marker) -> re.Match[str] | None:
        """The next closing marker. Cached, so that many openings do not each search the same text."""
        known = self._next_closings.get(row)
        if row not in self._next_closings or (known and known.start() < self.position):
            self._next_closings[row] = _CLOSINGS[row].search(self.content, self.position)
        return self._next_closings[row]

    def _leave_out(self, found: re.Match[str], end: int) -> None:
        self.pieces.append(self.content[self.taken : found.start()])
        self.taken = self.position = end


def split_reasoning(content: str, *, may_start_inside: bool = True) -> tuple[str, str]:
    """Return the answer and the reasoning. Tool calls and special tokens are in neither.

    `may_start_inside` allows for a chat template that wrote the opening tag itself.
    """
    scan = _Scan(content, may_start_inside)
    return scan.answer, scan.reasoning


def has_call_in_text(content: str, *, may_start_inside: bool) -> bool:
    """Whether the model wrote a tool call that its server did not recognise, and so nobody ran."""
    return _Scan(content, may_start_inside).has_call


def is_bare_call(answer: str, tool_names: Collection[str]) -> bool:
    """Llama's calls may have no marker. Only the tool's name tells them from JSON that was asked for."""
    call = _BARE_CALL.fullmatch(answer)
    return bool(call and (call[1] or call[2]) in tool_names)


def answer_so_far(content: str, *, may_start_inside: bool, is_suspect: bool) -> str:
    """The part of an unfinished reply that is certain to be answer text, whatever follows.

    `is_suspect` says that the model is likely to start inside its reasoning.
    """
    scan = _Scan(_without_end(_UNFINISHED_MARKER, content), may_start_inside)
    if is_suspect and scan.may_start_inside and not scan.taken:
        return ""
    answer = _without_end(_TAG_WITHOUT_BODY, _without_end(_UNFINISHED_MARKER, scan.answer))
    start = answer.lstrip()
    if _DOUBTFUL_START.match(start) or any(
        start.startswith(doubtful) or doubtful.startswith(start) for doubtful in _DOUBTFUL_STARTS
    ):
        return ""
    for found in _CODE_OR_MARKER.finditer(answer):
        if (
            found.lastgroup != "closing"
            and _THINK_TAG.match(found[0])
            and _looks_back(_AFTER_SENTENCE, found)
        ):
            return answer[: found.start()]
    return answer


def starts_inside_reasoning(content: str) -> bool:
    scan = _Scan(content, may_start_inside=True)
    return scan.started_inside and bool(scan.thoughts[0].strip())


def _without_end(pattern: re.Pattern[str], text: str) -> str:
    found = pattern.search(text, max(0, len(text) - _LONGEST_MARKER))
    return text[: found.start()] if found else text


def _end_of_json(content: str, start: int) -> int:
    """A call with no closing marker ends with its JSON, or else with the reply."""
    end, ahead = len(content), _BEFORE_JSON.match(content, start)
    while ahead:
        try:
            _, end = json.JSONDecoder(strict=False).raw_decode(content, ahead.end())
        except (ValueError, RecursionError):
            return len(content)
        ahead = _NEXT_JSON.match(content, end)
    return end


def _is_mention(found: re.Match[str]) -> bool:
    text, (start, end) = found.string, found.span()
    before, after = text[max(0, start - 2) : start], text[end : end + 2]
    if found[0].count("<") > 1:  # a whole header
        return False
    if before[-1:] + after[:1] in _QUOTES or _CHINESE_AROUND.search(f"{before}\0{after}"):
        return True
    return not before[-1:].strip() and bool(_SENTENCE_GOES_ON.match(text, end))


def _looks_back(pattern: re.Pattern[str], found: re.Match[str]) -> bool:
    return bool(pattern.search(found.string, max(0, found.start() - _LOOK_BEHIND), found.start()))


def _is_joined(tag: re.Match[str]) -> bool:
    """Whether the tag directly follows an ASCII letter or digit. Prose that mentions a tag has a space there,
    except in Chinese."""
    previous = tag.string[tag.start() - 1]
    return previous.isascii() and previous.isalnum()


def _is_left_over(tag: re.Match[str]) -> bool:
    return _is_joined(tag) or _looks_back(_AFTER_FULL_STOP, tag)


def _ends_reasoning(tag: re.Match[str]) -> bool:
    return (
        _is_joined(tag) or _looks_back(_AFTER_SENTENCE, tag) or bool(_LINE_END.match(tag.string, tag.end()))
    )
