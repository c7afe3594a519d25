"""Importing cron jobs. None runs at once, and one that may not work as it did is imported paused."""

import json
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone
from rest_framework import serializers

from config.ops.hermes import ledger
from config.ops.hermes.channels import as_routed
from config.ops.hermes.origins import Place, platform_named, read_place
from config.ops.hermes.run import Run
from config.ops.hermes.values import Skip, SourceError, count, fields, flag, from_iso, text, word
from cron_app.jobs import JobFields, change_job, create_job, resume_job, stop
from cron_app.models import Job
from cron_app.origins import Origin
from sessions_app.core.clock import zone_name
from sessions_app.core.errors import WrongState
from sessions_app.core.validation import describe_errors
from sessions_app.models import Chat, Contact
from sessions_app.rules.address import key_digest

_KIND = "jobs"
# Job fields that we do not support, and without which the job would do something else.
_NEEDS = {
    "script": "a script",
    "skills": "skills",
    "skill": "skills",
    "workdir": "a working folder",
    "context_from": "another job's output",
}
_IGNORED = ("model", "provider", "base_url", "enabled_toolsets")
_NO_CHAT = "To aim it by hand, give it an origin and deliver: origin, then resume it."


def targets_of(job: dict[str, Any]) -> list[str]:
    """The job's targets, with its own origin first. Empty if its results stay local."""
    given = job.get("deliver")
    typed = ",".join(map(text, given)) if isinstance(given, list) else text(given)
    targets = [one.strip() for one in typed.split(",") if one.strip().lower() not in ("", "local")]
    return sorted(targets, key=lambda one: one.lower() != "origin")


def place_of(target: str, origin: Place) -> Place:
    platform, _, address = (part.strip() for part in target.partition(":"))
    if not address:
        if platform.lower() != "origin" and not (
            origin.platform and platform_named(platform) == origin.platform
        ):
            raise Skip("It was sent to a home chat, which Throughline does not have.")
        if not (origin.platform and origin.chat_id):
            raise Skip("hermes-agent did not record the chat that it came from.")
        return origin
    # Of the supported platforms, only this one has a colon inside its ids.
    chat_id, _, thread_id = (
        (address, "", "") if platform.lower() == "wecom_callback" else address.partition(":")
    )
    place = read_place({"platform": platform, "chat_id": chat_id, "thread_id": thread_id})
    return origin if (place.chat, place.thread_id) == (origin.chat, origin.thread_id) else place


def lock_origin(run: Run, place: Place) -> Origin:
    channel = run.channels.serving(place)
    if channel:
        place = replace(place, chat_type=place.chat_type or _chat_type(run, channel.slug, place))
    if channel is None or run.channels.serving(place) is None:
        raise Skip(f"No channel here can post in its {place.platform or 'unnamed'} chat.")
    thread_id, member_id = as_routed(channel, place)
    return Origin(
        run.channels.lock_chat(replace(place, thread_id=thread_id, member_id=member_id)), place.thread_id
    )


def _chat_type(run: Run, channel: str, place: Place) -> str:
    """A job does not record its chat's type, and a target may be a chat's name instead of its id."""
    here = Chat.objects.filter(tenant=run.tenant, channel=channel, external_id=place.chat_id)
    types = run.routes.chat_types.get(place.chat) or set(here.values_list("chat_type", flat=True))
    if len(types) == 1:
        return min(types)
    if not place.type_by_id:
        raise Skip("No session shows whether its chat is a direct one or a group.")
    return place.type_by_id


@dataclass(frozen=True)
class _Timing:
    typed: str
    first_at: datetime | None = None  # the only time, or one that an interval is counted from
    is_once: bool = False
    warning: str = ""

    def has_passed(self, now: datetime) -> bool:
        return self.is_once and self.first_at is not None and self.first_at <= now


def zone_of_jobs(run: Run) -> str:
    home = run.home
    typed = home.variables.get("HERMES_TIMEZONE") or text(home.config.get("timezone"))
    try:
        return zone_name(typed) if typed else run.host_zone or run.tenant.timezone
    except ValidationError:
        where = ".env: HERMES_TIMEZONE" if "HERMES_TIMEZONE" in home.variables else "config.yaml: timezone"
        raise SourceError(f"{where} is not a zone's name, such as Asia/Shanghai.") from None


def import_jobs(run: Run, zone: str) -> None:
    with run.step():  # one step, so that a dry run also reaches the limit on a chat's jobs
        for position, entry in enumerate(run.home.jobs, start=1):
            given = fields(entry)
            # Report the id, not the name, since hermes-agent names a job after its prompt.
            name = text(given.get("id")) or f"number {position}"
            with run.report.skipping(_KIND, name), transaction.atomic():
                try:
                    _JobImport(run, given, name, zone).execute()
                except (ValidationError, serializers.ValidationError) as error:
                    raise Skip(describe_errors(error)) from None
                except WrongState as error:
                    raise Skip(error.detail) from None


class _JobImport:
    def __init__(self, run: Run, given: dict[str, Any], name: str, zone: str) -> None:
        self._run, self._given, self._name, self._zone = run, given, name, zone
        self._key = word(given.get("id")) or key_digest(
            json.dumps([given.get("prompt"), given.get("schedule")])
        )
        self._place, self._targets = read_place(given.get("origin")), targets_of(given)

    def execute(self) -> None:
        if entry := ledger.recorded(self._run.tenant.pk, "job", self._key):
            self._retry_finding_chat(entry.subject_id)
            self._run.report.known[_KIND] += 1
            return
        prompt, repeat = text(self._given.get("prompt")), fields(self._given.get("repeat"))
        times, completed = count(repeat.get("times")) or None, count(repeat.get("completed")) or 0
        if flag(self._given.get("no_agent")) or not prompt:
            raise Skip("It has no prompt for the agent. Scripts and skills are not run here.")
        if word(self._given.get("state")) == "completed" or (times and completed >= times):
            raise Skip("It has finished.")
        timing = _read_timing(self._given, self._zone)
        origin, problem = self._origin()
        job = self._create(prompt, timing, times and times - completed, origin)
        if reasons := ([f"{problem} {_NO_CHAT}"] if problem else []) + self._reasons_to_pause(timing):
            self._pause(job, reasons)
        for field in filter(self._given.get, _IGNORED):
            self._run.report.skip("settings", self._name, f"A job's own {field}. Its agent's applies here.")
        ledger.record(job, "job", self._key, detail=self._name)
        self._run.report.brought[_KIND] += 1

    def _create(self, prompt: str, timing: _Timing, repeat: int | None, origin: Origin | None) -> Job:
        tenant, now = self._run.tenant, timezone.now()
        values = JobFields.read(
            {
                # A past time is refused, so it is set below.
                "schedule": "in 1h" if timing.has_passed(now) else timing.typed,
                "prompt": prompt,
                "timezone": self._zone,
                "repeat": None if timing.is_once else repeat,
            }
        )
        values["deliver"] = Job.Deliver.ORIGIN if origin and self._targets else Job.Deliver.LOCAL
        job = Job(
            tenant=tenant,
            agent=self._run.channels.default_agent,
            owner=self._owner(),
            created_by=ledger.ACTOR,
            created_at=from_iso(self._given.get("created_at"), self._zone) or now,
        )
        create_job(job, values, origin)
        if timing.first_at:
            job.update(schedule=timing.typed, first_at=timing.first_at)
            job.set_due(job.timing.next_after(now, job.timezone))
        return job

    def _owner(self) -> Contact | None:
        try:
            user = self._run.channels.user(self._place) if self._place.platform else None
        except Skip:  # their channel is missing
            return None
        return user.contact if user else None

    def _origin(self) -> tuple[Origin | None, str]:
        """The job's origin, or None and the reason if it needs one but has none."""
        found: dict[Place, Origin] = {}
        problems = []
        for target in self._targets or ["origin"]:
            try:
                with transaction.atomic():
                    place = place_of(target, self._place)
                    if found and place not in found:
                        raise Skip("A job posts in one chat here, the first that could be found.")
                    if all(self._place.chat) and place.chat != self._place.chat:
                        raise Skip(
                            "It posts in another chat than its own, where /jobs would show its prompt."
                        )
                    origin = lock_origin(self._run, place)
                    origin.reply_to  # noqa: B018 (it raises for a thread that the bot cannot enter)
                    found[place] = origin
            except Skip as skip:
                problems.append(str(skip))
            except ValidationError as error:
                problems += error.messages
        if not found:
            return None, problems[0] if self._targets else ""
        for problem in problems:
            self._run.report.skip("job targets", self._name, problem)
        return next(iter(found.values())), ""

    def _reasons_to_pause(self, timing: _Timing) -> list[str]:
        given, reasons = self._given, [timing.warning]
        is_enabled = given.get("enabled") is None or flag(given["enabled"])
        if not is_enabled or word(given.get("state")) == "paused":
            reasons.append("It was paused in hermes-agent.")
        if needs := sorted({what for field, what in _NEEDS.items() if given.get(field)}):
            reasons.append(f"It relied on {', '.join(needs)}, which did not come with it.")
        if timing.has_passed(timezone.now()):
            reasons.append("Its only time has passed, so it runs at once when it is resumed.")
        return list(filter(None, reasons))

    def _retry_finding_chat(self, job_id: str) -> None:
        """For a job that an earlier import paused for having no chat: its channel may exist by now."""
        waiting = Job.objects.filter(pk=job_id, chat=None, state=Job.State.PAUSED, state_actor=ledger.ACTOR)
        if not (self._targets and waiting.exists()):
            return
        origin, problem = self._origin()
        if origin is None:
            self._note(f"Paused. {problem} {_NO_CHAT}")
            return
        job = change_job(job_id, {"deliver": Job.Deliver.ORIGIN}, origin)
        job.update(owner=self._owner())
        if reasons := self._reasons_to_pause(_read_timing(self._given, self._zone)):
            self._pause(job, reasons)
        else:
            resume_job(job_id, ledger.ACTOR)
            self._note("Its chat can be reached now, so it has been resumed.")

    def _pause(self, job: Job, reasons: list[str]) -> None:
        stop(job, Job.State.PAUSED, ledger.ACTOR, " ".join(reasons))
        self._note(f"Paused. {job.state_cause}")

    def _note(self, what: str) -> None:
        self._run.report.note(_KIND, self._name, what)


def _read_timing(job: dict[str, Any], zone: str) -> _Timing:
    schedule, next_at = fields(job.get("schedule")), from_iso(job.get("next_run_at"), zone)
    kind = word(schedule.get("kind"))
    if kind == "once" and (at := from_iso(schedule.get("run_at"), zone)):
        return _Timing(at.isoformat(), at, is_once=True)
    if kind == "interval" and (minutes := count(schedule.get("minutes"))):
        return _Timing(f"every {minutes}m", next_at)
    if kind == "cron" and (expression := text(schedule.get("expr"))):
        warning = ""
        if next_at and next_at.utcoffset() != next_at.astimezone(ZoneInfo(zone)).utcoffset():
            warning = f"hermes-agent ran it at UTC{next_at:%z}, which is not {zone}. Check its timezone."
        return _Timing(_cron(expression), warning=warning)
    raise Skip("Its schedule is not once with run_at, interval with minutes, or cron with expr.")


def _cron(expression: str) -> str:
    parts = expression.split()
    if len(parts) == 6 and parts[5].isdecimal():  # the second at which it fires
        parts.pop()
    if len(parts) == 5 and "*" not in (parts[2], parts[4]):
        # In hermes-agent, a match of either day field is enough. Here that holds only if neither starts with
        # a star.
        parts[2], parts[4] = parts[2].replace("*", "1-31"), parts[4].replace("*", "0-6")
    return " ".join(parts)
