"""Words that no rule matched, but which may change the time. The user is asked about them.

The vaguer the schedule, the more words count: beside "at 9am", nearly any word for a day does.
"""

import re
from difflib import get_close_matches

from cron_app.schedules.said import DayPart, Said
from cron_app.schedules.words.english import MONTH_NAME
from cron_app.schedules.zones import places

_PERIOD = r"(?:day|w(?:ee)?k|weekend|fortnight|month|year|term|semester)s?"
_UNIT = rf"(?:(?:min(?:ute)?|h(?:ou)?r|night|quarter)s?|{_PERIOD})"
_NUMERAL = "[0-9一二两三四五六七八九十半几]"
# As in "on Diwali", and not "check on" or "work on".
_ON = r"(?<!turn )(?<!switch )(?<!put )(?<!check )(?<!work )(?<!in )(?<!up )(?<!log )(?<!try )(?<!it )\bon "
_OFTEN_MISSPELT = (
    *("tomorrow", "tonight", "today", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"),
    *("sunday", "weekdays", "weekends", "everyday", "january", "february", "september", "october"),
    *("november", "december"),
)
_NO_MISSPELLINGS = ("sundae", "sundry", "everybody", "tight", "sturdy")


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


# In the text, wherever they stand

_ALWAYS = _any(
    rf"\b(?:next|nxt|last|following|coming|upcoming|previous|that|same|other|odd|even|per) {_UNIT}\b(?!')",
    rf"\b(?:every|each|alternate|twice|thrice|times)(?: an?| per)?(?: \w+){{0,2}} {_UNIT}\b",
    rf"\b{_UNIT} (?:before|after|early|earlier|ahead|prior|later)\b",
    rf"\b(?:end|start|beginning|middle|rest) of (?:the |this |next )?(?:{_UNIT}|{MONTH_NAME})\b",
    rf"\b(?:in|until|till|from|next|this|during|through|thru|mid|early|late)[- ]{MONTH_NAME}(?![a-z'])",
    rf"\bin (?:a few|a couple(?: of)?|several) {_UNIT}\b|\bin 20[2-9][0-9]\b",
    r"\b(?:bi-?(?:weekly|monthly)|repeat(?:ing|edly)?\W*$|recurring|(?:and|then) again|keep reminding)\b",
    r"\b(?:in advance|beforehand|ahead of time|time ?zone|(?:his|her|their|your|server) time)\b",
    r"农历|阴历|正月|腊月|时区|(?:当地|那边)时间|提[前早]|推迟|延后|前(?:提醒|叫我|通知)|再次?(?:提醒|叫)",
    rf"{_NUMERAL} ?(?:分钟|小时|天|周)[之以]?前|前 ?{_NUMERAL}{{1,3}} ?个?(?:分|小时|天|周|刻)",
    rf"每(?:隔|逢|{_NUMERAL}|季)|隔{_NUMERAL}{{0,3}}个?[天日周月]|[单双][周号日]|以后都",
)
_WITHOUT_A_DAY = _any(
    rf"(?<!\bmy )(?<!\bthe )(?<!\bour )(?<!\bgood )(?<!-)\b{_PERIOD}\b(?!'|-| ?care| cream| plan)",
    rf"\b(?:on|for|over|during|of) (?:the|my|our) {_PERIOD}\b|\b(?:mid-?week|nye|eo[wm]|some ?time)\b",
    r"\bquarterly\b(?! re(?:port|view)| tax)",
    r"\b(?:this|next|in the|in) (?:spring|summer|autumn|fall|winter)\b",
    r"\b(?:christmas|xmas|easter|thanksgiving|halloween|valentine'?s|payday|holidays?|(?:on|at) (?:\S+ )?"
    r"(?:birthday|anniversary))\b(?! (?:present|gift|card|cake|tree|shopping|lights|egg|costume))",
    r"\b(?:tmo?ro?w?|2m[or]{1,3}w?)\b|(?<![\w.$€£¥])[0-9]{1,2}[-./][0-9]{1,2}\W*$",
    r"(?:春节|除夕|元旦|元宵|清明|端午|中秋|国庆|圣诞|七夕|平安夜|[大小过]年|腊八|冬至|重阳|立[春夏秋冬]|五一"
    r"|双十一)(?!节?的(?!时候))",
    r"生日(?!快乐|礼物|蛋糕)|[人动亲童师女]节|节[前后]|[那当][天日晚]|次日|改天|发薪日|礼拜|星期",
    r"[之以]后",
    rf"月[初中]|年[初底末后]|[上中下]旬|{_NUMERAL} ?个?(?:[天周晚]|月(?!饼))|初[一二三四五六七八九十]",
    # Days in languages that are not read.
    r"\b(?:(?:über)?morgen|mañana|manana|demain|amanhã|domani|besok|завтра|послезавтра|montag|dienstag"
    r"|mittwoch|donnerstag|freitag|samstag|sonntag|lunes|martes|miércoles|jueves|viernes|sábado|domingo"
    r"|lundi|mardi|mercredi|jeudi|vendredi|samedi|dimanche)\b|曜日|毎|あした|내일|요일|매일|听日|聽日",
)
_NAMED_DAY = re.compile(
    rf"{_ON}(?!Zoom|Slack|Teams|WhatsApp|WeChat|Skype|Netflix|YouTube|Amazon|TV)[A-Z]\w+\b(?!'s [a-z])"
)
_WITHOUT_A_CLOCK = _any(
    r"\b(?:lunchtime|bedtime|dawn|dusk|sunrise|sunset|first thing|overnight|eod|[ap]m\W*$)\b",
    r"\b(?:at|after|before) (?:breakfast|lunch|dinner|work|school|bed)\b",
    r"[上下]班(?:[之以]?[前后]|时)|[饭睡][前后]|起床后|放学",
)
_IN_A_REPEAT = _any(
    r"\b(?:except|exclud\w+|unless|until|untill|till?|apart from|other than|but not|only|skip(?:ping)?)\b",
    r"\b(?:starting|beginning|ending|during|while|as long as|whenever|holidays?|vacation|summer|winter)\b",
    r"\b(?:days|nights|weeks|months|term time|(?:work|working|office|waking|business) hours|day off)\b",
    r"\b(?:for|over) (?:the next|the rest|a few|a couple|the whole|all)\b|\bsave for\b|\b[0-9]+x\b|\bx[0-9]",
    rf"\b(?!may ){MONTH_NAME}(?![a-z'])|\b(?:lent|ramadan|semester|season)\b|学期|季度",
    r"\b(?:an?|one|1) (?:more )?(?:day|night|week|month|year)\b",
    r"\b(?:between|from) [0-9]|\b(?:if|when) (?:it|i|we)\b|\bstop (?:after|on|at|in)\b",
    r"除[了外非]|以外|之外|直到|为止|截[至止]|期间|节假日|假期|[寒暑放]假|休息日|调休|交易日|上[班学]日|跳过",
    r"仅|只[在有限]|如果|的话|不用|不要提醒|不提醒|白天|[工上][作班]时间|[夏冬][天季]",
    rf"{_NUMERAL} ?个?(?:[天周月年]|星期|礼拜|疗程)",
)
_ZONE_IN_TEXT = _any(
    r"(?<=[a-z,] )[A-Z][a-z]+ time\b|[(,] ?(?:[\w.]{1,20} ){1,3}time\W*$",
    r"\b(?:[A-Z]{1,2}[SD]T|[CEW][AE]T)\W*$|[(, ][一-鿿]{2,3}时间\W*$|[按以][一-鿿]{2,5}时间|美[东西]",
)

# Straight after the time

_OPENING = _any(
    r"(?:or|and|plus|minus|before|after|from|ago|starting|until|till?|through|thru|every|each|past|early"
    r"|earlier|later|but|too|off|as well|included|intervals?)\b(?!$|-)",
    rf"(?:&|to) (?:at )?[0-9]|{_UNIT}\b(?! [a-z]*(?:care|plan|report|review|shift|cream))|[ap]\.?m\b|eve\b",
    r"[-+/:.~'][0-9]|\+ [0-9]|[*?](?:[ /]|$)",
    r"(?!1:1\b)[0-9]{1,2}[-/.:][0-9]{1,2}(?![0-9]| ?(?:[a-z]{1,2}|litres?)\b)",
    rf"[之以]?[前后](?![往台端门])|或|还是|[到至和、差]{_NUMERAL}|[内里](?![容存部])",
    r"十分(?!钟)|半(?=[ ,年价程天]|$)|的(?!话)",
)
_AFTER_HOURS = re.compile(r"[0-5][05]\b|(?:a )?(?:half|quarter|five|ten|fifteen|twenty|thirty|forty|fifty)\b")
_AFTER_A_BARE_HOUR = re.compile(r"[0-9]+(?![^ ,])|[0-9]{1,2} ?分(?!钟)|p\b")
_AFTER_A_CLOCK = _any(
    r"(?:in|on|at|by|during|when|once|if|unless|only|not|local|standard|daylight|australia|europe)\b(?!-)",
    rf"{MONTH_NAME}(?![a-z'])(?! (?:i|we|the [a-z]+s)\b)|20[2-9][0-9]\b|(?:[a-z]\.){{2}}",
)
_AT_A_PLACE = re.compile(r"at (?:the|my) (?!latest|earliest|end|start|weekend)")
_UNKNOWN_ZONE = _any(
    r"(?!(?:IT|GET|PUT|TEST|POST|TEXT|START|PPT|GPT|VAT|MOT)\b)(?:[A-Z]{1,4}T|AoE)\b",
    r"(?:[A-Z]\w+ ){1,3}[Tt]ime\b|[A-Z][a-z]+/[A-Z]\w+",
    r"(?!(?i:lunch|dinner|tea|coffee|bed|break|nap|bath|screen|story|play|gym|quiet|family|log|track|it's))"
    r"[\w.']+ time\b(?! to\b| for\b| off\b| sheet)",
    r"[一-鿿]{2,4}(?<!休息|吃饭|睡觉|下班|会议|确认|安排|记录)时间",
)
_TOMORROW_CUT_SHORT = re.compile(r"tom\b(?!')")

# Straight before the time

_CLOSING = re.compile(
    r"(?:\b(?:for|by|before|after|of|is|are|was|than|since|not|or|past|last|next|starts?|begins?|every"
    r"|other|half|quarter|following|early|late|first|second|third|fourth)|[0-9] ?(?:[-~/]|to|and)"
    r"|\b[0-9]{1,2}[-/.][0-9]{1,2}|不在|时间|[或是非一二三四五六七八九十廿卅年月]) ?\Z"
)
_NO_TASK = re.compile(r"(?:on|in|at|after|before|when|next|every|each|once) ")
_UNKNOWN_DAY = _any(
    rf"{_ON}(?!the |my |a |your |our )[a-z']+(?: [a-z]+)? \Z", r"[一-鿿]\Z|[ ,][一-鿿]{1,5} \Z"
)

# Which half of the day the text suggests

_EVENING = _any(
    r"\b(?:dinner|supper|drinks|pub|bar|party|movies?|film|cinema|concert|gig|theat(?:re|er)|show|date|bed"
    r"|bedtime|sleep|evening|night|pm|after (?:work|school))\b",
    r"晚|夜|睡|电影|聚[会餐]|演唱会|酒|下班",
)
_MORNING = re.compile(r"\b(?:wake|get up|breakfast|morning)\b|起床|叫醒|早[饭餐]|晨")


def in_text(text: str, cased: str, said: Said) -> re.Match[str] | None:
    """`cased` is `text` with the capitals that were typed."""
    found = [_ALWAYS.search(text), _misspelt(text)]
    if said.is_repeat:
        found.append(_IN_A_REPEAT.search(text))
    if not (said.has_day or said.delay):
        found += _WITHOUT_A_DAY.search(text), _NAMED_DAY.search(cased)
    if said.clocks or said.cron or said.moment:
        found.append(_ZONE_IN_TEXT.search(cased))
        found += (aside for aside in re.finditer(r"\(([^()]{2,30})\)", text) if aside[1] in places())
    elif (span := said.delay or said.every) and not span.seconds:
        found.append(_WITHOUT_A_CLOCK.search(text))
    return next(filter(None, found), None)


def _misspelt(text: str) -> re.Match[str] | None:
    for word, found in {found[0]: found for found in re.finditer(r"\b[a-z]{5,11}\b(?!')", text)}.items():
        alike = [one for one in _OFTEN_MISSPELT if one[0] == word[0]]
        if word not in (*alike, *_NO_MISSPELLINGS) and get_close_matches(word, alike, 1, 0.8):
            return found
    return None


def may_continue(text: str, cased: str, said: Said) -> bool:
    """Whether the words that come straight after a time may be more of it."""
    text, cased = text.lstrip("(["), cased.lstrip("([")
    if _OPENING.match(text):
        return True
    if said.delay and not said.clocks:
        return said.delay.seconds % 3600 == 0 and bool(_AFTER_HOURS.match(text))
    is_bare_hour = any(not (clock.minute or clock.half) for clock in said.clocks)
    if (said.cron or is_bare_hour) and _AFTER_A_BARE_HOUR.match(text):
        return True
    if said.has_day and _AT_A_PLACE.match(text):
        return False
    words = re.split("[ ,.)]", text)
    is_place = any(" ".join(words[:count]) in places() for count in (1, 2, 3))
    is_doubtful = _UNKNOWN_ZONE.match(cased) or _TOMORROW_CUT_SHORT.match(cased) or _AFTER_A_CLOCK.match(text)
    return is_place or bool(is_doubtful)


def may_lead_in(text: str, said: Said, *, is_verb_first: bool) -> bool:
    """Whether the words that come straight before a time may be more of it, or make it another thing's."""
    if not (said.has_day or said.delay or said.every) and _UNKNOWN_DAY.search(text[-60:]):
        return True
    is_no_task = not is_verb_first and _NO_TASK.match(text)
    return bool(is_no_task or text.strip(" ,") in places() or _CLOSING.search(text[-30:]))


def part_suggested_by(text: str) -> DayPart | None:
    return DayPart.NIGHT if _EVENING.search(text) else DayPart.MORNING if _MORNING.search(text) else None
