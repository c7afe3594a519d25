"""Reading a schedule as people, models and programs write it. Pure; errors are in the active language."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from cron_app.schedules import refusals, zones
from cron_app.schedules.once import moment_meant
from cron_app.schedules.refusals import BadSchedule
from cron_app.schedules.repeats import repeat_meant
from cron_app.schedules.said import LIMIT_FIELDS, Context, Said
from cron_app.schedules.schedule import Schedule
from cron_app.schedules.words.finding import Folded, phrases_in, said_by
from sessions_app.texts.speaking import say

LONGEST_SCHEDULE = 200  # characters
_TIMES_COMPARED = 65  # more runs than fit in an hour
_FURTHEST = timedelta(days=3660)
_ISO_TIME = re.compile(r"(?:at |on )?([0-9]{4}-[0-9]{2}-[0-9]{2}[t ][0-9:.]+(?:z|[-+][0-9:]+)?)")


@dataclass(frozen=True)
class Reading:
    schedule: Schedule
    zone: str  # the zone that a repeating schedule names, or else the context's
    runs: int | None = None


def read_schedule(typed: str, context: Context) -> Reading:
    """Every word must be part of the schedule."""
    if len(typed) > LONGEST_SCHEDULE:
        raise refusals.not_a_schedule()
    folded = Folded.of(typed)
    text = folded.text.rstrip("。!")
    if found := _ISO_TIME.fullmatch(text):
        try:
            moment = datetime.fromisoformat(re.sub(r"(?<=[t ])(?=[0-9]:)", "0", found[1]).upper())
        except ValueError:
            raise refusals.no_such_time() from None
        return reading_of(Said(moment=moment), context)
    if not (phrases := phrases_in(text)):
        raise refusals.not_a_schedule()
    if "cron" in phrases[0].about and re.match(r" [-0-9*?]", text[phrases[0].end :]):  # a sixth field
        raise refusals.not_a_schedule()
    for start, end in ((0, phrases[0].start), (phrases[0].end, len(text))):
        if unread := folded.original(start, end).strip(" ,."):
            raise refusals.Unclear(say("remind_unread_words", words=unread))
    return reading_of(said_by(phrases[0].pieces), context)


def reading_of(said: Said, context: Context) -> Reading:
    spans = (said.delay, said.every, said.lasting, said.shift)
    if any(span and span.total_seconds > _FURTHEST.total_seconds() for span in spans):
        raise refusals.too_far()
    try:
        reading = _repeating(said, context) if said.is_repeat else _once(said, context)
        first = reading.schedule.next_after(context.now, reading.zone)
    except CronSimError as error:
        if not said.cron:
            raise refusals.no_such_time() from None
        raise BadSchedule(say("remind_bad_cron", problem=error)) from None
    except OverflowError:
        raise refusals.no_such_time() from None
    if first is None and reading.schedule.is_once:
        raise refusals.in_the_past()
    if first is None or reading.runs == 0:
        raise BadSchedule(say("remind_never"))
    if not said.cron and first - context.now > _FURTHEST:
        raise refusals.too_far()
    return reading


def _once(said: Said, context: Context) -> Reading:
    if said.about & LIMIT_FIELDS:
        raise refusals.which_one() if said.end and said.end.clocks else refusals.how_often()
    zone = zones.zone_named(said.zone, context.zone, context.now)
    moment = moment_meant(said, context, zone)
    zones.require_in_season(said.zone, zone, moment, context.zone)
    return Reading(Schedule(first_at=moment), context.zone)


def _repeating(said: Said, context: Context) -> Reading:
    shortest = context.shortest
    too_often = say("remind_too_often", seconds=int(shortest.total_seconds()))
    if said.every and round(said.every.total_seconds) < max(shortest.total_seconds(), 1):
        raise BadSchedule(too_often)
    zone = zones.name_for_a_job(zones.zone_named(said.zone, context.zone, context.now), context.now)
    schedule, runs = repeat_meant(said, context, ZoneInfo(zone))
    if schedule.cron:
        times = islice(CronSim(schedule.cron, context.now.astimezone(UTC)), _TIMES_COMPARED)
        if any(later - earlier < shortest for earlier, later in pairwise(times)):
            raise BadSchedule(too_often)
    return Reading(schedule, zone, runs)
