"""Finding the phrases about time in what someone typed.

The rules are our own because dateparser and jionlp guess where they should ask.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from cron_app.schedules import refusals
from cron_app.schedules.said import DAY, DAY_FIELDS, Said
from cron_app.schedules.words import chinese, english, figures
from cron_app.schedules.words.rules import Marker, Rule

RULES = (*figures.RULES, *english.RULES, *chinese.RULES)
BARE_DELAYS = (*english.BARE_DELAY, *chinese.BARE_DELAY)
_ALIKE = str.maketrans(
    "’‘–—−〜點週後時鐘個兩號禮間這過請從開記幫東臺灣紐約倫國韓區連續復為鬧",
    "''---~点周后时钟个两号礼间这过请从开记帮东台湾纽约伦国韩区连续复为闹",
)
_FILLER_WORDS = r"(?:on|at|the|around|about|approx|exactly)\b|[@(\[在于]|大约|大概"
REMIND_ME = r"(?:提醒|叫(?!醒)|通知|告诉|喊)(?:一下)?(?:我们|我|大家)(?:一下|一次)?|提醒(?:一下|一次)?|记得"
_BEFORE = re.compile(rf"(?:(?<![a-z])(?:{_FILLER_WORDS}) ?){{1,3}}\Z")
_VERBS_OWN = re.compile("(?:on|around|about) (?=at |in |on |to|every |this |next )")
_BETWEEN = re.compile(rf"(?:{_FILLER_WORDS}|(?:of|and|in|sharp)\b|[- ,、&)\]的和及与跟都]|{REMIND_ME})*")
_AFTER = re.compile(
    r"(?: ?(?:[)\]]|sharp\b|on the dot\b|-?ish\b|左右|准时|的时候|为止|之间|整(?![理修合改])))*"
)
_MAX_PIECES = 20


@dataclass(frozen=True)
class Folded:
    """Typed text, normalised for the rules to match. `origins` maps each position back to the typed text."""

    typed: str
    text: str
    origins: Sequence[int]

    @classmethod
    def of(cls, typed: str) -> "Folded":
        characters: list[str] = []
        origins = []
        for position, character in enumerate(typed):
            if character.isspace() and characters[-1:] in ([], [" "]):
                continue
            if unicodedata.category(character) != "Cf":
                plain = " " if character.isspace() else unicodedata.normalize("NFKC", character).lower()
                characters.append(plain if len(plain) == 1 else character)
                origins.append(position)
        return cls(typed, "".join(characters).translate(_ALIKE).rstrip(), [*origins, len(typed)])

    def original(self, start: int, end: int) -> str:
        return self.typed[self.origins[start] : self.origins[end]]

    def cased(self, text: str) -> str:
        """The folded text, or one as long, with the capitals that were typed."""
        pairs = zip(text, self.origins, strict=False)
        return "".join(
            one.upper() if one.isascii() and self.typed[at].isupper() else one for one, at in pairs
        )


@dataclass(frozen=True)
class Piece:
    start: int
    end: int
    text: str
    meaning: Said | Marker
    rule: Rule


@dataclass(frozen=True)
class Phrase:
    """Pieces with only filler words, such as "at" and "on", between them."""

    start: int
    end: int
    pieces: Sequence[Piece]

    @property
    def is_weak(self) -> bool:
        return all(piece.rule.is_weak or isinstance(piece.meaning, Marker) for piece in self.pieces)

    @property
    def said(self) -> Said:
        return said_by(self.pieces)

    @property
    def about(self) -> set[str]:
        return {name for one in self.pieces if isinstance(one.meaning, Said) for name in one.meaning.about}


def phrases_in(text: str, rules: Sequence[Rule] = RULES) -> list[Phrase]:
    groups: list[list[Piece]] = []
    for piece in _pieces_in(text, rules):
        if groups and _belongs(piece, groups[-1], text):
            groups[-1].append(piece)
        else:
            groups.append([piece])
    phrases: list[Phrase] = []
    for group in groups:
        while group and group[-1].meaning in (Marker.FROM, Marker.UNTIL):
            group.pop()
        if any(isinstance(piece.meaning, Said) for piece in group):
            start = _start_of(group[0], text, phrases[-1].end if phrases else 0)
            after = _AFTER.match(text, group[-1].end)
            phrases.append(Phrase(start, after.end() if after else group[-1].end, group))
    return phrases


def _start_of(first: Piece, text: str, earliest: int) -> int:
    """Where a phrase starts, including filler words but not a verb's particle: "put the rice on at 6pm"."""
    before = _BEFORE.search(text, max(first.start - 24, earliest), first.start)
    start = before.start() if before else first.start
    verbs_own = _VERBS_OWN.match(text, start) if start else None
    return verbs_own.end() if verbs_own and verbs_own.end() <= first.start else start


def _belongs(piece: Piece, group: Sequence[Piece], text: str) -> bool:
    gap = text[group[-1].end : piece.start]
    if len(gap) > 20 or len(group) == _MAX_PIECES or not _BETWEEN.fullmatch(gap):
        return False
    if isinstance(piece.meaning, Said) and piece.meaning.lasting and piece.meaning.lasting.seconds:
        return any(isinstance(one.meaning, Said) and (one.meaning.every or DAY).seconds for one in group)
    # In 8点提醒我明天交作业, all that follows 提醒我 is the text.
    has_time = any(isinstance(one.meaning, Said) and one.meaning.has_time for one in group)
    return not (has_time and re.search(REMIND_ME, gap))


def _pieces_in(text: str, rules: Sequence[Rule]) -> Iterator[Piece]:
    """Leftmost first, then longest. Each rule passes over the text once."""
    upcoming = [piece for rule in rules if (piece := _next_piece(rule, text, 0))]
    while upcoming:
        first = min(upcoming, key=lambda piece: (piece.start, -piece.end))
        first = _longer_inside(first, upcoming) or first
        yield first
        moved = (
            one if one.start >= first.end else _next_piece(one.rule, text, first.end) for one in upcoming
        )
        upcoming = [piece for piece in moved if piece]


def _longer_inside(first: Piece, upcoming: Sequence[Piece]) -> Piece | None:
    """The piece "at 5" gives way to "5 pm", and "on the 3rd" to "3rd of March"."""
    rivals = [one for one in upcoming if one.start < first.end < one.end]
    rivals = [one for one in rivals if _BEFORE.match(first.text, 0, one.start - first.start)]
    return max(rivals, key=lambda piece: piece.end, default=None)


def _next_piece(rule: Rule, text: str, position: int) -> Piece | None:
    while position < len(text) and (found := rule.pattern.search(text, position)):
        if found[0] and (meaning := rule.meaning(found)):
            start = found.end() - len(found[0].lstrip())
            return Piece(start, found.end(), text[start : found.end()], meaning, rule)
        position = found.start() + 1
    return None


def _pairs_days_with_times(pieces: Sequence[Piece]) -> bool:
    """As in "Monday at 9am and Friday at 5pm", where each time has its own day."""
    saids = [piece.meaning for piece in pieces if isinstance(piece.meaning, Said)]
    kinds = "".join("t" if one.clocks else "d" if one.has_day or one.every == DAY else "" for one in saids)
    weekdays = "".join("t" if one.clocks else "w" if one.weekdays else "" for one in saids)
    return bool(re.search("dt+d+t|td+t+d", kinds) or re.search("wt+w", weekdays))


def said_by(pieces: Sequence[Piece]) -> Said:
    """The day that follows "from" or "until" is the start or the end, and so is a time after "until"."""
    if _pairs_days_with_times(pieces):
        raise refusals.which_one()
    parts: dict[Marker | None, Said] = {None: Said()}
    role = None
    for piece in pieces:
        said = piece.meaning
        if said is Marker.ONWARDS:
            if Marker.FROM not in parts:
                parts = {**parts, None: Said(), Marker.FROM: parts[None]}
            role = None
        elif isinstance(said, Marker):
            role = said
            parts.setdefault(role, Said())
        else:
            is_day = said.about <= DAY_FIELDS
            is_last_time = role is Marker.UNTIL and said.clocks and not parts[role].about
            role = role if is_day or is_last_time else None
            if (joined := parts[role].joined(said)) is None:
                raise refusals.which_one()
            parts[role], role = joined, role if is_day else None
    return replace(parts[None], start=parts.get(Marker.FROM), end=parts.get(Marker.UNTIL))
