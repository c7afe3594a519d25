"""Starting a job's run, when it is due or when someone asks."""

from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver
from django.utils import timezone

from channels_app.models import Channel
from cron_app.jobs import lock_job, require_not_cancelled, stop
from cron_app.models import Job, Run
from cron_app.notices import tell_chat
from cron_app.people import (
    CREATOR_BLOCKED,
    count_for_visitor,
    count_run,
    creators,
    is_any_blocked,
    reason_to_ration,
)
from cron_app.runs.outcomes import end_run, start_attempt, succeed
from cron_app.schedules.wording import time_in_words
from sessions_app.core.errors import WrongState
from sessions_app.models import Agent, Budget
from sessions_app.scoping import tenant_scope
from sessions_app.texts.speaking import say, speaking_for
from sessions_app.usage.budgets import exhaustion, require_budget

SCHEDULE = "schedule"
_LATE_AFTER = timedelta(minutes=1)
_LOOK_AGAIN_AFTER = timedelta(minutes=2)


@transaction.atomic
def fire(job_id: str) -> None:
    """The run and the next due time are written together, so a second worker finds nothing due."""
    job, now = lock_job(job_id), timezone.now()
    if job.due_at is None or not job.is_due(now) or job.tenant.suspended_at:
        return
    users = creators(job)
    if is_any_blocked(users):  # such as during the turn that made the job
        stop(job, Job.State.PAUSED, "system", CREATOR_BLOCKED)
        return
    skip_reason = _reason_to_skip(job) or (reason_to_ration(job, users) if job.prompt else None)
    if not skip_reason and (skip_reason := count_for_visitor(job, users)) and not job.timing.is_once:
        _pause_at_limit(job, skip_reason)
        return
    if skip_reason and job.timing.is_once:  # it waits instead of being skipped
        if not _is_running(job):
            job.update(woken_at=now + _LOOK_AGAIN_AFTER)  # which keeps the sweeps off it
        return
    missed_count, latest = job.timing.passed(job.due_at, now, job.timezone)
    run = Run(
        tenant_id=job.tenant_id,
        job=job,
        scheduled_for=_unused(job, job.due_at),
        actor=SCHEDULE,
        late=now - job.due_at > _LATE_AFTER,
        missed_count=missed_count,
    )
    if job.max_late_minutes is not None and now - latest > max(
        _LATE_AFTER, timedelta(minutes=job.max_late_minutes)
    ):
        end_run(
            run, Run.Status.MISSED, f"It could not start within max_late_minutes ({job.max_late_minutes})."
        )
        _tell_missed(job, run)
    elif skip_reason:
        end_run(run, Run.Status.SKIPPED, skip_reason)
    else:
        job.run_count += 1
        if job.prompt:
            count_run(job, users)
        _start(job, run)
    following = job.timing.next_after(now, job.timezone) if job.has_runs_left else None
    job.set_due(following, run_count=job.run_count)
    if following is None:
        stop(job, Job.State.FINISHED, SCHEDULE, "It has no run left.")


@transaction.atomic
def run_now(job_id: str, actor: str) -> Run:
    """Leaves the schedule and the repeat count as they are."""
    job = lock_job(job_id)
    job.tenant.require_active()
    require_not_cancelled(job)
    if _is_running(job):
        raise WrongState("job_running", "The job is running already.")
    if job.prompt:
        require_budget(job.tenant, job.agent)
    run = Run(tenant_id=job.tenant_id, job=job, scheduled_for=timezone.now(), actor=actor)
    _start(job, run)
    return run


@receiver(post_save, sender=Channel)
@receiver(post_save, sender=Agent)
@receiver([post_save, post_delete], sender=Budget)
def _look_at_waiting_jobs(instance: Channel | Agent | Budget, **signal: Any) -> None:
    """What they wait for may have changed."""
    now = timezone.now()
    waiting = Job.objects.filter(tenant_id=instance.tenant_id, due_at__lte=now, woken_at__gt=now)

    def look_again() -> None:
        with tenant_scope(instance.tenant_id):
            waiting.update(woken_at=None)

    transaction.on_commit(look_again, robust=True)  # so that it locks no job while it holds this row


def _unused(job: Job, due_at: datetime) -> datetime:
    """A due time comes round again after the clock was set back, and its first run keeps its record."""
    while job.runs.filter(scheduled_for=due_at).exists():
        due_at += timedelta(microseconds=1)
    return due_at


def _pause_at_limit(job: Job, reason: str) -> None:
    """Even skipped runs take room, and a script can make any number of visitors."""
    stop(job, Job.State.PAUSED, "system", reason)
    with speaking_for(job.tenant):
        tell_chat(job, say("job_chat_runs_limit", number=job.number))


def _reason_to_skip(job: Job) -> str | None:
    if _is_running(job):
        return "The run before it was still going."
    if job.chat and job.deliver == Job.Deliver.ORIGIN and not Channel.of(job.chat).enabled:
        return "Its channel is disabled."
    if job.prompt and (spent := exhaustion(job.tenant, job.agent)):
        return spent.detail
    return None


def _is_running(job: Job) -> bool:
    return job.runs.filter(status=Run.Status.RUNNING).exists()


def _start(job: Job, run: Run) -> None:
    run.save()
    if job.text:
        succeed(job, run, job.text)
    else:
        start_attempt(job, run)


def _tell_missed(job: Job, run: Run) -> None:
    about = {
        "number": job.number,
        "what": job.excerpt,
        "time": time_in_words(run.scheduled_for, job.timezone),
    }
    with speaking_for(job.tenant):
        tell_chat(job, say("job_missed", **about))
