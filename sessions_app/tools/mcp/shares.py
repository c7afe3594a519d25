"""A tenant's share of this process for its MCP servers, and what one server may send."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings

from sessions_app.core.jsonio import MAX_VALUES, count_marks
from sessions_app.core.once import MadeOnce
from sessions_app.core.shares import Shares
from sessions_app.tools.mcp.failures import ServerFault

PROGRAM_PLACES = 5  # a remote server takes one
_RESERVE_PLACES = 5  # for each place of the common part, since one turn may take up to 50
WAIT_SECONDS: float = 5  # with a start that then hangs, the answer still comes within 30 seconds
_POLL_SECONDS = 0.05

# For a start-up or a call, as is MAX_VALUES.
MAX_BYTES = 8 * 1024 * 1024  # room for a generated picture, in base64
MAX_REQUESTS = 100
# From all of a tenant's servers at once.
_TENANTS_BYTES, _TENANTS_VALUES = 2 * MAX_BYTES, 8 * MAX_VALUES

_lock = threading.Lock()
_meters: defaultdict[str, set["Meter"]] = defaultdict(set)


@contextmanager
def holding_places(
    tenant_id: str, servers: Iterable[dict[str, Any]], cancelled: threading.Event
) -> Iterator[None]:
    """Waits for all of a turn's places at once, since turns that each held some would block one another."""
    limit = settings.THROUGHLINE_MAX_MCP_SERVERS
    wanted = min(sum(PROGRAM_PLACES if "command" in server else 1 for server in servers), limit)
    places, give_up_at = _places(limit), time.monotonic() + WAIT_SECONDS
    while not _take_all(places, tenant_id, wanted):
        if cancelled.wait(_POLL_SECONDS) or time.monotonic() > give_up_at:
            raise ServerFault("other turns are using the tenant's share of THROUGHLINE_MAX_MCP_SERVERS")
    try:
        yield
    finally:
        places.give_back(tenant_id, wanted)


@MadeOnce
def _places(common: int) -> Shares:
    return Shares(common, common * _RESERVE_PLACES)


def _take_all(places: Shares, tenant_id: str, count: int) -> bool:
    """Room for the first is enough, or a turn with many servers would never fit into the reserve."""
    with _lock:
        return all(places.take(tenant_id, anyway=taken > 0) for taken in range(count))


class Meter:
    """Counts what a server sends, before it is parsed. Each start-up and call has a fresh allowance."""

    def __init__(self, tenant_id: str) -> None:
        self.excess = ""  # why the allowance is used up
        self._tenant_id = tenant_id
        self._bytes = self._values = self._requests = 0

    def reset(self) -> None:
        self.excess, self._bytes, self._values, self._requests = "", 0, 0, 0
        with _lock:
            _meters[self._tenant_id].discard(self)

    def count(self, chunk: bytes = b"", *, requests: int = 0) -> None:
        self._bytes += len(chunk)
        self._values += count_marks(chunk)  # in strings too, since results often hold JSON as text
        self._requests += requests
        self.excess = self.excess or self._find_excess()
        if self.excess:
            raise ServerFault(self.excess)

    def _find_excess(self) -> str:
        if self._bytes > MAX_BYTES:
            return f"it sent more than {MAX_BYTES:,} bytes"
        if self._values > MAX_VALUES:
            return f"it sent more than {MAX_VALUES:,} JSON values"
        if self._requests > MAX_REQUESTS:
            return f"it made us send more than {MAX_REQUESTS} requests"
        with _lock:
            (meters := _meters[self._tenant_id]).add(self)
            load = sum(
                max(one._bytes / _TENANTS_BYTES, one._values / _TENANTS_VALUES)
                for one in meters
                if not one.excess
            )
        return "the tenant's servers sent too much at once" if load > 1 else ""
