"""Separating a reminder's time from its text, in a sentence that holds both."""

import re
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

from cron_app.schedules import refusals
from cron_app.schedules.reading import LONGEST_SCHEDULE, Reading, reading_of
from cron_app.schedules.said import DAY, DAY_FIELDS, LIMIT_FIELDS, Context, Said
from cron_app.schedules.wording import time_in_words
from cron_app.schedules.words import leftovers
from cron_app.schedules.words.finding import BARE_DELAYS, REMIND_ME, Folded, Phrase, phrases_in, said_by
from sessions_app.core.text import skip
from sessions_app.texts.speaking import say

LONGEST_SENTENCE = 4096  # characters, since it is read while the chat is locked
_LEAD_IN = re.compile(
    r"(?:(?:(?:please|pls|remind|me|us)(?![a-z'])|请你?(?=[在于提帮记叫明今后每下0-9])|麻烦你?|帮我(?:记一?下)?"
    r"|(?:给我)?(?:设置?|[定订加建]|创建|添加)一?[个下]?(?:提醒|闹钟)|(?:set|add) (?:a )?reminder(?: for)?"
    rf"|以后(?=每)|我(?=[ 今明后每下周0-9])|{REMIND_ME})[,:]? ?)*"
    r"(?P<verb_follows>(?:to|that|about|of) (?![0-9]))?"
)
_SIGN_OFF = re.compile(rf"(?:[ ,.!?。~]|please|pls|thanks|thank you|谢谢|吧|{REMIND_ME})*+")
_PAUSE = re.compile(r"[ ,;、。]*(?:[-:.](?![0-9]) ?)?")
_PAUSE_BEFORE = re.compile(rf"(?:[ ,;:。-]|{REMIND_ME}){{0,6}}\Z")
_INTRODUCTION = re.compile(
    rf"(?:(?:please|remind me|me) )*(?:to|that|about) (?![0-9])|请?(?:{REMIND_ME}){{1,3}}[,:]? ?"
)
# Nothing in quotation marks or in an address is a time.
_KEPT_AS_IS = re.compile(r'"[^"]*"|“[^“”]*”|「[^「」]*」|《[^《》]*》|`[^`]*`|https?://[!-~]+')
_QUOTED = re.compile(r'"[^"]*"|“[^“”]*”|「[^「」]*」')
_BLANK = "\N{OBJECT REPLACEMENT CHARACTER}"
_POSSESSIVE = re.compile(r"'s |的(?!时候|事)\w")
_DETERMINER = re.compile(r"\b(?:the|a|my|our|your|his|her|their) \Z")
_ADJECTIVE = re.compile(r"(?:daily|nightly|hourly|weekly|monthly|yearly|midnight|noon|weekend|sun|sat) [a-z]")
_OFTEN, _SELDOM = ("daily", "weekly", "每日", "每周"), ("monthly", "yearly", "每月", "每年")
_ROUTINE = re.compile(r"[a-z]+ly (?:report|review|stand-?up|meeting|sync|update|check-?in)")
_WORK_OF_A_PERIOD = re.compile("(?<=[一-鿿])[本上下][周月](?:工作|计划|安排|总结|任务|账单|数据|进度)")
_NOUN = re.compile(r" (?!(?:with|at|in|on|for|and|to|about|or|if)\b)[a-z]")
# After text and with no day: "John 3:16", "set it at 21".
_MAY_BE_A_NUMBER = re.compile(r"[0-9]{1,2}:[0-9][1-46-9]|at (?:1[3-9]|2[0-9])")
_SHOWN = 12  # characters of what follows the words that are asked about


@dataclass(frozen=True)
class Reminder:
    when: str
    text: str
    reading: Reading
    remark: str = ""


def read_reminder(typed: str, context: Context) -> Reminder:
    if len(typed) > LONGEST_SENTENCE:
        raise refusals.BadSchedule(say("remind_too_long", limit=LONGEST_SENTENCE))
    return _Sentence(typed).read(context)


class _Sentence:
    def __init__(self, typed: str) -> None:
        folded = Folded.of(typed)
        lead_in = _LEAD_IN.match(folded.text)
        assert lead_in
        self._opens_with_its_text = bool(lead_in["verb_follows"])
        self._folded = Folded.of(typed[folded.origins[lead_in.end()] :])
        self._text = _KEPT_AS_IS.sub(lambda found: _BLANK * len(found[0]), self._folded.text)
        self._phrases = phrases_in(self._text) or phrases_in(self._text, BARE_DELAYS)
        if self._phrases and self._ends_in_text(head := self._phrases[0]):
            self._phrases[0] = Phrase(head.start, head.pieces[-2].end, head.pieces[:-1])

    def read(self, context: Context) -> Reminder:
        chosen = self._choose()
        said = said_by([piece for phrase in chosen for piece in phrase.pieces])
        text = self._text_around(chosen, said)
        for phrase in self._phrases:
            if phrase not in chosen and not self._is_only_text(phrase, said):
                raise self._ask_about(phrase.start, phrase.end)
        rest = self._without(self._phrases)
        if found := leftovers.in_text(rest, self._folded.cased(rest), said):
            raise self._ask_about(found.start(), found.end() + _SHOWN)
        hint = leftovers.part_suggested_by(self._without(chosen))
        reading = reading_of(said, replace(context, hint=hint))
        if not text:
            first = time_in_words(
                reading.schedule.next_after(context.now, reading.zone) or context.now, reading.zone
            )
            raise refusals.Unclear(say("remind_what", time=first))
        when = " ".join(self._folded.original(phrase.start, phrase.end).strip() for phrase in chosen)
        return Reminder(when[:LONGEST_SCHEDULE], text, reading, _remark(said, reading, context))

    def _ends_in_text(self, phrase: Phrase) -> bool:
        """Whether the time is whole without its last word, as in "mon-fri 9am daily standup"."""
        *others, last = phrase.pieces
        if phrase.start or not others or self._text[others[-1].end : last.start].strip(" ,-"):
            return False
        if self._ends_the_sentence(phrase) or _INTRODUCTION.match(self._text, last.end):
            return False
        goes_on = _NOUN.match(self._text, last.end) or self._text[last.end : last.end + 1].isalpha()
        if not goes_on or not (said := said_by(others)).clocks:
            return False
        if said.is_repeat:
            return last.text in _OFTEN or (last.text in _SELDOM and bool(said.every))
        if _ROUTINE.match(self._text, last.start):
            return said.days_ahead is not None or said.which is not None
        is_a_day = isinstance(last.meaning, Said) and last.meaning.has_day
        return said.days_ahead is not None and is_a_day and last.rule.may_open_text  # "sun cream", "2nd dose"

    def _choose(self) -> list[Phrase]:
        """The phrases that give the time: the one that opens the sentence, the last one, or both together."""
        head = self._phrases[0] if self._phrases and self._phrases[0].start == 0 else None
        others = [
            phrase
            for phrase in self._phrases[bool(head) :]
            if self._ends_the_sentence(phrase) or not (phrase.is_weak or self._describes(phrase))
        ]
        if (
            head is None
            and others
            and _MAY_BE_A_NUMBER.fullmatch(self._text, others[-1].start, others[-1].end)
        ):
            raise self._ask_about(others[-1].start, others[-1].end)
        if head is None and not others:
            raise refusals.Unclear(say("remind_when"))
        if head is None or not others:
            return [head or others[-1]]
        last, opening = others[-1], head.said
        if opening.is_repeat and last.said.about <= LIMIT_FIELDS and self._ends_the_sentence(last):
            is_set_apart = last.said.times is None or self._text[: last.start].rstrip().endswith(",")
            return [head, last] if is_set_apart and not _is_length_of_the_task(last, opening) else [head]
        return [head, last] if last.said.has_time and not opening.has_time else [head]

    def _ends_the_sentence(self, phrase: Phrase) -> bool:
        return bool(_SIGN_OFF.fullmatch(self._text, phrase.end))

    def _text_around(self, chosen: list[Phrase], said: Said) -> str:
        parts, position = [], 0
        for phrase in chosen:
            if phrase.start > position:
                parts.append(self._folded.original(position, self._end_of_text(position, phrase, said)))
            position = (
                len(self._text) if self._ends_the_sentence(phrase) else self._start_of_text(phrase, said)
            )
        parts.append(self._folded.original(position, len(self._text)))
        text = " ".join(part.strip() for part in parts).strip()
        return text[1:-1].strip() if _QUOTED.fullmatch(text) else text

    def _end_of_text(self, start: int, phrase: Phrase, said: Said) -> int:
        """Where the text before `phrase` ends. Raises if that text may be part of the time."""
        before = self._text[start : phrase.start]
        if not (self._ends_the_sentence(phrase) or self._opens_with_its_text):
            # Amid text, what comes first is often a day that no rule knows: "Eid at 9am call Ali".
            is_introduced = _INTRODUCTION.match(self._text, skip(_PAUSE, self._text, phrase.end))
            is_whole = start == 0 and (said.has_day or said.delay) and not said.is_repeat
            is_whole = is_whole and before.endswith((" ", ","))
            if not (is_whole or (is_introduced and " " in before.strip())):
                raise self._ask_about(start, phrase.end)
        if leftovers.may_lead_in(before, said, is_verb_first=self._opens_with_its_text):
            raise self._ask_about(max(start, self._text.rfind(" ", 0, phrase.start - 1) + 1), phrase.end)
        pause = _PAUSE_BEFORE.search(before)
        return start + (pause.start() if pause else len(before))

    def _start_of_text(self, phrase: Phrase, said: Said) -> int:
        """Where the text after `phrase` starts. Raises if that text may be part of the time."""
        start, last = skip(_PAUSE, self._text, phrase.end), phrase.pieces[-1]
        if introduction := _INTRODUCTION.match(self._text, start):
            return start if phrase.start and introduction[0].isascii() else introduction.end()
        gap = self._text[last.end : start]
        is_day_last = isinstance(last.meaning, Said) and (
            last.meaning.has_day or last.text in (*_OFTEN, *_SELDOM)
        )
        is_led_in = self._text.endswith("on ", 0, last.start)
        # The last piece may be the text's own: "3pm weekly report", "9am Friday's talk", 8点 明天交作业.
        if (last.rule.may_open_text and gap == " " and phrase.said.has_time and not is_led_in) or (
            is_day_last and not gap and phrase.said.has_time
        ):
            raise self._ask_about(last.start, start + _SHOWN)
        following = self._text[start : start + 60]
        cased = self._folded.cased(self._text)[start : start + 60]
        if ":" not in gap and leftovers.may_continue(following, cased, said):
            raise self._ask_about(start, start + _SHOWN)
        return start

    def _describes(self, phrase: Phrase) -> bool:
        """Whether the phrase describes a noun, as in "tomorrow's slides" and "the weekly report"."""
        first = phrase.pieces[0]
        if len(phrase.pieces) == 1 and _WORK_OF_A_PERIOD.match(self._text, first.start):
            return True
        if self._is_adjective(phrase):
            return bool(_DETERMINER.search(self._text, max(0, first.start - 8), first.start))
        is_possessive = _POSSESSIVE.match(self._text, phrase.end)
        return bool(is_possessive) and not phrase.about & {"clocks", "delay", "zone"}

    def _is_adjective(self, phrase: Phrase) -> bool:
        return len(phrase.pieces) == 1 and bool(_ADJECTIVE.match(self._text, phrase.pieces[0].start))

    def _is_only_text(self, phrase: Phrase, said: Said) -> bool:
        """Whether a phrase that was not chosen is surely just text, and cannot change the schedule."""
        if self._describes(phrase) or _is_length_of_the_task(phrase, said):
            return True
        has_its_day = bool(said.has_day or said.delay) and not said.is_repeat
        if not phrase.is_weak:
            return has_its_day and self._is_adjective(phrase)
        if phrase.about & {"lasting", "times"}:
            return phrase.about == {"times"} and not said.is_repeat
        if phrase.about == {"part"}:
            is_settled = all(one.half or one.part or said.part or one.hour > 12 for one in said.clocks)
            return is_settled and bool(said.clocks or (said.delay and said.delay.seconds))
        if phrase.about & DAY_FIELDS and not has_its_day:  # "1/2 cup", "the 3rd floor"
            is_led_in = self._text.startswith(("on ", "from ", "until "), phrase.start)
            return not is_led_in and bool(_NOUN.match(self._text, phrase.end))
        if "clocks" in phrase.about:  # "look at 3 flats"
            is_another = self._text.endswith(("and ", "then ", "again ", "or ", ", "), 0, phrase.start)
            return not is_another and bool(_NOUN.match(self._text, phrase.end))
        return not (self._ends_the_sentence(phrase) and "zone" in phrase.about)

    def _without(self, phrases: list[Phrase]) -> str:
        characters = list(self._text)
        for phrase in phrases:
            characters[phrase.start : phrase.end] = _BLANK * (phrase.end - phrase.start)
        return "".join(characters)

    def _ask_about(self, start: int, end: int) -> refusals.Unclear:
        end = skip(re.compile("[a-z0-9:']{0,20}"), self._text, min(end, start + 60, len(self._text)))
        return refusals.Unclear(
            say("remind_unclear_words", words=self._folded.original(start, end).strip(" ,.，。"))
        )


def _is_length_of_the_task(phrase: Phrase, said: Said) -> bool:
    """As in "run for 30 minutes", which limits no repeat."""
    if phrase.about != {"lasting"} or not (lasting := phrase.said.lasting):
        return False
    if said.is_repeat:
        return lasting.total_seconds < min((said.every or DAY).total_seconds, DAY.total_seconds)
    return bool(lasting.seconds or said.has_day or said.delay)


def _remark(said: Said, reading: Reading, context: Context) -> str:
    """Some people's "next Friday" is never in this week."""
    if said.which != "next" or reading.schedule.first_at is None:
        return ""
    day, today = (one.astimezone(ZoneInfo(context.zone)) for one in (reading.schedule.first_at, context.now))
    if day.isocalendar()[:2] != today.isocalendar()[:2]:
        return ""
    return say("job_this_week")
