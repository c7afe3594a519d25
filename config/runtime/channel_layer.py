import asyncio
from typing import Any

from channels.layers import InMemoryChannelLayer


class ThreadSafeInMemoryLayer(InMemoryChannelLayer):
    """Sends on the listeners' event loop. The stock layer, called from a worker thread, does not wake it."""

    _loop: asyncio.AbstractEventLoop | None = None

    def __init__(self) -> None:
        # All of a process's listeners share one channel, for as long as it runs.
        super().__init__(capacity=10_000, group_expiry=10**9)

    async def new_channel(self, prefix: str = "specific.") -> str:
        self._loop = asyncio.get_running_loop()
        return str(await super().new_channel(prefix))

    async def group_send(self, group: str, message: dict[str, Any]) -> None:
        if self._loop and not self._loop.is_closed() and group in self.groups:
            asyncio.run_coroutine_threadsafe(super().group_send(group, message), self._loop)
