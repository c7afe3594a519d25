"""A chat's own jobs, as its commands and its agent see them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from rest_framework import serializers

from channels_app.commands.registry import Declined
from channels_app.models import Channel
from cron_app import jobs
from cron_app.models import Job
from cron_app.notices import describe
from cron_app.origins import Origin, same_place
from cron_app.people import actor_for, require_room_for
from sessions_app.core.errors import WrongState
from sessions_app.core.validation import describe_errors
from sessions_app.models import Chat, InboundMessage
from sessions_app.texts.speaking import say

ACTIONS = {"pause": jobs.pause_job, "resume": jobs.resume_job, "cancel": jobs.cancel_job}


class LimitReached(Declined):
    """The person or the chat has no room for another job."""


@dataclass(frozen=True)
class ChatJobs:
    """To refuse, a method raises `Declined`. The caller holds the chat's lock.

    `asked_in` may have several senders: one turn can answer them all, and the agent does not say whom it acts
    for.
    """

    chat: Chat
    asked_in: Sequence[InboundMessage]
    via: str

    @property
    def latest(self) -> InboundMessage:
        return self.asked_in[-1]

    def create(self, fields: Any, read: jobs.Reader) -> Job:
        if len({message.thread_id for message in self.asked_in}) > 1:
            raise Declined(say("job_several_threads"))
        senders = {message.sender_id for message in self.asked_in}
        owner_id = self.latest.sender_id if len(senders) == 1 else None
        job = Job(tenant=self.chat.tenant, owner_id=owner_id, created_by=self._actor)
        origin = Origin(self.chat, self.latest.thread_id, self.latest.external_id)
        with _declining():
            values = jobs.JobFields.read(fields)
            if earlier := self._made_before_retry(values):
                return earlier
            require_room_for([message.sender_external_id for message in self.asked_in], self.chat)
            return jobs.create_job(job, values, origin, read)

    def listing(self) -> str:
        live = self._jobs_posting_here().filter(state__in=Job.LIVE).order_by("number")
        return "\n".join(map(describe, live)) or say("jobs_none")

    def act(self, action: str, number: int) -> Job:
        job = self._jobs_posting_here().filter(number=number).order_by("created_at").last()
        if job is None:
            raise Declined(say("jobs_unknown_number"))
        channel = Channel.of(self.chat)
        for message in self.asked_in:
            is_theirs = job.owner_id is not None and job.owner_id == message.sender_id
            if not is_theirs and not channel.lets_control(self.chat, message.sender_external_id):
                raise Declined(say("jobs_not_yours"))
        with _declining():
            return ACTIONS[action](job.pk, self._actor)

    def _jobs_posting_here(self) -> QuerySet[Job]:
        """Includes the jobs of related `Chat` rows, which users would otherwise have no way to stop."""
        members = {"", self.chat.member_id or self.latest.sender_external_id}
        others = Q(chat__in=same_place(self.chat, member_id__in=members), thread_id=self.latest.thread_id)
        return Job.objects.filter(Q(chat=self.chat) | others, deliver=Job.Deliver.ORIGIN)

    def _made_before_retry(self, values: dict[str, Any]) -> Job | None:
        if self.via != "agent" or self.asked_in[0].state != InboundMessage.State.COMMAND:
            return None
        same = {name: values.get(name, "") for name in ("schedule", "text", "prompt")}
        return self.chat.jobs.filter(state__in=Job.LIVE, **same).first()

    @property
    def _actor(self) -> str:
        return actor_for((message.sender_external_id for message in self.asked_in), self.via)


@contextmanager
def _declining() -> Iterator[None]:
    try:
        yield
    except WrongState as error:
        raise (LimitReached if error.code == "too_many_jobs" else Declined)(error.detail) from None
    except (ValidationError, serializers.ValidationError) as error:
        raise Declined(describe_errors(error)) from None
