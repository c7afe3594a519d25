"""Each tenant's requests a minute, counted in the cache that all processes share."""

import logging
import math
import time

from django.conf import settings
from django.core.cache import cache
from django.core.cache.backends.locmem import LocMemCache

from sessions_app.core.errors import Problem
from sessions_app.models import Tenant

logger = logging.getLogger(__name__)

_LEAVE_CACHE_ALONE_SECONDS = 5  # after a failure, so that requests do not each wait for it to time out

_cache_failed_at = -math.inf
_own_counts = LocMemCache("requests", {"OPTIONS": {"MAX_ENTRIES": 10_000}})


def count_request(tenant: Tenant) -> None:
    """Raises a `Problem` past the limit."""
    minute, second = divmod(time.time(), 60)
    count = count_in_cache(f"requests:{tenant.pk}:{minute:.0f}")
    if count > (limit := tenant.requests_per_minute or settings.THROUGHLINE_REQUESTS_PER_MINUTE):
        detail = f"The tenant is over its limit of {limit:,} requests a minute."
        raise Problem(429, "too_many_requests", detail, retry_after=60 - second)


def count_in_cache(key: str) -> int:
    """While the shared cache is down, each process counts for itself."""
    global _cache_failed_at
    if time.monotonic() - _cache_failed_at >= _LEAVE_CACHE_ALONE_SECONDS:
        try:
            return 1 if cache.add(key, 1, 120) else cache.incr(key)
        except Exception as error:  # each cache back end has errors of its own
            logger.warning("Cannot share the count of API requests: %s", type(error).__name__)
            _cache_failed_at = time.monotonic()
    return 1 if _own_counts.add(key, 1, 120) else _own_counts.incr(key)
