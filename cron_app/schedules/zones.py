"""Time zones as people name them."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import reduce
from zoneinfo import ZoneInfo, available_timezones

from django.core.exceptions import ValidationError

from cron_app.schedules import refusals
from sessions_app.core.clock import zone_name
from sessions_app.core.once import MadeOnce
from sessions_app.texts.speaking import say

LOCAL = "local"
# Each zone's abbreviations and other names. The cities in IANA's own names need no entry.
_ZONES = {
    "UTC": (
        "utc gmt z zulu",
        "universal, coordinated universal, greenwich, greenwich mean, 世界, 格林尼治, 格林威治",
    ),
    "America/New_York": (
        "et est edt",
        "eastern, us eastern, east coast, nyc, ny, boston, miami, 美东, 美国东部, 纽约, 华盛顿",
    ),
    "America/Chicago": ("ct cst cdt", "central, us central, dallas, houston, austin, 美中, 美国中部, 芝加哥"),
    "America/Denver": ("mt mst mdt", "mountain, 丹佛"),
    "America/Phoenix": ("", "arizona"),
    "America/Los_Angeles": (
        "pt pst pdt",
        "pacific, us pacific, west coast, california, san francisco, sf, la, seattle, "
        "美西, 美国西部, 太平洋, 洛杉矶, 旧金山, 西雅图, 加州",
    ),
    "America/Anchorage": ("akst akdt", "alaska"),
    "America/Halifax": ("ast adt", "atlantic"),
    "America/Toronto": ("", "多伦多"),
    "America/Vancouver": ("", "温哥华"),
    "America/Sao_Paulo": ("brt", "brasilia, são paulo, 圣保罗"),
    "Pacific/Honolulu": ("hst", "hawaii, honolulu, 夏威夷"),
    "Pacific/Auckland": ("nzt nzst nzdt", "new zealand, nz, auckland, wellington, 新西兰, 奥克兰"),
    "Europe/London": ("bst", "uk, british, england, 英国, 伦敦"),
    "Europe/Dublin": ("ist", "irish, ireland, 爱尔兰"),
    "Europe/Berlin": ("cet cest", "central european, german, germany, munich, frankfurt, 中欧, 德国, 柏林"),
    "Europe/Paris": ("", "french, france, 法国, 巴黎"),
    "Europe/Athens": ("eet eest", "eastern european"),
    "Europe/Moscow": ("msk", "莫斯科"),
    "Africa/Johannesburg": ("sast", "south africa, 南非"),
    "Asia/Jerusalem": ("ist idt", "israel, 以色列"),
    "Asia/Riyadh": ("ast", "saudi, 沙特"),
    "Asia/Dubai": ("gst", "gulf, uae, 迪拜"),
    "Asia/Karachi": ("pkt", "pakistan"),
    "Asia/Kolkata": ("ist", "india, indian, delhi, new delhi, mumbai, bangalore, bengaluru, 印度"),
    "Asia/Kathmandu": ("npt", "nepal"),
    "Asia/Bangkok": ("ict", "thailand, thai, 泰国, 曼谷"),
    "Asia/Ho_Chi_Minh": ("", "vietnam, hanoi, 越南"),
    "Asia/Jakarta": ("wib", "雅加达"),
    "Asia/Makassar": ("wita", "bali"),
    "Asia/Singapore": ("sgt", "新加坡"),
    "Asia/Kuala_Lumpur": ("myt", "malaysia, 马来西亚"),
    "Asia/Manila": ("pht", "philippine, philippines, 菲律宾"),
    "Asia/Shanghai": ("cst bjt", "beijing, china, chinese, shenzhen, 北京, 中国, 上海, 国内"),
    "Asia/Hong_Kong": ("hkt", "hk, 香港"),
    "Asia/Taipei": ("", "taiwan, 台北, 台湾"),
    "Asia/Seoul": ("kst", "korea, korean, 韩国, 首尔"),
    "Asia/Tokyo": ("jst", "japan, japanese, 日本, 东京"),
    "Australia/Perth": ("awst", ""),
    "Australia/Adelaide": ("acst acdt", ""),
    "Australia/Sydney": ("aet aest aedt", "悉尼, 墨尔本"),
}
ABBREVIATIONS = sorted({one for short, _names in _ZONES.values() for one in short.split()})
_OFFSET = re.compile(r"([-+])([0-9]{1,2}):?([0-9]{2})?")
# A job's zone is an IANA name. These keep their offset all year.
_BY_ODD_OFFSET = {
    210: "Asia/Tehran",
    270: "Asia/Kabul",
    330: "Asia/Kolkata",
    345: "Asia/Kathmandu",
    390: "Asia/Yangon",
    570: "Australia/Darwin",
}


@MadeOnce
def places() -> dict[str, str]:
    """Oceans are left out, since their islands have names such as Wake and Christmas."""
    continents = ("Africa/", "America/", "Asia/", "Australia/", "Europe/")
    cities = {
        name.rpartition("/")[2].lower().replace("_", " "): name
        for name in sorted(available_timezones())
        if name.startswith(continents)
    }
    for word in ("act", "center", "north", "south", "west", "oral", "jersey", "cayenne"):
        cities.pop(word, None)
    return cities | {
        one: zone for zone, (_short, names) in _ZONES.items() for one in names.split(", ") if one
    }


def zone_named(typed: str | None, chat_zone: str, now: datetime) -> tzinfo:
    """`typed` is in lower case: an offset, an abbreviation, a place or an IANA name."""
    if typed is None or typed == LOCAL:
        return ZoneInfo(chat_zone)
    if found := _OFFSET.fullmatch(typed):
        hours, minutes = int(found[2]), int(found[3] or 0)
        if hours > 14 or minutes > 59:
            raise refusals.which_zone(typed)
        return timezone(timedelta(hours=hours, minutes=minutes) * (-1 if found[1] == "-" else 1))
    if typed in ABBREVIATIONS:
        return _abbreviated(typed, ZoneInfo(chat_zone), now)
    try:
        return ZoneInfo(places().get(typed) or zone_name(typed))
    except ValidationError:
        raise refusals.which_zone(typed) from None


def _abbreviated(typed: str, chat_zone: ZoneInfo, now: datetime) -> ZoneInfo:
    if typed not in ("gmt", "utc") and typed in _abbreviations_of(chat_zone, now):
        return chat_zone
    zones = [zone for zone, (short, _names) in _ZONES.items() if typed in short.split()]
    if len(zones) > 1:
        choices = reduce(lambda one, other: say("time_or", one=one, other=other), zones)
        raise refusals.Unclear(say("remind_ambiguous_zone", zone=typed.upper(), zones=choices))
    return ZoneInfo(zones[0])


def _abbreviations_of(zone: tzinfo, now: datetime) -> set[str]:
    return {f"{datetime(now.year, month, 1, tzinfo=zone):%Z}".lower() for month in (1, 7)}


def require_in_season(typed: str | None, zone: tzinfo, moment: datetime, chat_zone: str) -> None:
    """Ask about an abbreviation that is out of season: PST in July may mean PDT, or really PST. One for the
    chat's own zone just means local time."""
    if typed == "gmt" and typed in _abbreviations_of(ZoneInfo(chat_zone), moment):
        zone = ZoneInfo(chat_zone)
    elif str(zone) == chat_zone:
        return
    in_use = f"{moment.astimezone(zone):%Z}"
    if typed and typed != in_use.lower() and typed in _abbreviations_of(zone, moment):
        raise refusals.Unclear(say("remind_summer_time", zone=zone, in_use=in_use, typed=typed.upper()))


def name_for_a_job(zone: tzinfo, now: datetime) -> str:
    if isinstance(zone, ZoneInfo):
        return zone.key
    minutes = int((now.astimezone(zone).utcoffset() or timedelta()).total_seconds() // 60)
    if minutes % 60 == 0 and minutes >= -12 * 60:
        return f"Etc/GMT{-minutes // 60:+}" if minutes else str(UTC)  # IANA's sign is the other way round
    if minutes not in _BY_ODD_OFFSET:
        raise refusals.which_zone(str(zone))
    return _BY_ODD_OFFSET[minutes]
