"""Whose a job is, and the limits on each person's jobs. A job that staff or a program made is nobody's."""

import re
from collections.abc import Iterable, Sequence
from datetime import time, timedelta
from zoneinfo import ZoneInfo

from django.db.models import Q, QuerySet

from channels_app.accounts.allowance import ANONYMOUS, OverLimit, Use, spend
from channels_app.models import ChannelUser
from channels_app.platforms.registry import is_hosted
from cron_app.models import Job
from cron_app.notices import tell_chat
from sessions_app.core.clock import local_time, moment_of
from sessions_app.core.errors import WrongState
from sessions_app.models import Chat, Contact
from sessions_app.texts.speaking import say, speaking_for
from sessions_app.usage.budgets import today

CREATOR_BLOCKED = "Its creator is blocked."
_ACTOR = re.compile(r"user (.+) by \w+", re.DOTALL)


def actor_for(user_ids: Iterable[str], via: str) -> str:
    return f"user {' or '.join(dict.fromkeys(user_ids))[:255]} by {via}"


def creators(job: Job) -> list[ChannelUser]:
    """A job that the agent made while answering several people has no owner. It counts for each of them, or
    writing at the same time as someone else would escape the limits."""
    if job.chat and job.owner_id:
        return list(_users_in(job.chat).filter(contact=job.owner_id))
    if job.chat and (named := _ACTOR.fullmatch(job.created_by)):
        return list(_users_in(job.chat).filter(external_id__in=named[1].split(" or ")))
    return []


def live_jobs_of(user: ChannelUser) -> QuerySet[Job]:
    return jobs_of(user).filter(state__in=Job.LIVE)


def jobs_of(user: ChannelUser) -> QuerySet[Job]:
    """On every channel."""
    with_others = Q(
        owner=None,
        chat__channel=user.channel.slug,
        created_by__regex=rf"^user (.* or )?{re.escape(user.external_id)} (or|by) ",
    )
    return Job.objects.filter(Q(owner=user.contact_id) | with_others, tenant_id=user.tenant_id)


def is_any_blocked(users: Iterable[ChannelUser]) -> bool:
    return any(user.status == ChannelUser.Status.BLOCKED for user in users)


def require_room_for(user_ids: Iterable[str], chat: Chat) -> None:
    users = _users_in(chat).filter(external_id__in=user_ids)
    for user, limit in _lock_limited(users, "jobs_per_user"):
        if live_jobs_of(user).count() >= limit:
            raise WrongState("too_many_jobs", say("job_limit_person", limit=limit))


def reason_to_ration(job: Job, users: Sequence[ChannelUser]) -> str | None:
    """Why this prompt job may not run again today, if so. Its creator is told once a day."""
    day = today(job.tenant)
    for user, limit in _lock_limited(users, "job_runs_per_day"):
        contact = user.contact
        if contact.job_runs_day != day or contact.job_runs < limit:
            continue
        until = moment_of(day + timedelta(days=1), time(), ZoneInfo(job.tenant.timezone))
        if not contact.knows_job_runs_limit and job.chat and job.deliver == Job.Deliver.ORIGIN:
            contact.update(knows_job_runs_limit=True)
            with speaking_for(job.tenant):
                about = {"number": job.number, "limit": limit, "time": local_time(until, job.chat.zone_name)}
                tell_chat(job, say("job_runs_limit", **about))
        returns_at = local_time(until, job.tenant.timezone)
        return f"Its creator has reached job_runs_per_day ({limit}), until {returns_at}."
    return None


def count_run(job: Job, users: Sequence[ChannelUser]) -> None:
    """After `reason_to_ration`, in the same transaction."""
    day = today(job.tenant)
    for user, _limit in _lock_limited(users, "job_runs_per_day"):
        earlier = user.contact.job_runs if user.contact.job_runs_day == day else 0
        user.contact.update(job_runs_day=day, job_runs=earlier + 1, knows_job_runs_limit=False)


def count_for_visitor(job: Job, users: Sequence[ChannelUser]) -> str | None:
    """Counts a run against a web chat's daily limits, or says which of them it would pass. A reminder that
    comes once was counted when it was asked for."""
    if not (users and is_hosted(users[0].channel.platform)) or (job.timing.is_once and not job.prompt):
        return None
    # A job has no address, and one script can be any number of anonymous visitors. So theirs share one.
    visitor_id = users[0].external_id
    address = "jobs" if visitor_id.startswith(ANONYMOUS) else ""
    try:
        spend(users[0].channel, Use(turns=int(bool(job.prompt)), messages=1), visitor_id, address)
    except OverLimit as limit:
        return str(limit)
    return None


def _users_in(chat: Chat) -> QuerySet[ChannelUser]:
    users = ChannelUser.objects.select_related("channel")
    return users.filter(tenant_id=chat.tenant_id, channel__slug=chat.channel)


def _lock_limited(users: Iterable[ChannelUser], name: str) -> list[tuple[ChannelUser, int]]:
    """Those who have this limit, each with it. Their contacts are fresh, and locked so that two of a person's
    chats cannot both take the last of anything."""
    limited = [(user, limit) for user in users if (limit := user.channel.limit(name))]
    for user, _limit in sorted(limited, key=lambda pair: pair[0].contact_id):
        user.contact = Contact.objects.locked().get(pk=user.contact_id)
    return limited
