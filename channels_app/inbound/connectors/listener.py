"""One channel's poller or socket, on a thread of its own."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.db import DatabaseError, InterfaceError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from channels_app.accounts import health
from channels_app.accounts.log import What, record
from channels_app.inbound.holding import hold, is_moving
from channels_app.inbound.intake import events_in, store
from channels_app.models import Channel, Connection
from channels_app.platforms.base import Displaced, Malformed, PlatformError
from channels_app.platforms.registry import ADAPTERS
from sessions_app.core.encryption import UnreadableSecret
from sessions_app.core.errors import Suspended
from sessions_app.core.lanes import ConnectionGates
from sessions_app.core.log_context import logged_as
from sessions_app.core.shares import on_behalf_of
from sessions_app.core.text import storable
from sessions_app.models.changes import readable_secret
from sessions_app.models.fields import Secret
from sessions_app.scoping import tenant_scope

logger = logging.getLogger(__name__)
STEADY_AFTER = timedelta(minutes=1)  # a connection that lasted this long starts the back-off afresh
# A thousand bots may connect at once. With a connection each, they would time out on one another's locks.
_gates = ConnectionGates(for_each=2, for_all=8)


class Superseded(PlatformError):
    def __init__(self) -> None:
        super().__init__("The channel has changed, or another process has taken it over.")


class Listener:
    """The `Link` that is passed to `Adapter.listen`. It holds no database connection while it waits."""

    def __init__(self, channel: Channel, lease: str, on_end: Callable[[], None]) -> None:
        self.channel, self.started_at = channel, timezone.now()
        self.stopped = threading.Event()
        self.cursor, self._tenant_read_at = "", self.started_at
        self.has_ended = self.has_failed = self.was_displaced = False
        self._lease, self._on_end, self._is_connected = lease, on_end, False
        self._comes_again = ADAPTERS[channel.platform].repeats_unstored  # or no successor can store it
        self.thread = threading.Thread(target=self._run, name=f"listener {channel.pk}", daemon=True)

    def connected(self) -> None:
        if not self._is_connected:
            self._is_connected = True
            with self._using_database():
                if self._leased_row().update(connected_at=timezone.now(), error=""):
                    health.record_connected(self.channel)
                    record(self.channel, What.CONNECTED)

    def receive(self, payloads: Sequence[dict[str, Any]], cursor: str | None = None) -> None:
        """Store each payload in its own transaction, and the cursor with the last one. After a crash in
        between, the platform sends them all again, and those already stored are dropped as duplicates."""
        cursor = None if cursor == self.cursor else cursor
        if not payloads and cursor is None:
            return
        with self._using_database():
            row = self._leased_row() if self._comes_again else Connection.objects.filter(pk=self.channel.pk)
            self._tenant_read_at = timezone.now()
            connection = row.filter(channel__enabled=True).select_related("channel__agent__tenant").first()
            if connection is None:
                raise Superseded
            if self._is_connected and connection.channel.account_digest == self.channel.account_digest:
                health.record_arrival(connection.channel)
            for payload in payloads[:-1]:
                self._store_payload(connection.channel, payload, None)
            self._store_payload(connection.channel, payloads[-1] if payloads else None, cursor)
        self.cursor = self.cursor if cursor is None else cursor

    def _store_payload(self, channel: Channel, payload: dict[str, Any] | None, cursor: str | None) -> None:
        if self.stopped.is_set() and self._comes_again:  # a batch may be very long
            raise Superseded
        try:
            events = None if payload is None else events_in(channel, channel.adapter(), payload)
            with transaction.atomic():
                if events is not None and not self._is_held(channel, payload or {}):
                    store(channel, events)
                self._save_cursor(cursor)
        except (PlatformError, DatabaseError, InterfaceError):
            raise
        except Exception as error:
            # Skip the payload: it would fail on every retry, and block all later messages.
            if not isinstance(error, Malformed):
                logger.exception("Admitting an event of %s broke.", channel.pk)
            cause = str(error) if isinstance(error, Malformed) else _internal_error(error)
            record(channel, What.NOT_STORED, cause)
            self._save_cursor(cursor)

    def _is_held(self, channel: Channel, payload: dict[str, Any]) -> bool:
        assert channel.agent
        tenant = channel.agent.tenant
        if not is_moving(tenant, self._tenant_read_at):
            return False
        try:
            return hold(channel, tenant, payload, comes_again=self._comes_again)
        except Suspended:
            raise Superseded from None

    def _save_cursor(self, cursor: str | None) -> None:
        if cursor is not None:
            saved = Secret.sealed(cursor)
            self._leased_row().update(encrypted_cursor=saved, cursor_account=self.channel.account_digest)

    def _run(self) -> None:
        tenant_id = self.channel.tenant_id
        with logged_as(tenant_id=tenant_id, channel_id=self.channel.pk), on_behalf_of(tenant_id):
            try:
                self._record_end(self._listen())
            except Exception as error:
                logger.warning(
                    "Could not note the end of %s's connection (%s).", self.channel.pk, type(error).__name__
                )
            finally:
                self.has_ended = True
                self._on_end()

    def _listen(self) -> Exception | None:
        try:
            with self._using_database():
                connection = self._leased_row().filter(cursor_account=self.channel.account_digest).first()
                self.cursor = (readable_secret(connection, "cursor") if connection else None) or ""
            self.channel.adapter().listen(self)
        except Exception as error:
            self.has_failed, self.was_displaced = True, isinstance(error, Displaced)
            return error
        return None

    def _record_end(self, error: Exception | None) -> None:
        if self.stopped.is_set():
            return
        cause = "The platform asked for a new connection."
        if isinstance(error, PlatformError | UnreadableSecret):
            cause = storable(str(error))
            logger.warning("The connection of %s broke off: %s", self.channel.pk, cause)
        elif error:
            cause = _internal_error(error)
            logger.error("The connection of %s broke.", self.channel.pk, exc_info=error)
        with self._using_database():
            if self._leased_row().update(connected_at=None, error=cause if error else ""):
                record(self.channel, What.DISCONNECTED, cause)
                # A connection that has lasted may break now and then. The next attempt tells.
                if error and not (self._is_connected and timezone.now() - self.started_at >= STEADY_AFTER):
                    health.record_disconnected(self.channel, error, cause)
            if error and health.is_about_credentials(error):
                health.mark_unhealthy(self.channel, cause)
                self._leased_row().update(refused_at=timezone.now())

    def _leased_row(self) -> QuerySet[Connection]:
        return Connection.objects.filter(pk=self.channel.pk, lease=self._lease)

    @contextmanager
    def _using_database(self) -> Iterator[None]:
        with tenant_scope(self.channel.tenant_id), _gates.behind(self.channel.tenant_id):
            yield


def _internal_error(error: Exception) -> str:
    return f"Internal error ({type(error).__name__}); see the server's log."
