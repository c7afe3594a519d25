"""Making and changing jobs, for the API, the admin, commands and agents alike."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Max, Q
from django.dispatch import receiver
from django.utils import timezone
from django.utils.translation import gettext as _
from rest_framework import serializers

from channels_app.models import ChannelUser
from cron_app.models import Job, Run
from cron_app.origins import SEND_ORIGIN, Origin, same_place
from cron_app.people import CREATOR_BLOCKED, creators, is_any_blocked, jobs_of
from cron_app.schedules.reading import Reading, read_schedule
from cron_app.schedules.refusals import BadSchedule
from cron_app.schedules.said import Context
from cron_app.withdrawing import UNSENT, chats_with_unsent, withdraw_unsent
from sessions_app.conversations.chats import lock_chat, lock_session
from sessions_app.conversations.turn_queue import stop_turns
from sessions_app.core.errors import WrongState
from sessions_app.core.signals import agent_changed, user_blocked
from sessions_app.core.text import storable
from sessions_app.core.validation import LongText, StrictSerializer, TimeZone
from sessions_app.models import Agent
from sessions_app.texts.speaking import say

Reader = Callable[[str, str], Reading]  # (typed schedule, time zone) -> Reading


class JobFields(StrictSerializer):
    """The fields of a job that anyone who may create one can set."""

    schedule = serializers.CharField(required=False)
    text = LongText(required=False)
    prompt = LongText(required=False)
    timezone = TimeZone(required=False)
    repeat = serializers.IntegerField(min_value=1, max_value=10**6, required=False, allow_null=True)
    max_late_minutes = serializers.IntegerField(min_value=0, max_value=10**6, required=False, allow_null=True)


def lock_job(job_id: str, *also_chat_ids: str) -> Job:
    """Lock the job's chat and then the job. Starts again if the job has moved to another chat meanwhile."""
    while True:
        chat_id = Job.objects.filter(pk=job_id).values_list("chat_id", flat=True).get()
        chats = {pk: lock_chat(pk) for pk in sorted(filter(None, {chat_id, *also_chat_ids}))}
        job = Job.objects.locked().get(pk=job_id)
        if job.chat_id == chat_id:
            job.chat = chats[chat_id] if chat_id else None
            return job


@receiver(agent_changed)
def _follow_chats(chat_ids: list[str], agent: Agent, **signal: Any) -> None:
    Job.objects.filter(chat__in=chat_ids).update(agent=agent)


def context_in(zone: str) -> Context:
    return Context(timezone.now(), zone, timedelta(seconds=settings.THROUGHLINE_MIN_JOB_SECONDS))


def read_as_person(typed: str, zone: str) -> Reading:
    return read_schedule(typed, context_in(zone))


def read_as_program(typed: str, zone: str) -> Reading:
    return read_schedule(typed, replace(context_in(zone), is_literal=True))


@transaction.atomic
def create_job(
    job: Job, values: Mapping[str, Any], origin: Origin | None, read: Reader = read_as_program
) -> Job:
    """`job` is unsaved, with its tenant and creator set."""
    if origin:
        _move(job, origin)
    zone = values.get("timezone") or (job.chat.zone_name if job.chat else job.tenant.timezone)
    return _save(job, {"schedule": "", **values, "timezone": zone}, read)


@transaction.atomic
def change_job(
    job_id: str, values: Mapping[str, Any], origin: Origin | None, read: Reader = read_as_program
) -> Job:
    job = lock_job(job_id, *([origin.chat.pk] if origin else []))
    require_not_cancelled(job)
    if origin:
        _move(job, origin)
    if "schedule" in values:
        job.run_count = 0
    if job.state == Job.State.FINISHED and (
        "schedule" in values or ("repeat" in values and not job.timing.is_once)
    ):
        _require_room(job)
        job.state, job.state_cause, job.state_actor = Job.State.ACTIVE, "", ""
    return _save(job, values, read)


@transaction.atomic
def keep_time_of_day(job_id: str, zone: str) -> None:
    """Before a person gives a job another zone: "9am" then means 9am there. "in 20m" and a time that names
    its own zone stay where they are. A cron job needs no moving, since it is read in its zone."""
    job = lock_job(job_id)
    if job.state not in Job.LIVE or zone == job.timezone:
        return
    before, after = (_read_again(job, one) for one in (job.timezone, zone))
    if after and after.zone != zone:
        raise ValidationError({"timezone": _("The schedule names a time zone. Change it there.")})
    if job.cron or not job.first_at or (before and after and before.schedule == after.schedule):
        return

    def moved(moment: datetime) -> datetime:
        return moment.astimezone(ZoneInfo(job.timezone)).replace(tzinfo=ZoneInfo(zone)).astimezone(UTC)

    if not (before and after and before.schedule.first_at == after.schedule.first_at):
        job.first_at = moved(job.first_at)
    job.ends_at = job.ends_at and moved(job.ends_at)
    if job.timing.next_after(timezone.now(), zone) is None:
        raise ValidationError({"timezone": _("The job's time has already passed in that time zone.")})
    job.due_at, job.woken_at = job.due_at and _next_due(job), None
    job.save()


def _read_again(job: Job, zone: str) -> Reading | None:
    try:
        return read_schedule(job.schedule, replace(context_in(zone), now=job.created_at))
    except BadSchedule:
        return None


@transaction.atomic
def pause_job(job_id: str, actor: str) -> Job:
    job = lock_job(job_id, *chats_with_unsent(job_id))
    _require_live(job)
    if job.state == Job.State.ACTIVE:
        stop(job, Job.State.PAUSED, actor, "Paused on request.")
    withdraw_unsent(job, "Its job was paused.")
    return job


@receiver(user_blocked)
def _pause_jobs_of(user: ChannelUser, **signal: Any) -> None:
    """A job that has finished may still have its last message to send."""
    may_send = (
        Q(state=Job.State.ACTIVE) | Q(runs__delivery_state__in=UNSENT) | Q(runs__status=Run.Status.RUNNING)
    )
    theirs = jobs_of(user).filter(may_send, chat__channel=user.channel.slug)
    for _chat_id, job_id in sorted(set(theirs.values_list("chat_id", "pk"))):
        if (job := lock_job(job_id, *chats_with_unsent(job_id))).state == Job.State.ACTIVE:
            stop(job, Job.State.PAUSED, "system", CREATOR_BLOCKED)
        withdraw_unsent(job, "Its job's creator was blocked.")


@transaction.atomic
def resume_job(job_id: str, actor: str) -> Job:
    """Runs that fell due during the pause are skipped, except for a one-off job."""
    job = lock_job(job_id)
    _require_live(job)
    if job.state == Job.State.PAUSED:
        if is_any_blocked(creators(job)):
            raise WrongState("creator_blocked", say("jobs_creator_blocked"))
        if due_at := _next_due(job):
            job.set_due(
                due_at, state=Job.State.ACTIVE, state_cause="", state_actor=actor, failures_in_a_row=0
            )
        else:
            stop(job, Job.State.FINISHED, actor, "Its end passed while it was paused.")
    return job


def _next_due(job: Job) -> datetime | None:
    """A one-off job is due even if its time has passed."""
    return job.first_at if job.timing.is_once else job.timing.next_after(timezone.now(), job.timezone)


@transaction.atomic
def cancel_job(job_id: str, actor: str) -> Job:
    job = lock_job(job_id, *chats_with_unsent(job_id))
    if job.state != Job.State.CANCELLED:
        stop(job, Job.State.CANCELLED, actor, "Cancelled on request.")
        if (run := job.runs.filter(status=Run.Status.RUNNING).first()) and run.turn:
            stop_turns(lock_session(run.turn.session_id, None), timezone.now())
    withdraw_unsent(job, "Its job was cancelled.")
    return job


def stop(job: Job, state: Job.State, actor: str, cause: str) -> None:
    job.set_due(None, state=state, state_actor=actor, state_cause=cause)


def require_not_cancelled(job: Job) -> None:
    if job.state == Job.State.CANCELLED:
        raise WrongState("job_ended", say("jobs_ended"))


def _require_live(job: Job) -> None:
    if job.state not in Job.LIVE:
        raise WrongState("job_ended", say("jobs_ended"))


def _move(job: Job, origin: Origin) -> None:
    """The old thread means nothing in another chat, so the whole address is replaced."""
    if job.chat_id != origin.chat.pk:
        job.chat = chat = lock_chat(origin.chat.pk)
        _require_room(job)
        nearby = Job.objects.filter(chat__in=same_place(chat))
        job.agent, job.number = chat.agent, nearby.aggregate(last=Max("number", default=0))["last"] + 1
    job.thread_id, job.reply_to = origin.thread_id, origin.reply_to


def _require_room(job: Job) -> None:
    limit = settings.THROUGHLINE_MAX_JOBS_PER_CHAT
    if job.chat and job.chat.jobs.filter(state__in=Job.LIVE).count() >= limit:
        raise WrongState("too_many_jobs", say("job_limit_chat", limit=limit))


def _save(job: Job, values: Mapping[str, Any], read: Reader) -> Job:
    said = {name: storable(values[name]) for name in ("text", "prompt") if values.get(name, "").strip()}
    if job._state.adding or values.keys() & {"text", "prompt"}:
        if len(said) != 1:
            raise ValidationError("Give either text, which is sent as it is, or a prompt for the agent.")
        job.text, job.prompt = said.get("text", ""), said.get("prompt", "")
    _adjust_end(job, values)
    for name in values.keys() & {"schedule", "timezone", "repeat", "max_late_minutes", "deliver"}:
        setattr(job, name, values[name])
    if job.deliver == Job.Deliver.ORIGIN and job.chat is None:
        others = "Or send the session_id or session_key of a chat, or deliver: local."
        raise ValidationError({"origin": f"No chat is known to deliver to. {SEND_ORIGIN} {others}"})
    if "schedule" in values:
        try:
            reading = read(job.schedule, job.timezone)
        except BadSchedule as error:
            raise ValidationError({"schedule": str(error)}) from None
        timing, job.timezone = reading.schedule, reading.zone
        job.repeat = min(filter(None, (reading.runs, values.get("repeat"))), default=job.repeat)
        job.cron, job.first_at, job.interval = timing.cron, timing.first_at, timing.interval
        job.ends_at = timing.ends_at
    is_rescheduled = "schedule" in values or ("timezone" in values and job.cron) or job.due_at is None
    if job.state == Job.State.ACTIVE and is_rescheduled:
        job.due_at, job.woken_at = _next_due(job), None
    is_over = job.state == Job.State.ACTIVE and job.due_at is None
    if is_over or (job.state in Job.LIVE and not job.has_runs_left):
        job.state, job.state_cause, job.due_at = Job.State.FINISHED, "It has no run left.", None
    job.save()
    return job


def _adjust_end(job: Job, values: Mapping[str, Any]) -> None:
    """Before `values` are set on a job whose schedule named an end."""
    if job.ends_at is None:
        return
    if "schedule" in values:
        job.repeat = None  # it was counted up to the old end
    elif values.get("repeat", job.repeat) != job.repeat:
        job.ends_at = None
    elif "timezone" in values and job.cron:  # its runs keep their time of day, so its end does too
        job.ends_at = job.ends_at.astimezone(ZoneInfo(job.timezone)).replace(
            tzinfo=ZoneInfo(values["timezone"])
        )
