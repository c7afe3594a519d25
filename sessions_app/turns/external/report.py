"""What an agent that runs elsewhere tells us. None means that it did not say."""

from dataclasses import dataclass
from datetime import datetime

from sessions_app.backends.base import Usage
from sessions_app.rules.keep_warm import Composer

MOST_TOKENS = 10**8
CAUSE_CHARS = 500  # how much of a reported error is stored


@dataclass(frozen=True)
class CacheReport:
    expires_at: datetime | None = None  # None if it is cold
    ttl: str = "1h"
    tokens: int = 0
    usage: Usage | None = None  # of the request that last touched the cache


@dataclass(frozen=True)
class Report:
    cache: CacheReport | None = None
    submitted: str | None = None  # a prompt, or "" for one whose text is not known
    finished: str | None = None  # the answer, likewise
    failed: str | None = None  # why the turn ended with no answer
    nudge_failed: str | None = None
    compacted: bool = False
    typing: bool = False
    composer: Composer | None = None
    working: bool | None = None
    approval_pending: bool | None = None
    usage_limit: bool | None = None
    automation: bool | None = None
    exited: bool | None = None
    idle_compaction_off: bool | None = None
