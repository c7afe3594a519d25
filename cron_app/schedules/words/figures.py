"""Times that are written alike in every language: cron, ISO 8601, numeric dates and zones."""

from datetime import datetime

from cron_app.schedules.said import Said
from cron_app.schedules.words.rules import Marker, Match, Rules
from cron_app.schedules.zones import ABBREVIATIONS

RULES = Rules(before=r"(?<![a-z0-9/#$€£¥_])(?<![0-9][.:])", after=r"(?![a-z0-9/%_]|[.:][0-9])")
_UNBOUNDED = Rules(before="", after="")
_NAMED = {
    "hourly": "0 * * * *",
    "daily": "0 0 * * *",
    "midnight": "0 0 * * *",
    "weekly": "0 0 * * 0",
    "monthly": "0 0 1 * *",
    "yearly": "0 0 1 1 *",
    "annually": "0 0 1 1 *",
}
_NAMES = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun"
_FIELD = rf"(?:[-0-9*/,#lw]|{_NAMES}){{1,80}}"
_OFFSET = r"[-+][0-9]{1,2}(?::?[0-9]{2})?"

RULES.add(rf"\A@({'|'.join(_NAMED)})", lambda found: Said(cron=_NAMED[found[1]]))
RULES.add(rf"\A[0-9*][-0-9*/,]* [0-9*][-0-9*/,]*(?: {_FIELD}){{3}}", lambda found: Said(cron=found[0]))


@RULES.reads(rf"[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}t[0-9][0-9:.]{{1,20}}(?:z|{_OFFSET})?")
def _iso_time(found: Match) -> Said | None:
    try:
        return Said(moment=datetime.fromisoformat(found[0].upper()))
    except ValueError:
        return None


@RULES.reads(r"([0-9]{4})([-/.])([0-9]{1,2})\2([0-9]{1,2})(?:t(?=[0-9])|[日号])?")
def _year_first(found: Match) -> Said:
    is_iso = found[2] == "-" or None
    return Said(year=int(found[1]), month=int(found[3]), month_days=(int(found[4]),), is_iso_date=is_iso)


@RULES.reads(r"(?<![0-9]-)([0-9]{1,2})([-/.])([0-9]{1,2})\2(20[0-9]{2}|[2-4][0-9])")
@RULES.reads(r"(?<![0-9]-)([0-9]{1,2})(/)([0-9]{1,2})()", is_weak=True)
@RULES.reads(r"([0-9]{1,2})([-.])([0-9]{1,2})()(?= ?[早上中下晚]|,? at | [0-9]{1,2}:)", is_weak=True)
def _year_last(found: Match) -> Said | None:
    one, other = int(found[1]), int(found[3])
    if min(one, other) not in range(1, 13) or max(one, other) > 31 or found[0] == "24/7":
        return None
    month, day = (other, one) if one > 12 else (one, other)
    year = int(found[4]) % 2000 + 2000 if found[4] else None
    return Said(year=year, month=month, month_days=(day,), may_be_swapped=month != day <= 12 or None)


RULES.add(r"(?:utc|gmt) ?([-+]) ?([0-9]{1,2}(?::?[0-9]{2})?)", lambda found: Said(zone=found[1] + found[2]))
RULES.add(
    r"(?:in )?((?:africa|america|antarctica|asia|atlantic|australia|europe|indian|pacific|us|canada|etc)"
    r"(?:/[-+a-z0-9_]{1,30}){1,2})(?: time)?",
    lambda found: Said(zone=found[1]),
)
_SHORT, _LONG = ("|".join(one for one in ABBREVIATIONS if (len(one) < 3) == is_short) for is_short in (1, 0))
RULES.add(rf"({_LONG})(?: time| ?时间)?", lambda found: Said(zone=found[1]))
RULES.add(
    rf"({_SHORT})(?![-'.][a-z]| scan| exercise| session| appointment)(?: time)?",
    lambda found: Said(zone=found[1]),
    is_weak=True,
)

# "09:00-10:00" is a range, so an offset with a minus needs seconds or a space before it, or no colon.
_UNBOUNDED.add(r"(?<=[0-9]:[0-9]{2})z(?![a-z])", Said(zone="utc"))
_UNBOUNDED.add(
    r"(?:\+[01][0-9]:?[034][05]|-[01][0-9][03]0|"
    r"(?:(?<=:[0-9]{2}:[0-9]{2})-[01]|(?<= )-0)[0-9]:[03]0)(?![0-9])",
    lambda found: Said(zone=found[0]),
    is_weak=True,
)
_UNBOUNDED.add(r"(?:(?<=[0-9半点m])[-~]|(?:(?<=:[0-9]{2} )|(?<=[ap]m ))[-~] )(?=[0-9])", Marker.UNTIL)
RULES += _UNBOUNDED
