"""A chat's own jobs, as its commands and its agent see them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from rest_framework import serializers

from channels_app.commands.registry import Declined
from channels_app.models import Channel
from cron_app import jobs
from cron_app.models import Job
from cron_app.origins import Origin
from cron_app.telling import confirmation, describe
from sessions_app.errors import WrongState
from sessions_app.models import Chat, InboundMessage
from sessions_app.validation import flatten_errors

ACTIONS = {"pause": jobs.pause_job, "resume": jobs.resume_job, "cancel": jobs.cancel_job}


@dataclass(frozen=True)
class ChatJobs:
    """Each method returns what to tell the chat, or raises `Declined`. The chat is locked."""

    chat: Chat
    asked_in: InboundMessage
    via: str

    def create(self, fields: Any) -> str:
        job = Job(tenant=self.chat.tenant, owner_id=self.asked_in.sender_id, created_by=self._actor)
        origin = Origin(self.chat, self.asked_in.thread_id, self.asked_in.external_id)
        with _declining():
            values: Mapping[str, Any] = jobs.JobFields.read(fields)
            return confirmation(jobs.create_job(job, values, origin))

    def listing(self) -> str:
        live = self.chat.jobs.filter(state__in=Job.LIVE, deliver=Job.Deliver.ORIGIN).order_by("number")
        return "\n".join(map(describe, live)) or _("This chat has no jobs.")

    def act(self, action: str, number: int) -> str:
        job = self.chat.jobs.filter(number=number, deliver=Job.Deliver.ORIGIN).first()
        if job is None:
            raise Declined(_("This chat has no job with that number."))
        is_theirs = job.owner_id is not None and job.owner_id == self.asked_in.sender_id
        if not is_theirs and not Channel.of(self.chat).lets_control(
            self.chat, self.asked_in.sender_external_id
        ):
            raise Declined(_("Only its creator and this bot's admins can change that job."))
        with _declining():
            return describe(ACTIONS[action](job.pk, self._actor))

    @property
    def _actor(self) -> str:
        return f"user {self.asked_in.sender_external_id} by {self.via}"


@contextmanager
def _declining() -> Iterator[None]:
    try:
        yield
    except WrongState as error:
        raise Declined(error.detail) from None
    except (ValidationError, serializers.ValidationError) as error:
        problems = flatten_errors(serializers.as_serializer_error(error))
        raise Declined(
            " ".join(": ".join([*map(str, path), message]) for path, message in problems)
        ) from None
