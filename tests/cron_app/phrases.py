"""The model-labelled phrases of phrases.txt, whose head explains the labels."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from zoneinfo import ZoneInfo

from cronsim import CronSim

from cron_app.schedules.refusals import BadSchedule
from cron_app.schedules.reminders import read_reminder
from cron_app.schedules.said import Context

RUNS_COMPARED = 70  # enough for a daily job to pass a change of the clocks


@dataclass(frozen=True)
class Phrase:
    batch: str
    now: datetime
    zone: str
    typed: str
    text: str
    meaning: str

    @property
    def is_definite(self):
        return not self.meaning.startswith(("ask", "maybe"))

    def means(self, runs):
        kind, _, rest = (meaning := self.meaning.removeprefix("maybe ")).partition(" ")
        if kind == "ask":
            return False
        if kind == "cron":
            fields = rest.split()
            times = CronSim(" ".join(fields[:5]), self.now.astimezone(ZoneInfo([*fields, self.zone][5])))
            return runs == [time.astimezone(UTC) for time in islice(times, RUNS_COMPARED)]
        *listed, last = meaning.removeprefix("runs ").split(", ")
        if last == "...":
            return len(runs) > len(listed) and runs[: len(listed)] == [self._moment(one) for one in listed]
        return runs == [self._moment(one) for one in (*listed, last)]

    def _moment(self, label):
        day, time, zone = [*label.split(), self.zone][:3]
        day = day if len(day) == 10 else f"{self.now.year}-{day}"
        return datetime.fromisoformat(f"{day} {time}").replace(tzinfo=ZoneInfo(zone)).astimezone(UTC)


def labelled_phrases():
    for line in Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("## "):
            batch = line[3:]
        elif line.startswith("@ "):
            moment, zone = line[2:].rsplit(" ", 1)
            now = datetime.fromisoformat(moment).replace(tzinfo=ZoneInfo(zone)).astimezone(UTC)
        elif line and not line.startswith("#"):
            yield Phrase(batch, now, zone, *(part.strip() for part in line.split("|")))


def outcome(phrase):
    """Whether it was read right, asked about or read wrong, and how."""
    try:
        reminder = read_reminder(phrase.typed, Context(phrase.now, phrase.zone, timedelta(minutes=1)))
    except BadSchedule as error:
        return "asked", str(error)
    reading, runs, at = reminder.reading, [], phrase.now
    while len(runs) < (reading.runs or RUNS_COMPARED) and (
        at := reading.schedule.next_after(at, reading.zone)
    ):
        runs.append(at)
    is_right = phrase.means(runs) and reminder.text == phrase.text
    return "right" if is_right else "wrong", f"{reminder.text!r} {reading}"
