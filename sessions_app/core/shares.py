"""The one rule by which tenants share whatever a process has only so much of.

Each thing has a common part and a reserve. Anyone may take from the common part, so a tenant that is alone
can use all of it. Once that is gone, a tenant may take more only while it holds less than an eighth of what
is left. So those who hold much wait, and those who hold little go on. What is given back goes to the waiting
tenant that holds the least. docs/isolation.md lists the things that are shared in this way.
"""

import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from sessions_app.scoping import ScopeError, tenants_in_scope

_RESERVE_PARTS = 8
_CHECK_SECONDS = 0.2

_owner: ContextVar[str] = ContextVar("share_owner", default="")


@contextmanager
def on_behalf_of(owner: str) -> Iterator[None]:
    """Names whose share the block uses where no single tenant is in scope."""
    token = _owner.set(owner)
    try:
        yield
    finally:
        _owner.reset(token)


def current_owner() -> str:
    try:
        tenant_ids = tenants_in_scope() or ()
    except ScopeError:
        tenant_ids = ()
    return tenant_ids[0] if len(tenant_ids) == 1 else _owner.get()


class Shares:
    def __init__(
        self, common: int, reserve: int, recent_use: Callable[[str], float] = lambda owner: 0
    ) -> None:
        """`recent_use` decides between waiting owners that hold the same. Otherwise they take turns."""
        self.common, self.reserve, self._recent_use = common, reserve, recent_use
        self._held: Counter[str] = Counter()
        self._total = 0
        self._waiting: dict[str, deque[Callable[[], object]]] = {}
        self._lock = threading.Lock()

    def has_room(self, owner: str) -> bool:
        left = self.common + self.reserve - self._total
        return self._total < self.common or self._held[owner] * _RESERVE_PARTS < left

    def take(self, owner: str, *, anyway: bool = False) -> bool:
        """Never waits. `anyway` is for counting what the owner has been given already."""
        with self._lock:
            if has_room := anyway or self.has_room(owner):
                self._count(owner, 1)
        return has_room

    def take_later(self, owner: str, then: Callable[[], object]) -> None:
        """Calls `then`, which must not block, as soon as one has been taken for the owner."""
        with self._lock:
            self._waiting.setdefault(owner, deque()).append(then)
            self._serve_waiting()

    def give_back(self, owner: str, count: int = 1) -> None:
        with self._lock:
            self._count(owner, -count)
            self._serve_waiting()

    def wait_for_one(self, owner: str, check: Callable[[], object] = tuple) -> None:
        """`check` is called meanwhile, and may raise to give up."""
        if self.take(owner):
            return
        self.take_later(owner, (taken := threading.Event()).set)
        try:
            while not taken.wait(_CHECK_SECONDS):
                check()
        except BaseException:
            with self._lock:
                if not taken.is_set():
                    self._waiting[owner].remove(taken.set)
                    if not self._waiting[owner]:
                        del self._waiting[owner]
            self.give_back(owner, int(taken.is_set()))
            raise

    @contextmanager
    def holding(self, check: Callable[[], object] = tuple) -> Iterator[None]:
        self.wait_for_one(owner := current_owner(), check)
        try:
            yield
        finally:
            self.give_back(owner)

    def close(self) -> None:
        with self._lock:
            self.common = self.reserve = 0

    def _count(self, owner: str, change: int) -> None:
        self._total += change
        if held := self._held.pop(owner, 0) + change:
            self._held[owner] = held

    def _rank(self, owner: str) -> tuple[int, float]:
        return self._held[owner], self._recent_use(owner)

    def _serve_waiting(self) -> None:
        while self._waiting and self.has_room(owner := min(self._waiting, key=self._rank)):
            line = self._waiting.pop(owner)
            then = line.popleft()
            if line:
                self._waiting[owner] = line  # to the back, for ties
            self._count(owner, 1)
            then()
