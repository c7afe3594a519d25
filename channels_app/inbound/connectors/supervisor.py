"""Running the pollers and sockets of the channels in mode `connect`. A lease gives each to one process."""

import logging
import random
import secrets
import threading
import time
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone

from channels_app.accounts.health import MAX_RETRY_WAIT
from channels_app.inbound.connectors.listener import STEADY_AFTER, Listener
from channels_app.models import Channel, Connection
from channels_app.platforms.registry import ADAPTERS, polled_platforms
from sessions_app.core.database import release_connection
from sessions_app.core.log_context import warn_sparingly
from sessions_app.core.shares import Shares, on_behalf_of
from sessions_app.core.statements import Query
from sessions_app.models import Tenant
from sessions_app.scoping import all_tenants

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=30)
_RENEW_EVERY = timedelta(seconds=10)
_CHECK_EVERY_SECONDS = 2
_REST_FOR_EACH_SECOND = 20  # of computing
_LONGEST_BACKOFF_SECONDS = 120
_RIVALRY_LASTS = timedelta(minutes=10)
_LAST_RECEIPTS_SECONDS = 3
# Few sockets keep anything, so during a move the old install's stay open until the new one's are.
_LISTENS_WHILE_MOVING = Q(tenant__move=Tenant.Move.LEAVING.value) | (
    Q(tenant__move=Tenant.Move.LISTENING.value) & ~Q(platform__in=polled_platforms())
)
_CONNECTING = Query(
    lambda: Channel.objects.select_related("connection").filter(
        Q(tenant__suspended_at=None) | (_LISTENS_WHILE_MOVING & Q(tenant__deleting_since=None)),
        mode=Channel.Mode.CONNECT,
        enabled=True,
        platform__in=ADAPTERS,
    )
)


@dataclass
class _LeasedChannel:
    account: str
    listener: Listener | None = None
    failures: int = 0
    retry_at: datetime | None = None
    displaced_at: datetime | None = None


class Supervisor:
    def __init__(self, *, is_within_reach: bool = True) -> None:
        """One that no worker can reach leaves alone the channels whose sends leave on their socket."""
        self._platforms = {
            name for name, kind in ADAPTERS.items() if is_within_reach or not kind.sends_on_socket
        }
        self._lease = secrets.token_hex(16)
        self._leased: dict[str, _LeasedChannel] = {}
        self._wake, self._is_stopping = threading.Event(), False

    def run(self) -> None:
        """Blocks until `stop` is called."""
        while not self._is_stopping:
            self._wake.clear()
            began_at = time.thread_time()
            try:
                self.reconcile()
            except Exception as error:
                logger.warning("Could not look after the connections (%s: %s).", type(error).__name__, error)
            finally:
                release_connection()
            # Each connection that ends wakes it, and many may keep failing.
            time.sleep(min((time.thread_time() - began_at) * _REST_FOR_EACH_SECOND, _CHECK_EVERY_SECONDS))
            self._wake.wait(_CHECK_EVERY_SECONDS)
        self.release_all()

    def stop(self) -> None:
        self._is_stopping = True
        self._wake.set()

    def reconcile(self) -> None:
        """Renew and take leases, and start or stop listeners to match the channels that want one."""
        now = timezone.now()
        with all_tenants(), on_behalf_of("connectors' leases"):  # so that it does not wait behind the sweeps
            wanted = {
                channel.pk: channel for channel in _CONNECTING.all() if channel.platform in self._platforms
            }
            ours = self._keep_leases(wanted, now) if wanted or self._leased else set()
        for channel_id, leased in list(self._leased.items()):
            if channel_id not in ours or leased.account != wanted[channel_id].account_digest:
                self._drop(channel_id)
        for channel_id in ours:
            channel = wanted[channel_id]
            self._keep_listening(
                channel, self._leased.setdefault(channel_id, _LeasedChannel(channel.account_digest)), now
            )

    def release_all(self) -> None:
        """Stop the listeners and release their leases, so that another process can take over at once."""
        had_any, listeners = (
            bool(self._leased),
            [one.listener for one in self._leased.values() if one.listener],
        )
        for channel_id in list(self._leased):
            self._drop(channel_id)
        until = time.monotonic() + _LAST_RECEIPTS_SECONDS
        for listener in listeners:
            if ADAPTERS[listener.channel.platform].sends_on_socket:
                listener.thread.join(max(until - time.monotonic(), 0))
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
        free = [pk for pk in wanted.keys() - ours if ends.get(pk, now) <= now]
        if free := _with_room([wanted[pk] for pk in free], [wanted[pk] for pk in ours - unwanted]):
            lapsed.filter(pk__in=free).update(**taken)
            ours.update(
                Connection.objects.filter(pk__in=free, lease=self._lease).values_list("pk", flat=True)
            )
        return ours - unwanted

    def _release(self, connections: QuerySet[Connection]) -> None:
        connections.filter(lease=self._lease).update(lease="", lease_ends_at=None, connected_at=None)

    def _keep_listening(self, channel: Channel, leased: _LeasedChannel, now: datetime) -> None:
        if leased.listener and leased.listener.has_ended:
            _back_off(leased, leased.listener, now)
            leased.listener = None
        # Wait only if the connection itself was refused, not a send: Slack's socket has its own token.
        refused_at = (
            channel.unhealthy_since and hasattr(channel, "connection") and channel.connection.refused_at
        )
        # A wait longer than any back-off is from before the clock was set back.
        backs_off = (
            leased.retry_at and 0 < (leased.retry_at - now).total_seconds() <= _LONGEST_BACKOFF_SECONDS
        )
        must_wait = backs_off or (refused_at and now < refused_at + MAX_RETRY_WAIT)
        if leased.listener is None and not must_wait and not _was_handed_over(channel, leased):
            leased.listener = Listener(channel, self._lease, self._wake.set)
            leased.listener.thread.start()

    def _drop(self, channel_id: str) -> None:
        if listener := self._leased.pop(channel_id).listener:
            listener.stopped.set()


def _was_handed_over(channel: Channel, leased: _LeasedChannel) -> bool:
    """Whether the install that its tenant moves to has taken the one socket that the platform allows."""
    if leased.displaced_at is None or ADAPTERS[channel.platform].polls:
        return False
    leaving = Tenant.objects.filter(pk=channel.tenant_id, move=Tenant.Move.LEAVING)
    return leaving.filter(suspended_at__lte=leased.displaced_at).exists()


def _with_room(free: list[Channel], running: list[Channel]) -> list[str]:
    """The ids of those that fit in their tenants' shares. The rest are left to another process."""
    shares = Shares(settings.THROUGHLINE_MAX_CONNECTIONS, settings.THROUGHLINE_MAX_CONNECTIONS)
    for channel in running if free else ():
        shares.take(channel.tenant_id, anyway=True)
    fitting = []
    for channel in free:
        if shares.take(channel.tenant_id):
            fitting.append(channel.pk)
        else:
            warn_sparingly(logger, "This process has no room for more connectors of %s.", channel.tenant_id)
    return fitting


def _back_off(leased: _LeasedChannel, ended: Listener, now: datetime) -> None:
    was_steady = now - ended.started_at >= STEADY_AFTER
    leased.failures = int(ended.has_failed) if was_steady else leased.failures + 1
    # Jitter, so that bots which were disconnected together do not all reconnect together.
    seconds = min(2 ** min(leased.failures - 1, 10), _LONGEST_BACKOFF_SECONDS) * random.uniform(0.75, 1)
    if ended.was_displaced:  # once may be a check or a hand-over, but twice is another program
        if leased.displaced_at and now - leased.displaced_at < _RIVALRY_LASTS:
            seconds = _LONGEST_BACKOFF_SECONDS
        leased.displaced_at = now
    leased.retry_at = now + timedelta(seconds=seconds) if leased.failures else None
