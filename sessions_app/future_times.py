"""Correcting stored times that are too far ahead to be true, as they are after the clock was set back.

Only times that work waits for are changed. Records keep theirs, since this clock may be the wrong one, and
retention would then delete them early. Every correction can be repeated.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.cache import cache
from django.db.models import Q, QuerySet
from django.utils import timezone

from sessions_app.api.common.idempotency import BUSY_FOR
from sessions_app.core.clock import CLOCK_SLACK
from sessions_app.erasure.contacts import ABANDONED_AFTER
from sessions_app.events.webhooks import sending
from sessions_app.events.webhooks.endpoints import LONGEST_OVERLAP
from sessions_app.models import (
    Approval,
    Erasure,
    IdempotentRequest,
    KeepWarm,
    OperatorRequest,
    RemoteConversation,
    Session,
    Turn,
    Webhook,
    WebhookSend,
)
from sessions_app.models.agent import LONGEST_APPROVAL_SECONDS
from sessions_app.scoping import all_tenants
from sessions_app.turns.leases import LEASE

logger = logging.getLogger(__name__)

_EARLIEST_TRUE_TIME = datetime(2026, 1, 1, tzinfo=UTC)  # a machine that has lost its clock starts earlier
_LONGEST_TURN_WAIT = timedelta(hours=1)
_DAY = timedelta(days=1)


@dataclass
class TimeCheck:
    now: datetime
    was_set_back: bool  # known for certain, so even a wait of a possible length may be false
    corrected: int = 0

    def cap(self, rows: QuerySet, field: str, most: timedelta = timedelta()) -> None:
        """For a time that is never more than `most` ahead, such as the end of a lease."""
        self.change(rows.filter(self.beyond(field, most)), **{field: self.now + most})

    def end_wait(self, rows: QuerySet, field: str, longest: timedelta) -> None:
        """For a wait that can safely end early, such as that for a retry."""
        too_long = self.beyond(field, timedelta() if self.was_set_back else longest)
        self.change(rows.filter(too_long), **{field: self.now})

    def beyond(self, field: str, most: timedelta = timedelta()) -> Q:
        return Q(**{f"{field}__gt": self.now + most + CLOCK_SLACK})

    def change(self, rows: QuerySet, **values: Any) -> None:
        """One row a statement, which cannot deadlock with any order of locks."""
        for pk in list(rows.values_list("pk", flat=True)):
            self.corrected += rows.filter(pk=pk).update(**values)


CORRECTIONS: list[Callable[[TimeCheck], None]] = []  # each app adds its own at start-up


def correct_times(*, was_set_back: bool) -> None:
    if timezone.now() < _EARLIEST_TRUE_TIME:
        logger.error(
            "The clock says %s, which is wrong. Waiting work goes on once it is set.", timezone.now()
        )
        return
    if was_set_back and not settings.REDIS_URL:
        cache.clear()  # the in-memory cache expires its entries by the wall clock
    corrected = 0
    with all_tenants():
        own = (_correct_wakes, _correct_turns, _correct_webhooks, _correct_erasures)
        for correct in (*own, *CORRECTIONS, _correct_sessions):
            correct(check := TimeCheck(timezone.now(), was_set_back))
            corrected += check.corrected
    if corrected:
        logger.warning("Corrected %d stored times that were ahead of the clock.", corrected)


def _correct_erasures(check: TimeCheck) -> None:
    check.cap(Erasure.objects.all(), "due_at", ABANDONED_AFTER)
    check.end_wait(RemoteConversation.objects.all(), "due_at", _DAY)


def _correct_wakes(check: TimeCheck) -> None:
    for model in apps.get_models():
        if hasattr(model, "woken_at"):
            waiting = model._default_manager.filter(due_at__isnull=False)
            check.change(waiting.filter(check.beyond("woken_at")), woken_at=None)


def _correct_turns(check: TimeCheck) -> None:
    own, handed_over = Turn.objects.filter(runs_elsewhere=False), Turn.objects.filter(runs_elsewhere=True)
    check.cap(own.exclude(lease=""), "due_at", LEASE)
    check.end_wait(own.filter(status=Turn.Status.QUEUED), "not_before", _LONGEST_TURN_WAIT)
    check.end_wait(own.filter(lease=""), "due_at", _LONGEST_TURN_WAIT)
    check.cap(own, "parked_at")
    pending = Approval.objects.filter(status=Approval.Status.PENDING)
    check.cap(pending, "expires_at", timedelta(seconds=LONGEST_APPROVAL_SECONDS))
    timeout = "session__agent__timeout_seconds"
    for seconds in set(handed_over.filter(check.beyond("due_at")).values_list(timeout, flat=True)):
        check.cap(handed_over.filter(**{timeout: seconds}), "due_at", timedelta(seconds=seconds))


def _correct_webhooks(check: TimeCheck) -> None:
    check.cap(Webhook.objects.exclude(lease=""), "due_at", sending.LEASE)
    check.end_wait(Webhook.objects.filter(lease=""), "due_at", max(sending.RETRY_WAITS))
    check.end_wait(WebhookSend.objects.all(), "due_at", max(sending.RETRY_WAITS))
    check.cap(Webhook.objects.all(), "failing_since")
    check.cap(Webhook.objects.all(), "previous_secret_expires_at", LONGEST_OVERLAP)


def _correct_sessions(check: TimeCheck) -> None:
    for requests in (IdempotentRequest.objects.all(), OperatorRequest.objects.all()):
        check.cap(requests, "busy_until", BUSY_FOR)
    in_chats = Session.objects.filter(archived_at=None, chat__isnull=False)
    # A start stays after a short step, or the session could meet the daily reset that it began after.
    for field, most in (("started_at", _DAY), ("last_real_prompt_at", timedelta())):
        check.change(in_chats.filter(check.beyond(field, most)), reset_due_at=check.now, **{field: check.now})
    # When these caches really expire is unknown, and a late refresh would pay for writing them again.
    check.change(
        KeepWarm.objects.filter(check.beyond("expires_at", timedelta() if check.was_set_back else _DAY)),
        due_at=check.now,
        **dict.fromkeys(("expires_at", "lease_ends_at", "retry_at", "nudge_window_ends_at")),
        **dict.fromkeys(("gap_started_at", "last_request_at", "last_typed_at")),
    )
