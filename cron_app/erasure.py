"""Retention of runs' outputs, and the export and erasure of a contact's jobs."""

from collections.abc import Iterator
from datetime import datetime

from django.db.models import Q, QuerySet, Value
from django.db.models.functions import Left, Replace

from channels_app.erasure import delete_deliveries
from channels_app.models import Delivery
from cron_app.models import Job, Run
from cron_app.runs.outcomes import NOTE_LABEL
from sessions_app.conversations.notes import LONGEST_NOTE
from sessions_app.erasure.footprint import Footprint, Part, Section, ids
from sessions_app.models import ChatNote, Message, Session
from sessions_app.retention.removal import first_batch


def _jobs(found: Footprint) -> QuerySet[Job]:
    return Job.objects.filter(Q(owner=found.contact) | Q(chat__in=found.own_chats))


def _runs(found: Footprint) -> QuerySet[Run]:
    return Run.objects.filter(job__in=_jobs(found))


def _find_chats(found: Footprint) -> None:
    found.chats |= ids(Job.objects.filter(owner=found.contact), "chat_id")


def _find_rows(found: Footprint) -> None:
    job_ids = ids(_jobs(found))
    found.other_ids |= job_ids
    found.own_sessions |= ids(Session.objects.filter(job_id__in=job_ids))


def _export(found: Footprint) -> Iterator[Section]:
    yield "jobs", _jobs(found)
    yield "runs", _runs(found)


def _erase(found: Footprint) -> None:
    jobs = _jobs(found)
    delete_deliveries(
        Delivery.objects.filter(chat__in=found.shared_chats, source_id__in=_runs(found).values("pk"))
    )
    for chat_id in ids(jobs, "chat_id") & found.shared_chats:
        _delete_notes(chat_id, Run.objects.filter(job__chat_id=chat_id).exclude(job__in=jobs))
    jobs.delete()
    _forget_as_actor(found)


def _forget_as_actor(found: Footprint) -> None:
    """Remove the contact's user ids from other people's jobs that they paused or helped to create."""
    others = Job.objects.filter(chat__in=found.shared_chats)
    for user_id in found.user_ids:
        for column in ("created_by", "state_actor"):
            others.update(**{column: Replace(column, Value(f" {user_id} "), Value(" (erased) "))})


def _delete_notes(chat_id: str, others_runs: QuerySet[Run]) -> None:
    """A note does not name its job, so keep only those that match the output of someone else's run."""
    others = others_runs.values_list(Left("output", LONGEST_NOTE))
    ChatNote.objects.filter(chat_id=chat_id, label__startswith=NOTE_LABEL).exclude(text__in=others).delete()
    notes = Message.objects.filter(
        session__chat_id=chat_id, role=Message.Role.NOTE, label__startswith=NOTE_LABEL
    )
    notes.exclude(content__in=others).delete()


JOBS_PART = Part(_find_chats, _find_rows, _export, _erase)


def expire_outputs(tenant_id: str, cutoff: datetime) -> bool:
    """An output that has yet to be delivered stays, as its delivery does."""
    old = Run.objects.filter(tenant_id=tenant_id, finished_at__lt=cutoff, output__gt="")
    batch = first_batch(old.exclude(delivery_state__in=(Run.Delivery.PENDING, Run.Delivery.HELD)))
    return batch is not None and bool(batch.update(output=""))
