"""The Chinese words for times. A space in a pattern is optional."""

import re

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
from cron_app.schedules.zones import LOCAL, places

RULES = Rules(before=r"(?<!第)(?!(?<=[0-9])[0-9])(?<![0-9][.:])", after="(?<! )", space=" ?")

# Numbers

_DIGITS = {
    **{digit: value for value, digit in enumerate("零一二三四五六七八九")},
    "〇": 0,
    "两": 2,
    "俩": 2,
    "仨": 3,
}
_DIGIT = "[一二三四五六七八九]"
_TENS = f"{_DIGIT}?十{_DIGIT}?"
_SMALL = f"(?:[0-9]{{1,2}}|{_TENS}|[零〇]?{_DIGIT}|[两零〇])"
_NUMBER = (
    rf"(?:[0-9]{{1,9}}(?:\.[0-9]{{1,3}})?|[一两二三]百(?:{_DIGIT}十{_DIGIT}?)?|{_TENS}|{_DIGIT}|[两俩仨])"
)


def _number(text: str) -> float:
    if text[0].isascii():
        return float(text)
    total = digits = 0
    for character in text:
        if character in "十百":
            total, digits = total + (digits or 1) * (10 if character == "十" else 100), 0
        else:
            digits = digits * 10 + _DIGITS[character]
    return total + digits


def _whole(text: str | None) -> int | None:
    return int(_number(text)) if text else None


# Lengths of time

_UNITS = {
    "年": YEAR,
    "月": MONTH,
    "周|星期|礼拜": WEEK,
    "天|日": DAY,
    "小时|钟头|h": HOUR,
    "刻钟": MINUTE * 15,
    "分钟|分|min|m": MINUTE,
    "秒钟|秒|s": SECOND,
}
_COUNT = f"(?:{_NUMBER} 个?半?|半个?) "
_AMOUNT = re.compile(f"({_NUMBER})? ?个?(半?)个? ?({'|'.join(_UNITS)})(半?)")
_SPAN = f"(?={_COUNT}(?:{'|'.join(_UNITS)}))" + "".join(
    f"(?: [零又]?{_COUNT}{'(?<=[个半])' if unit == '月' else ''}(?:{unit})半?)?" for unit in _UNITS
)


def _span(text: str) -> Span:
    total = Span()
    for count, half, unit, and_a_half in _AMOUNT.findall(text):
        size = (_number(count) if count else 0 if half else 1) + (0.5 if half or and_a_half else 0)
        total += next(span for names, span in _UNITS.items() if unit in names.split("|")) * size
    return total


def _delay(found: Match) -> Said | None:
    return Said(delay=_span(found[1])) if found[1] else None


RULES.add(f"(?<![一二两三四五六七八九十几])(?:再?过|等)? ({_SPAN}) [以之过]?后", _delay)
RULES.add(f"再?过 ({_SPAN})", _delay)
RULES.add(
    f"(?:连续|持续|一?共|为期) ({_SPAN})", lambda found: Said(lasting=_span(found[1])) if found[1] else None
)
RULES.add(f"(?:一?共|重复|连续|提醒) ({_NUMBER}) 次", lambda found: Said(times=_whole(found[1])))
BARE_DELAY = Rules(before=r"\A", after="(?= |,|提醒|叫)")
BARE_DELAY.add(f"({_SPAN.replace(' ', ' ?')})", _delay)

# Times of day

_PARTS = {
    "凌晨": DayPart.SMALL_HOURS,
    "早上|早晨|清晨|上午|一早|清早|早|晨": DayPart.MORNING,
    "中午|正午": DayPart.MIDDAY,
    "下午|午后": DayPart.AFTERNOON,
    "晚上|傍晚|晚间|夜里|夜间|夜晚|深夜|晚|夜": DayPart.NIGHT,
    "半夜|午夜": DayPart.MIDNIGHT,
}
_PART = "|".join(_PARTS)
_LONG_PART = "|".join(word for word in _PART.split("|") if len(word) > 1)
_MEASURE = "[个位名件条份张本次号楼层人块元岁只台杯瓶片粒组页题公千米克斤天年月]"
_POINTS = "建议|要求|意见|想法|原因|总结|感想|注意|水(?![果电费管])"  # 三点建议 is three suggestions
_VERY = "(?<=点十分)(?:重要|紧急|关键|要紧)"  # 十分 is also "very"
_MINUTES = (
    f"(?: (?P<half>半)(?! 小时|个|导体|决赛|[年价程]|天(?!气))"
    f"| (?P<quarters>[一二两三123])刻|过? (?P<minute>{_SMALL}) 分(?!钟|{_VERY})"
    f"|(?P<bare>[0-9]{{2}}|{_TENS}|零{_DIGIT})(?![0-9一二三四五六七八九分]|{_MEASURE})|钟)?"
)


def _part(word: str | None) -> DayPart | None:
    return next((part for words, part in _PARTS.items() if word in words.split("|")), None)


@RULES.reads(
    f"(?:(?P<part>{_PART})的? )?(?P<hour>{_SMALL}) (?:点|时(?![间区候]))"
    f"(?:差(?P<short>{_SMALL})分|{_MINUTES})"
)
def _clock(found: Match) -> Said | None:
    before = found.string[max(0, found.start() - 1) : found.start()]
    is_a_little = found[0] in ("一点", "两点") and re.match("[^ ,在于到天日号周一二三四五六]", before)
    if (
        is_a_little
        or (not found["part"] and re.match(_POINTS, found.string[found.end() :]))
        or found[0] in ("早一点", "晚一点", "一时")
    ):
        return None
    minute = 30 if found["half"] else 15 * (_whole(found["quarters"]) or 0)
    minute = minute or _whole(found["minute"] or found["bare"]) or -(_whole(found["short"]) or 0)
    is_padded = found["hour"].startswith("0")
    return Said(clocks=(Clock(int(_number(found["hour"])), minute, 0, "", _part(found["part"]), is_padded),))


RULES.add(
    f"({_PART}) ([0-9]{{1,2}})[:.]([0-9]{{2}})(?![0-9:])分?",
    lambda found: Said(clocks=(Clock(int(found[2]), int(found[3]), part=_part(found[1])),)),
)
RULES.add(
    f"早晚各? ({_SMALL}) 点",
    lambda found: Said(
        clocks=tuple(Clock(int(_number(found[1])), part=part) for part in (DayPart.MORNING, DayPart.NIGHT))
    ),
)
RULES.add(
    "([ap])m ([0-9]{1,2}):([0-9]{2})",
    lambda found: Said(clocks=(Clock(int(found[2]), int(found[3]), half=found[1]),)),
)
RULES.add("正午", Said(clocks=(Clock(12, half="p"),)))
RULES.add(f"({_LONG_PART})(?!茶|饭|餐|觉|好)", lambda found: Said(part=_part(found[1])), is_weak=True)

# Days

_DAYS_AHEAD = {"今": 0, "明": 1, "后": 2, "大后": 3, "昨": -1}
RULES.add(
    "(?<![说证声然最以之])(大后|[今明后昨])(?:天|日(?!报|志|程)|儿个?|(?<![后])(?=[上中下]午))",
    lambda found: Said(days_ahead=_DAYS_AHEAD[found[1]]),
)
RULES.add(
    "(?<![说证声])([今明昨])(早|晚|夜|晨)[上晨]?",
    lambda found: Said(days_ahead=_DAYS_AHEAD[found[1]], part=_part(found[2])),
)

_WEEK = "(?:周|星期|礼拜)"
_WEEKDAY = "(?:[一二三四五六]|[1-7](?![0-9]+[^0-9点:]|[点:])|日(?![报志程])|天(?!气))"
# In 周一三点 the 三 is the hour, and in 周五一起 the 一 is part of a word.
_BARE_WEEKDAY = "[一二三四五六日](?![点时起次下个定直]|十)"
_DAY_SET = f"(?:工作日|周末|双休日|{_WEEK}{_WEEKDAY})"
_AND = "[到至~、,和及与跟/-]"
_DAY_LIST = f"{_DAY_SET}(?:(?: {_AND} )?{_DAY_SET}|{_AND}?{_BARE_WEEKDAY}|{_AND}[1-7](?![0-9点:])){{0,6}}"
_AHEAD = {"这": 0, "本": 0, "今": 0, "下": 1, "明": 1, "下下": 2, "后": 2, "上": -1}
_WHICH = "(?<![一早晚马线])(?P<which>下下|[这本下上])(?:一?个)?"


def _weekdays(text: str) -> tuple[int, ...]:
    days: list[int] = []
    for through, word in re.findall(f"([到至~-]?) ?{_WEEK}?(工作日|双休日|末|[一二三四五六日天1-7])", text):
        if word in ("工作日", "双休日", "末"):
            days += WORKING_DAYS if word == "工作日" else WEEKEND
        else:
            day = 6 if word in "日天" else int(_number(word)) - 1
            days += days_from_to(days[-1], day) if through and days else [day]
    return tuple(dict.fromkeys(days))


@RULES.reads(
    f"(?:{_WHICH}|(?P<every>每一?个?|每?逢)"
    f"|(?P<other>每?隔一?个?(?:周的?(?={_WEEK}))?))? (?P<days>{_DAY_LIST})"
)
def _days_of_the_week(found: Match) -> Said:
    is_working_days = found["days"] == "工作日" and not found["which"]
    return Said(
        weekdays=_weekdays(found["days"]),
        weeks_ahead=_AHEAD.get(found["which"]),
        which="this" if found["days"] == "周末" and not found["every"] else None,
        repeats=bool(found["every"]) or is_working_days or None,
        every=WEEK * 2 if found["other"] else None,
    )


RULES.add(
    f"(?:除了?|不含|不包括|跳过) ({_DAY_LIST}) (?:[以之]?外)?|({_DAY_LIST}) (?:除外|不用提醒|不提醒)",
    lambda found: Said(excepted=_weekdays(found[1] or found[2])),
)
RULES.add(f"{_WHICH}{_WEEK}", lambda found: Said(weeks_ahead=_AHEAD[found["which"]]))
RULES.add(f"{_WHICH}月", lambda found: Said(months_ahead=_AHEAD[found["which"]]))
RULES.add("([今明后])年", lambda found: Said(years_ahead=_AHEAD[found[1]]))

_NOT_A_DATE = "(?![楼线门口馆厅院床位店机车柜窗房]|电池|会议室|教室|文件)"
_MONTH_DAYS = f"{_SMALL}(?: [号日]?[、和,及]{_SMALL}(?= [号日、])){{0,9}}"


def _month_days(text: str) -> tuple[int, ...]:
    return tuple(int(_number(one)) for one in re.findall(_SMALL, text)) or (LAST,)


@RULES.reads(
    f"(?:(?P<year>(?:20)?[2-4][0-9]|二[零〇][零〇一二三四五六七八九]{{2}}) 年 )?(?P<month>{_SMALL}) 月份? "
    f"(?P<days>{_MONTH_DAYS} [号日]|[0-9]{{1,2}}(?![0-9点:])|底|最后一天)"
)
def _date(found: Match) -> Said:
    days = (LAST,) if found["days"] == "最后一天" else _month_days(found["days"])
    year = _whole(found["year"])
    return Said(year=year and year % 2000 + 2000, month=_whole(found["month"]), month_days=days)


RULES.add(
    f"{_MONTH_DAYS} [号日]{_NOT_A_DATE}", lambda found: Said(month_days=_month_days(found[0])), is_weak=True
)
RULES.add("月[底末]|月?的?最后一天|(?<=月)[底末]", Said(month_days=(LAST,)), is_weak=True)
RULES.add(
    f"(?:第([一二三四1-4])|最后一)个{_WEEK}({_WEEKDAY})",
    lambda found: Said(nth=_whole(found[1]) or LAST, weekdays=_weekdays(found[2])),
)

# Repeats


@RULES.reads(f"每?隔 ({_SPAN})(?:一次)?")
@RULES.reads(f"每过? ({_SPAN})(?:一次)?")
def _interval(found: Match) -> Said | None:
    # 每隔一天 leaves a day out, while 每隔一小时 is hourly. With more days or weeks, people differ.
    span = _span(found[1])
    if not found[1] or ("隔" in found[0] and not span.seconds and span != DAY):
        return None
    return Said(every=DAY * 2 if "隔" in found[0] and span == DAY else span)


RULES.add(
    f"每个?(年|月|{_WEEK}|天|日|小时|钟头|分钟)(?:一次)?",
    lambda found: Said(every=_span(found[1]), needs_clock=True),
)
RULES.add("天天", Said(every=DAY, needs_clock=True))
RULES.add(
    f"每个?(早|晚|夜|{_LONG_PART})(?<![早晚])上?|每([早晚])上?",
    lambda found: Said(every=DAY, part=_part(found[1] or found[2])),
)
RULES.add("每个?(?:小时的?)?整点", Said(cron="0 * * * *"))
RULES.add("从|自", Marker.FROM)
RULES.add("(?:开始|起)(?=,? [每天工])|(?<=[天日号一二三四五六])(?:开始|起)(?=[, ]|$)", Marker.ONWARDS)
RULES.add("一?直到|截[至止]到?|到|至", Marker.UNTIL)

# Zones


@RULES.reads("按?([一-鿿]{2,4}?)(?:标准|当地)?时间")
def _place(found: Match) -> Said | None:
    return Said(zone=found[1]) if found[1] in places() else None


RULES.add("本地时间", Said(zone=LOCAL))
RULES.add(
    f"([东西])({_SMALL})区(?:时间)?",
    lambda found: Said(zone=f"{'+' if found[1] == '东' else '-'}{_whole(found[2])}"),
)
