"""Running the pollers and sockets of the channels in mode `connect`, one process for each channel."""

import logging
import random
import secrets
import threading
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from channels_app.accounts.health import LONGEST_REST
from channels_app.inbound.connectors.listener import Listener
from channels_app.models import Channel, Connection
from channels_app.platforms.registry import ADAPTERS
from sessions_app.core.database import release_connection
from sessions_app.core.statements import Query
from sessions_app.scoping import all_tenants

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=30)
_RENEW_EVERY = timedelta(seconds=10)
_LOOK_EVERY_SECONDS = 2
_STEADY_AFTER = timedelta(minutes=1)  # a connection that lasted this long starts the back-off afresh
_LONGEST_BACKOFF_SECONDS = 120
_CONNECTING = Query(
    lambda: Channel.objects.select_related("connection").filter(
        mode=Channel.Mode.CONNECT, enabled=True, platform__in=ADAPTERS, tenant__suspended_at=None
    )
)


@dataclass
class _Held:
    account: str
    listener: Listener | None = None
    failures: int = 0
    retry_at: datetime | None = None


class Supervisor:
    def __init__(self) -> None:
        self._lease = secrets.token_hex(16)
        self._held: dict[str, _Held] = {}
        self._maybe_finished, self._is_stopping = threading.Event(), False

    def run(self) -> None:
        """Until `stop`."""
        while not self._is_stopping:
            self._maybe_finished.clear()
            try:
                self.look()
            except Exception as error:
                logger.warning("Could not look after the connections (%s: %s).", type(error).__name__, error)
            finally:
                release_connection()
            self._maybe_finished.wait(_LOOK_EVERY_SECONDS)
        self.let_go()

    def stop(self) -> None:
        self._is_stopping = True
        self._maybe_finished.set()

    def look(self) -> None:
        now = timezone.now()
        with all_tenants():
            wanted = {channel.pk: channel for channel in _CONNECTING.all()}
            ours = self._keep_leases(wanted, now) if wanted or self._held else set()
        for channel_id, held in list(self._held.items()):
            if channel_id not in ours or held.account != wanted[channel_id].account_digest:
                self._drop(channel_id)
        for channel_id in ours:
            channel = wanted[channel_id]
            self._keep_listening(
                channel, self._held.setdefault(channel_id, _Held(channel.account_digest)), now
            )

    def let_go(self) -> None:
        """So that another process takes over at once."""
        had_any = bool(self._held)
        for channel_id in list(self._held):
            self._drop(channel_id)
        try:
            if had_any:
                with all_tenants():
                    self._release(Connection.objects.all())
        except Exception as error:
            logger.warning("Could not give up the connections' leases (%s).", type(error).__name__)
        finally:
            release_connection()

    def _keep_leases(self, wanted: dict[str, Channel], now: datetime) -> set[str]:
        leases = {row.pk: row for row in Connection.objects.only("lease", "lease_ends_at")}
        new = [Connection(tenant_id=wanted[pk].tenant_id, channel_id=pk) for pk in wanted.keys() - leases]
        Connection.objects.bulk_create(new, ignore_conflicts=True)
        ends = {pk: row.lease_ends_at or now for pk, row in leases.items()}
        ours = {pk for pk, row in leases.items() if row.lease == self._lease}
        if unwanted := ours - wanted.keys():
            self._release(Connection.objects.filter(pk__in=unwanted))
        if any(ends[pk] <= now + LEASE - _RENEW_EVERY for pk in ours):
            Connection.objects.filter(lease=self._lease).update(lease_ends_at=now + LEASE)
        lapsed = Connection.objects.filter(Q(lease="") | Q(lease_ends_at__lte=now))
        taken = {"lease": self._lease, "lease_ends_at": now + LEASE, "connected_at": None}
        for pk in wanted.keys() - ours:
            if ends.get(pk, now) <= now and lapsed.filter(pk=pk).update(**taken):
                ours.add(pk)
        return ours - unwanted

    def _release(self, connections: QuerySet[Connection]) -> None:
        connections.filter(lease=self._lease).update(lease="", lease_ends_at=None, connected_at=None)

    def _keep_listening(self, channel: Channel, held: _Held, now: datetime) -> None:
        if held.listener and held.listener.has_ended:
            _back_off(held, held.listener, now)
            held.listener = None
        # Only its own refusal rests it: Slack's socket, for one, has a token apart from that of the sends.
        tried_at = (
            channel.unhealthy_since and hasattr(channel, "connection") and channel.connection.refused_at
        )
        is_resting = (held.retry_at and now < held.retry_at) or (tried_at and now < tried_at + LONGEST_REST)
        if held.listener is None and not is_resting:
            held.listener = Listener(channel, self._lease, self._maybe_finished.set)
            held.listener.thread.start()

    def _drop(self, channel_id: str) -> None:
        if listener := self._held.pop(channel_id).listener:
            listener.stopped.set()


def _back_off(held: _Held, ended: Listener, now: datetime) -> None:
    was_steady = now - ended.started_at >= _STEADY_AFTER
    held.failures = int(ended.has_failed) if was_steady else held.failures + 1
    # Jitter keeps the bots that lost their platform together from returning together.
    seconds = min(2 ** min(held.failures - 1, 10), _LONGEST_BACKOFF_SECONDS) * random.uniform(0.75, 1)
    held.retry_at = now + timedelta(seconds=seconds) if held.failures else None
