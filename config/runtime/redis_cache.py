from typing import Any

from django.core.cache.backends import redis
from django.utils.functional import cached_property


class _KeptClient(redis.RedisCacheClient):
    def get_client(self, key: Any = None, *, write: bool = False) -> Any:
        return self._kept

    @cached_property
    def _kept(self) -> Any:
        return super().get_client(write=True)


class RedisCache(redis.RedisCache):
    """For one server. Django's own makes a client for each command, which takes longer than the command."""

    def __init__(self, server: Any, params: Any) -> None:
        super().__init__(server, params)
        self._class = _KeptClient
