"""The English words for times."""

import re
from dataclasses import replace

from cron_app.schedules.said import (
    DAY,
    HOUR,
    LAST,
    MINUTE,
    MONTH,
    SECOND,
    WEEK,
    WEEKEND,
    WORKING_DAYS,
    YEAR,
    Clock,
    DayPart,
    Said,
    Span,
)
from cron_app.schedules.words.rules import Marker, Match, Rules, days_from_to
from cron_app.schedules.zones import ABBREVIATIONS, LOCAL, places

RULES = Rules(before=r"(?<![a-z0-9/#$€£¥_])(?<![0-9][.:])", after=r"(?![a-z0-9%_]|[.:][0-9])")
_EVERY = "(?:every|each)"

# Numbers

_SMALL = [
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
]
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_ORDINALS = [
    "first",
    "second",
    "third",
    "fourth",
    "fifth",
    "sixth",
    "seventh",
    "eighth",
    "ninth",
    "tenth",
    "eleventh",
    "twelfth",
    "thirteenth",
    "fourteenth",
    "fifteenth",
    "sixteenth",
    "seventeenth",
    "eighteenth",
    "nineteenth",
    "twentieth",
]
_VALUES = {
    **{word: value for words in (_SMALL, _ORDINALS) for value, word in enumerate(words, start=1)},
    **{word: value * 10 for value, word in enumerate(_TENS, start=2)},
    "a": 1,
    "an": 1,
    "oh": 0,
    "thirtieth": 30,
    "other": 2,
    "alternate": 2,
    "quarter": 15,
    "half": 30,
}
_DIGIT_WORD = "|".join(_SMALL[:9])
_TENS_WORD = rf"(?:{'|'.join(_TENS)})(?:[- ](?:{_DIGIT_WORD}))?"
_NUMBER = rf"(?:[0-9]{{1,9}}(?:\.[0-9]{{1,3}})?|{_TENS_WORD}|{'|'.join(reversed(_SMALL))})"
_ORDINAL = rf"(?:[0-9]{{1,2}}(?:st|nd|rd|th)|(?:twenty[- ]|thirty[- ])?(?:{'|'.join(_ORDINALS)})|thirtieth)"


def _number(text: str) -> float:
    digits = re.match("[0-9.]+", text)
    return float(digits[0]) if digits else sum(_VALUES[word] for word in re.split("[- ]", text))


# Lengths of time

_UNITS = {
    "years?|yrs?|y": YEAR,
    "months?|mos?": MONTH,
    "fortnights?": WEEK * 2,
    "weeks?|wks?|w": WEEK,
    "days?|d": DAY,
    "hours?|hrs?|h": HOUR,
    "minutes?|mins?|m": MINUTE,
    "seconds?|secs?|s": SECOND,
}
_FRACTIONS = {"half": 0.5, "1/2": 0.5, "3/4": 0.75, "1/4": 0.25, "three quarters": 0.75, "quarter": 0.25}
_COUNT = (
    rf"(?:(?:an? )?(?:{'|'.join(_FRACTIONS)})(?: of)?(?: an?)?[- ]"
    rf"|{_NUMBER}(?: and a half)?(?:(?<=[0-9])[- ]?|[- ])|an? )"
)
_ANY_UNIT = "|".join(_UNITS)
_AMOUNT = re.compile(rf"({_COUNT})?(?<![a-z])({_ANY_UNIT})(?![a-z])( and a half)?")
# From large units to small, so that in "20m 2 days left" the days are no part of it.
_SPAN = rf"(?={_COUNT}(?:{_ANY_UNIT})(?![a-z]))" + "".join(
    rf"(?:(?:,? and |,? (?!an? ))?{_COUNT}(?:{unit})(?![a-z])(?: and a half)?)?" for unit in _UNITS
)


def _span(text: str) -> Span:
    total = Span()
    for count, unit, and_a_half in _AMOUNT.findall(text):
        whole = count.rstrip("- ").removesuffix(" and a half") or "one"
        size = next((size for word, size in _FRACTIONS.items() if word in whole), None) or _number(whole)
        size += 0.5 if and_a_half or "and a half" in count else 0
        total += next(span for names, span in _UNITS.items() if re.fullmatch(names, unit)) * size
    return total


_ABOUT = "(?:about |around |exactly |another |like |~)?"
for _pattern in (
    rf"(?:in|after) {_ABOUT}({_SPAN})(?:(?:'s?)? time(?! to| for)| from now)?",
    rf"({_SPAN}) (?:from now|later|hence)",
    rf"\A\+({_SPAN})",
):
    RULES.add(_pattern, lambda found: Said(delay=_span(found[1])))
RULES.add("in (?:an|one|1) hour and a quarter", Said(delay=MINUTE * 75))
RULES.add(
    "(?:this|same) time (tomorrow|next week)",
    lambda found: Said(delay=DAY if found[1] == "tomorrow" else WEEK),
)
RULES.add(
    r"in ([0-9]{1,2})h([0-5][0-9])", lambda found: Said(delay=HOUR * int(found[1]) + MINUTE * int(found[2]))
)
for _pattern in (
    rf"(?:in )?({_SPAN}) from(?= (?:this |next )?(?:tomorrow|[a-z]+day))",
    rf"(?:in )?((?:a|{_NUMBER}) (?:weeks?|fortnight))(?= today| tomorrow)",
    r"(a (?:week|fortnight)) on(?= [a-z]+day)",
):
    RULES.add(_pattern, lambda found: Said(shift=_span(found[1])))
RULES.add(rf"for (?:the next )?({_SPAN})", lambda found: Said(lasting=_span(found[1])), is_weak=True)
RULES.add(rf"(?:for )?({_NUMBER}) times", lambda found: Said(times=int(_number(found[1]))), is_weak=True)
BARE_DELAY = Rules(before=r"\A", after="(?= )")
BARE_DELAY.add(rf"(?=[0-9]){_SPAN}", lambda found: Said(delay=_span(found[0])))

# Times of day

_PARTS = {
    "morning": DayPart.MORNING,
    "afternoon": DayPart.AFTERNOON,
    "arvo": DayPart.AFTERNOON,
    "evening": DayPart.NIGHT,
    "night": DayPart.NIGHT,
}
_PART = "|".join(_PARTS)
_HOUR = rf"(?:[0-9]{{1,2}}|{'|'.join(_SMALL[:12])})"
_MINUTE_WORD = rf"(?:{_TENS_WORD}|{'|'.join(_SMALL[9:])}|oh (?:{_DIGIT_WORD}))"
_HALF = r"(?: ?(?P<half>[ap])(?:\.? ?m\b\.?|\.?m(?![a-z])))"
_IN_THE = rf"(?: (?:in the|at) (?P<part>{_PART})s?)"
_OCLOCK = "(?: ?o'? ?clock)"
_AT = "(?:at |@ ?)(?:about |around |exactly )?"


# In order: 17:30, 5.30pm, five pm, 7 in the evening, 7 o'clock, 8 tonight, at 8, at 1700, 1830 tonight,
# tomorrow 0800, evening 7, at half 7, at 5p, at eight thirty, ten past five.
@RULES.reads(
    rf"(?P<hour>[0-9]{{1,2}}):(?P<minute>[0-9]{{2}})(?::(?P<second>[0-9]{{2}}))?{_HALF}?{_IN_THE}?"
    rf"(?: ?hrs| ?h)?"
)
@RULES.reads(rf"(?P<hour>[0-9]{{1,2}})[. ]?(?P<minute>[0-5][0-9]){_HALF}{_IN_THE}?")
@RULES.reads(rf"(?P<hour>{_HOUR})(?:[- ](?P<minute>{_MINUTE_WORD}))?{_OCLOCK}?{_HALF}{_IN_THE}?")
@RULES.reads(rf"(?P<hour>{_HOUR})(?:[- .](?P<minute>{_MINUTE_WORD}|[0-5][0-9]))?{_OCLOCK}?{_IN_THE}")
@RULES.reads(rf"(?P<hour>{_HOUR}){_OCLOCK}")
@RULES.reads(rf"(?P<hour>{_HOUR})(?= tonight| this (?:{_PART}))", is_weak=True)
@RULES.reads(rf"{_AT}(?P<hour>[0-9]{{1,2}})(?:[.h](?P<minute>[0-9]{{2}})|h)?", is_weak=True)
@RULES.reads(rf"{_AT}(?P<hour>[01][0-9]|2[0-3])(?P<minute>[0-5][05])(?: ?hrs| hours)?", is_weak=True)
@RULES.reads(r"(?P<hour>[01][0-9]|2[0-3])(?P<minute>[0-5][05])(?= to(?:day|morrow|night))", is_weak=True)
@RULES.reads(r"(?:(?<=day )|(?<=tomorrow ))(?P<hour>0[0-9])(?P<minute>[0-5][05])", is_weak=True)
@RULES.reads(
    r"(?:(?<=morning )|(?<=evening )|(?<=afternoon )|(?<=night ))(?P<hour>[0-9]|1[0-2])", is_weak=True
)
@RULES.reads(rf"{_AT}(?P<minute>half) (?P<hour>{_HOUR}){_HALF}?")
@RULES.reads(rf"{_AT}(?P<hour>[0-9]{{1,2}})(?P<half>[ap])", is_weak=True)
@RULES.reads(rf"{_AT}(?P<hour>{'|'.join(_SMALL[:12])})(?:[- ](?P<minute>{_MINUTE_WORD}))?", is_weak=True)
@RULES.reads(
    rf"(?:a )?(?P<minute>half|quarter|five|ten|twenty(?:[- ]five)?|[0-9]{{1,2}}(?= min| past))"
    rf"(?: minutes| mins?)? "
    rf"(?P<side>past|after|to) (?P<hour>{_HOUR}){_HALF}?{_IN_THE}?"
)
def _clock(found: Match) -> Said:
    said = {name: value or "" for name, value in found.groupdict().items()}
    clock = Clock(
        int(_number(said["hour"])),
        int(_number(said.get("minute") or "0")) * (-1 if said.get("side") == "to" else 1),
        int(said.get("second") or 0),
        half=said.get("half", ""),
        part=_PARTS.get(said.get("part", "")),
        is_padded=said["hour"].startswith("0"),
        is_digital=bool(re.fullmatch("(at )?[0-9:]+", found[0])),
    )
    return Said(clocks=(clock,))


RULES.add(  # 5pmET
    rf"(?P<hour>[0-9]{{1,2}})(?::(?P<minute>[0-9]{{2}})|(?=[ap]m))(?:(?P<half>[ap])m)?"
    rf"(?P<zone>{'|'.join(ABBREVIATIONS)})",
    lambda found: replace(said, zone=found["zone"]) if isinstance(said := _clock(found), Said) else None,
)
RULES.add("(?:12(?::00)? ?)?(?:noon|midday)", Said(clocks=(Clock(12, half="p"),)))
RULES.add("(?:12(?::00)? ?)?midnight", Said(clocks=(Clock(12, part=DayPart.MIDNIGHT),)))
RULES.add(rf"(?:in the|at) ({_PART})s?", lambda found: Said(part=_PARTS[found[1]]), is_weak=True)
RULES.add(rf"({_PART})(?=,? (?:at |@|[0-9]))", lambda found: Said(part=_PARTS[found[1]]), is_weak=True)

# Days

_THEN_PART = rf"(?: (?P<part>{_PART})(?P<parts>s)?)?"
_DAYS_AHEAD = {
    "(?:later )?today": 0,
    "tomorrow|tomm?orr?ow|tmrw?|tmw|tomoz?|2morrow|2moro": 1,
    "(?:the )?day after (?:tomorrow|tmrw?)|overmorrow": 2,
    "yesterday": -1,
}


def _part(found: Match) -> DayPart | None:
    return _PARTS.get(found["part"] or "")


@RULES.reads(rf"(?P<day>{'|'.join(_DAYS_AHEAD)}){_THEN_PART}")
def _day_ahead(found: Match) -> Said:
    ahead = next(ahead for names, ahead in _DAYS_AHEAD.items() if re.fullmatch(names, found["day"]))
    return Said(days_ahead=ahead, part=_part(found))


RULES.add("(?:later )?(?:tonight|tonite)", Said(days_ahead=0, part=DayPart.NIGHT))
RULES.add(rf"(?:later )?this (?P<part>{_PART})", lambda found: Said(days_ahead=0, part=_part(found)))

_WEEKDAY_STEMS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_WEEKDAY = (
    r"(?:(?:mon|tues|wednes|thurs|fri|satur|sun)days?|(?:mon|tues?|weds?|thu(?:rs?)?|fri|sat|sun)\b\.?)"
)
_DAY_SET = rf"(?:(?:week|work|working|business) ?(?:day|night)s?|weekends?(?: days?)?|{_WEEKDAY})"
_THROUGH = r" ?[-~] ?| (?:to|through|thru|till|until) "
_DAY_LIST = rf"{_DAY_SET}(?:(?:{_THROUGH}|,? (?:and|&) (?:on )?| ?[,/&+] ?| ){_DAY_SET}){{0,6}}"


def _weekdays(text: str) -> tuple[int, ...]:
    days: list[int] = []
    for through, word in re.findall(rf"({_THROUGH})?({_DAY_SET})", text):
        if word[:3] not in _WEEKDAY_STEMS:
            days += WEEKEND if word.startswith("weekend") else WORKING_DAYS
        else:
            day = _WEEKDAY_STEMS.index(word[:3])
            days += days_from_to(days[-1], day) if through and days else [day]
    return tuple(dict.fromkeys(days))


# In "6pm sun cream" and "6pm SAT prep" these are no days.
RULES.add("(?<!the )(?:sun|sat)", lambda found: Said(weekdays=_weekdays(found[0])), may_open_text=True)


@RULES.reads(
    rf"(?:(?P<which>this coming|this|coming|next|{_EVERY}(?: single)?) |from (?={_WEEKDAY}(?:{_THROUGH})))?"
    rf"(?P<days>{_DAY_LIST}){_THEN_PART}"
)
def _days_of_the_week(found: Match) -> Said | None:
    which, days = found["which"] or "", found["days"]
    if found[0] == "sun" and found.string.endswith("the ", 0, found.start()):
        return None
    said = Said(weekdays=_weekdays(days), part=_part(found))
    if which.startswith("e") or found["parts"] or re.search("(day|end|night)s", days):
        return replace(said, repeats=True)
    if which or days == "weekend":
        return replace(said, which="next" if which == "next" else "this")
    return replace(said, repeats=True if found["part"] is None and "night" in days else None)


RULES.add(
    rf"(?:but )?(?:except(?: for)?|excluding|not|skip(?:ping)?|apart from|other than|but)(?: on| at)?"
    rf"(?: the)? ({_DAY_LIST})",
    lambda found: Said(excepted=_weekdays(found[1])),
)
RULES.add(
    rf"(?:only (?:on )?({_DAY_LIST})|({_DAY_LIST}) only)", lambda found: Said(weekdays=_weekdays(found[0]))
)
RULES.add("mwf|m/w/f", Said(weekdays=(0, 2, 4)))
RULES.add("m-f", Said(weekdays=WORKING_DAYS))
_AHEAD = {"this": 0, "next": 1}
RULES.add("(this|next) week", lambda found: Said(weeks_ahead=_AHEAD[found[1]]))
RULES.add("(?:the )?week after next", Said(weeks_ahead=2))
RULES.add("(this|next) month", lambda found: Said(months_ahead=_AHEAD[found[1]]))
RULES.add("(this|next) year", lambda found: Said(years_ahead=_AHEAD[found[1]]))

_MONTH_STEMS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH_NAME = (
    r"(?:january|february|march|april|may|june|july|august|september|october|november|december"
    rf"|(?:sept|{'|'.join(_MONTH_STEMS)})\.?)"
)
_MONTH_DAY = rf"(?P<day>{_ORDINAL}|[0-9]{{1,2}}(?! ?[ap]\.?m\b| ?o'?clock))"
_YEAR = r"(?:(?:,? |-)(?P<year>20[0-9]{2}))?"
_OF_MONTH = rf"(?= (?:of|in) (?:the|this|next|every|each|a) month|,? {_EVERY} month|,? monthly)"


@RULES.reads(rf"(?P<every>{_EVERY} )?(?P<month>{MONTH_NAME})[- ]?(?:the )?{_MONTH_DAY}{_YEAR}")
@RULES.reads(rf"(?P<every>{_EVERY} )?{_MONTH_DAY}(?: of |[- ])?(?P<month>{MONTH_NAME}){_YEAR}")
@RULES.reads(rf"(?P<every>)(?P<day>last) day of (?P<month>{MONTH_NAME}){_YEAR}")
def _date(found: Match) -> Said:
    return Said(
        year=int(found["year"]) if found["year"] else None,
        month=_MONTH_STEMS.index(found["month"][:3]) + 1,
        month_days=(LAST if found["day"] == "last" else int(_number(found["day"])),),
        every=YEAR if found["every"] else None,
    )


_ORDINAL_LIST = rf"{_ORDINAL}(?:(?:,? and |, | & )(?:the )?{_ORDINAL}){{0,9}}"


@RULES.reads(rf"(?P<every>{_EVERY} )?{_ORDINAL_LIST}(?: day)?{_OF_MONTH}(?: of the month)?")
@RULES.reads(rf"(?P<every>)on the {_ORDINAL_LIST}(?! floor| page| level| line| try| attempt)")
@RULES.reads(rf"(?P<every>{_EVERY} )?(?=[0-9]){_ORDINAL_LIST}", is_weak=True, may_open_text=True)
def _days_of_the_month(found: Match) -> Said:
    days = tuple(int(_number(one)) for one in re.findall(_ORDINAL, found[0]))
    return Said(month_days=days, every=MONTH if found["every"] else None)


RULES.add("(?<=month )on day ([0-9]{1,2})", lambda found: Said(month_days=(int(found[1]),)), is_weak=True)
RULES.add(
    rf"({_EVERY} )?(?:last day|(?:at the )?end){_OF_MONTH}(?: of the month)?|end of month",
    lambda found: Said(month_days=(LAST,), every=MONTH if found[1] else None),
)


@RULES.reads(
    rf"(?P<every>{_EVERY} )?(?P<nth>last|{_ORDINAL}) (?P<day>{_WEEKDAY})"
    rf"(?: (?:of|in) (?P<month>{MONTH_NAME})|{_OF_MONTH}(?: of the month)?)"
)
@RULES.reads(rf"(?P<every>{_EVERY} )(?P<nth>last|first|1st) (?P<day>{_WEEKDAY})(?P<month>)")
@RULES.reads(rf"(?P<every>)on the (?P<nth>last|{_ORDINAL}) (?P<day>{_WEEKDAY})(?P<month>)")
def _nth_weekday(found: Match) -> Said:
    return Said(
        nth=LAST if found["nth"] == "last" else int(_number(found["nth"])),
        weekdays=_weekdays(found["day"]),
        month=_MONTH_STEMS.index(found["month"][:3]) + 1 if found["month"] else None,
        every=(YEAR if found["month"] else MONTH) if found["every"] else None,
    )


# Repeats

_ADVERBS = {"weekly": WEEK, "fortnightly": WEEK * 2, "monthly": MONTH, "yearly": YEAR, "annually": YEAR}
RULES.add(rf"(?:once )?{_EVERY} ({_SPAN})", lambda found: Said(every=_span(found[1])))
RULES.add(
    rf"(?:(?:once )?{_EVERY} (?:single )?|once (?:an?|per) )({_ANY_UNIT})(?<=[a-z]{{3}})",
    lambda found: Said(every=_span(found[1]), needs_clock=True),
)
RULES.add(
    rf"{_EVERY} (other|alternate|second|third|2nd|3rd) (hour|day|week|month)",
    lambda found: Said(every=_span(found[2]) * _number(found[1])),
)
RULES.add(
    rf"(?:{_EVERY} (?:other|alternate)|alternate) (?P<day>{_WEEKDAY}){_THEN_PART}",
    lambda found: Said(every=WEEK * 2, weekdays=_weekdays(found["day"]), part=_part(found)),
)
RULES.add(rf"{_EVERY} (?P<part>{_PART})", lambda found: Said(every=DAY, part=_part(found)))
RULES.add(rf"(?P<part>{_PART})s(?= at | [0-9])", lambda found: Said(every=DAY, part=_part(found)))
RULES.add(rf"{_EVERY}(?= midnight| noon| [0-9]{{1,2}}(?::[0-9]{{2}}| ?[ap]m\b))", Said(every=DAY))
RULES.add("nightly", Said(every=DAY, part=DayPart.NIGHT))
RULES.add("twice (?:a day|daily)(?=,? (?:at )?[0-9:]+ ?(?:[ap]m)? and (?:at )?[0-9])", Said(every=DAY))
RULES.add("daily|everyday", Said(every=DAY, needs_clock=True))
RULES.add("hourly", Said(every=HOUR))
RULES.add(rf"(?:{_EVERY} hour |hourly )on the hour", Said(cron="0 * * * *"))
RULES.add(rf"(?:{_EVERY} hour|hourly) at :([0-5][0-9])", lambda found: Said(cron=f"{int(found[1])} * * * *"))
RULES.add(
    "|".join(_ADVERBS), lambda found: Said(every=_ADVERBS[found[0]], needs_clock=True), may_open_text=True
)
RULES.add("(?:start(?:ing|s)|beginning)(?: from)?|from|as of|between", Marker.FROM)
RULES.add("until|untill?|till?|through|thru|up to|to|ending", Marker.UNTIL)

# Zones


@RULES.reads(r"(?:in )?((?:[a-zã]{2,12} ){1,3}?)(?:standard |daylight |summer )?time(?: ?zone)?")
def _place(found: Match) -> Said | None:
    return Said(zone=found[1].strip()) if found[1].strip() in places() else None


RULES.add("(?:my |our )?local time|(?:my|our) time(?: ?zone)?", Said(zone=LOCAL), is_weak=True)
RULES.add("eastern|pacific", lambda found: Said(zone=found[0]), is_weak=True)
RULES.add("central|mountain", lambda found: Said(zone=found[0]), is_weak=True, may_open_text=True)
