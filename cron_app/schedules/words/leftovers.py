"""Words that no rule read, but which may change the time. They are asked about, never ignored."""

import re
from difflib import get_close_matches

from cron_app.schedules.said import Part, Said
from cron_app.schedules.words.english import MONTH_NAME
from cron_app.schedules.zones import places

_UNIT = r"(?:min(?:ute)?|h(?:ou)?r|day|night|w(?:ee)?k|weekend|fortnight|month|quarter|year|term|semester)s?"
_NUMERAL = "[0-9一二两三四五六七八九十半几]"
_FEASTS = (
    r"christmas|xmas|easter|thanksgiving|halloween|new year|valentine|pay ?day|birthday|anniversary|holiday"
    r"|(?:boxing|labou?r|memorial|independence|mother's|father's) day"
)
# As in "on Diwali", and not "check on" or "work on".
_ON = r"(?<!turn )(?<!switch )(?<!put )(?<!check )(?<!work )(?<!in )(?<!up )(?<!log )(?<!try )(?<!it )\bon "
_DAY_WORDS = (
    "tomorrow tonight today monday tuesday wednesday thursday friday saturday sunday weekdays weekends"
)


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


_ANYWHERE = _any(
    rf"\b(?:next|nxt|last|following|coming|upcoming|previous|that|same|other|alternate|odd|even"
    rf"|per) {_UNIT}\b(?!')",
    rf"\b(?:every|each|twice|thrice|times)(?: an?| per)?(?: \w+){{0,2}} {_UNIT}\b",
    rf"\b{_UNIT} (?:before|after|early|earlier|ahead|prior|later|in advance|beforehand)\b",
    rf"\b(?:end|start|beginning|middle|rest) of (?:the |this |next )?(?:{_UNIT}|{MONTH_NAME})\b",
    rf"\b(?:in|until|till|from|next|this|during|through|mid|early|late)[- ]{MONTH_NAME}(?![a-z'])",
    rf"\bin (?:a few|a couple(?: of)?|several) {_UNIT}\b|\bin 20[2-9][0-9]\b",
    r"\b(?:bi-?(?:weekly|monthly)|repeat(?:ing|edly)?\W*$|recurring|time ?zone|"
    r"(?:his|her|their|your|server) time)\b",
    r"\b(?:(?:and|then) again|keep reminding|in advance|beforehand|ahead of time)\b",
    rf"前 ?{_NUMERAL}+ ?个?(?:分|小时|天|周|刻)|前(?:提醒|叫我|通知)",
    rf"农历|阴历|正月|腊月|时区|(?:当地|那边)时间|提[前早]|推迟|延后|{_NUMERAL} ?"
    rf"(?:分钟|小时|天|周)[之以]?前",
    rf"每(?:隔|逢|{_NUMERAL}|季)|隔{_NUMERAL}*个?[天日周月]|[单双]周|[单双][号日]|(?:再|再次)(?:提醒|叫)",
)
_WITHOUT_A_DAY = _any(
    # Days in languages that are not read.
    r"\b(?:(?:über)?morgen|mañana|manana|demain|amanhã|domani|besok|завтра|послезавтра|montag|dienstag|mittwoch"
    r"|donnerstag|freitag|samstag|sonntag|lunes|martes|miércoles|jueves|viernes|sábado|domingo|lundi|mardi"
    r"|mercredi|jeudi|vendredi|samedi|dimanche)\b|曜日|毎|あした|내일|요일|매일|听日|聽日",
    rf"\b(?:on|at|next|this) (?:\w+ |\w+'s )?(?:{_FEASTS})",
    rf"\b(?:{_FEASTS})(?:'s)? (?:eve|day|morning|night)\b|\bon the day\b|\beo[wm]\b",
    r"\b(?:this|next|in the|in) (?:spring|summer|autumn|fall|winter)\b",
    r"春节|除夕|元旦|元宵节|清明|端午|中秋|国庆|圣诞|七夕|平安夜|大年|小年|腊八|冬至|重阳|立[春夏秋冬]|生日(?!快乐|礼物|蛋糕)|五一|双十一|[人动亲童师女]节|节[前后]",
    rf"[那当][天日晚]|[前后]一[天晚周]|次日|第{_NUMERAL}天|改天|过[两几]天|月[初中]|年[初底末后]|[上中下]旬|发薪日",
    rf"{_NUMERAL} ?月份?(?!饼)|初[一二三四五六七八九十]",
)
_IN_A_REPEAT = _any(
    r"\b(?:except|excluding|unless|until|untill|till?|apart from|other than|but not|only|skip(?:ping)?)\b",
    r"\b(?:starting|beginning|ending|during|while|as long as|whenever|holidays?|vacation|term time)\b",
    r"\b(?:school|work|office|trading|gym|rainy|waking|business) (?:days|nights|hours)\b|\bdays?"
    r"(?: off| i| we| when| that)\b|\bsave for\b",
    r"\b(?:for|over) (?:the next|the rest|a few|a couple|the whole|all)\b|\b(?:summer|winter)\b"
    r"|\b[0-9]+x\b|\bx[0-9]",
    r"\b(?:[0-9]+|an?|one|two|three|four|five|six|seven|ten) (?:more )?(?:day|night|week|month|year)s?\b",
    r"\bbetween [0-9]|\bfrom [0-9]|\b(?:if|when) (?:it|i|we)\b|\bstop (?:after|on|at|in)\b",
    r"除[了外非]|以外|之外|直到|为止|截[至止]|期间|节假日|假期|[寒暑放]假|休息日|调休|交易日|上[班学]日|跳过|仅|只[在有限]",
    rf"如果|的话|不用|不要提醒|不提醒|白天|[工上][作班]时间|{_NUMERAL} ?个?"
    rf"(?:[天周月年]|星期|礼拜|疗程)|[夏冬][天季]",
)
# What may not come straight after the time, or open the text.
_OPENING = _any(
    r"(?:or|before|after|from|ago|starting|until|till?|through|every|each|past|early|earlier|later|but)\b(?!$)",
    rf"(?:and|&|to) (?:at )?[0-9]|{_UNIT}\b(?! [a-z]*(?:care|plan|report|review|shift|cream))"
    rf"|[ap]\.?m\b|eve\b",
    r"[-+/:.~'][0-9]|\+ [0-9]|[*?](?:[ /]|$)|[0-9]{1,2}[-/.:][0-9]{1,2}(?![0-9]| ?(?:[a-z]{1,2}|litres?)\b)",
    rf"[之以]?[前后](?![往台端门])|或|还是|[到至和、]{_NUMERAL}|差{_NUMERAL}|[内里](?![容存部])"
    rf"|半(?=[ ,]|$)|的(?!话)",
)
_OPENING_AFTER_A_CLOCK = _any(
    r"(?:in|on|at|by|during|when|once|if|unless|only|not|local|standard|daylight)\b(?!-)",
    rf"{MONTH_NAME}(?![a-z'])(?! i\b| we\b)|20[2-9][0-9]\b",
)
_UNKNOWN_ZONE = re.compile(
    r"(?:[A-Z]{1,4}T|AoE)\b|(?:[A-Z]\w+ ){1,3}[Tt]ime\b|[A-Z][a-z]+/[A-Z]\w+"
    r"|(?!(?i:lunch|dinner|tea|coffee|bed|break|nap|bath|screen|story|play|gym|quiet|family|log|track|it's))"
    r"[\w.]+ time\b(?! to\b| for\b| off\b| sheet)"
    r"|[一-鿿]{2,4}(?<!休息|吃饭|睡觉|下班|会议|确认|安排|记录)时间"
)
_ZONE_IN_TEXT = re.compile(
    r"(?<=[a-z,] )[A-Z][a-z]+ time\b|[(,] ?(?:[\w.]{1,20} ){1,3}time\W*$|\b(?:[A-Z]{1,2}[SD]T|[CEW][AE]T)\W*$"
    r"|[(,] ?[一-鿿]{2,5}时间\W*$|[按以][一-鿿]{2,5}时间"
)
_NOT_ZONES = ("IT", "GET", "PUT", "TEST", "POST", "TEXT", "START", "PPT", "GPT", "VAT", "MOT", "SUBMIT")
# What may not come straight before it.
_CLOSING = re.compile(
    r"(?:\b(?:for|by|before|after|of|is|are|was|than|since|not|or|past|last|next|due|starts?|begins?|every|other"
    r"|half|quarter|following|early|late)|[0-9] ?(?:[-~/]|to|and)|\b[0-9]{1,2}[-/.][0-9]{1,2}|不在|时间"
    r"|[或是非一二三四五六七八九十廿卅年月])"
    r" ?\Z"
)
_UNKNOWN_DAY = re.compile(
    rf"{_ON}(?!the |my |a |your |our )[a-z']+(?: [a-z]+)? \Z|[一-鿿]\Z|[ ,][一-鿿]{{1,5}} \Z"
)
_NAMED_DAY = re.compile(rf"{_ON}(?!Zoom|Slack|Teams|WhatsApp|WeChat|Skype|Netflix|YouTube|Amazon|TV)[A-Z]\w+")
_EVENING = re.compile(
    r"\b(?:dinner|supper|drinks|pub|bar|party|movies?|film|cinema|concert|gig|theat(?:re|er)|show|date|bed|"
    r"bedtime|sleep|evening|night)\b|晚|夜|睡|电影|聚[会餐]|演唱会|酒|下班"
)
_MORNING = re.compile(r"\b(?:wake|get up|breakfast|morning)\b|起床|叫醒|早[饭餐]|晨")


def in_text(text: str, cased: str, said: Said) -> re.Match[str] | None:
    """`cased` is `text` with the capitals that were typed."""
    found = [_ANYWHERE.search(text), _misspelt_day(text)]
    if said.is_repeat:
        found.append(_IN_A_REPEAT.search(text))
    if not (said.has_day or said.delay):
        found += _WITHOUT_A_DAY.search(text), _NAMED_DAY.search(cased)
    if said.clocks or said.cron or said.moment:
        found.append(_ZONE_IN_TEXT.search(cased))
        found += (aside for aside in re.finditer(r"\(([^()]{2,30})\)", text) if aside[1] in places())
    return next(filter(None, found), None)


def _misspelt_day(text: str) -> re.Match[str] | None:
    days = _DAY_WORDS.split()
    words = {found[0]: found for found in re.finditer(r"\b[tmwfs][a-z]{4,10}\b(?!')", text)}
    suspects = (found for word, found in words.items() if word not in days and word != "sundae")
    return next(
        (
            found
            for found in suspects
            if get_close_matches(found[0], [day for day in days if day[0] == found[0][0]], 1, 0.8)
        ),
        None,
    )


def may_continue(text: str, cased: str, said: Said, gap: str) -> bool:
    """Whether the words that come after a time and `gap` may be more of it."""
    if ":" in gap:
        return False
    text, cased = text.lstrip("(["), cased.lstrip("([")
    if _OPENING.match(text):
        return True
    if said.delay and not said.clocks:
        return bool(
            said.delay.seconds % 3600 == 0
            and re.match(
                r"[0-5][05]\b|(?:and )?(?:a )?(?:half|quarter|five|ten|fifteen|twenty|thirty|forty|fifty)",
                text,
            )
        )
    is_bare_hour = any(not (clock.minute or clock.half) for clock in said.clocks)
    if (said.cron or is_bare_hour) and re.match(r"[0-9]+(?![^ ,])|[0-9]{1,2} ?分(?!钟)", text):
        return True
    zone = _UNKNOWN_ZONE.match(cased)
    words = re.findall(r"[a-z]+", text[:40]) if text[:1].isalpha() and text[:1].isascii() else []
    is_place = any(" ".join(words[:count]) in places() for count in (1, 2, 3))
    return bool(is_place or (zone and zone[0] not in _NOT_ZONES) or _OPENING_AFTER_A_CLOCK.match(text))


def may_lead_in(text: str, said: Said, *, is_verb_first: bool) -> bool:
    """Whether the words that come straight before a time may be more of it, or make it another thing's."""
    is_no_task = not is_verb_first and re.match(r"(?:on|in|at|after|before|when|next|every|each|once) ", text)
    if not (said.has_day or said.delay or said.every) and _UNKNOWN_DAY.search(text[-60:]):
        return True
    return bool(is_no_task or _CLOSING.search(text[-30:]))


def part_suggested_by(text: str) -> Part | None:
    return Part.NIGHT if _EVENING.search(text) else Part.MORNING if _MORNING.search(text) else None
