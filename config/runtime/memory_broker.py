import threading
from queue import Empty
from typing import Any

from kombu.transport import memory

_arrived = threading.Event()


class Channel(memory.Channel):
    def basic_publish(self, *args: Any, **kwargs: Any) -> None:
        super().basic_publish(*args, **kwargs)
        _arrived.set()


class Transport(memory.Transport):
    """An in-memory broker that wakes the process's one worker when a message arrives. The stock transport
    polls, which costs either latency or idle CPU."""

    Channel = Channel
    cycle: Any

    def drain_events(self, connection: Any, timeout: float | None = None, **kwargs: Any) -> None:
        while True:
            _arrived.clear()
            try:
                self.cycle.get(self._deliver, timeout=timeout)
            except Empty:
                if not _arrived.wait(timeout):
                    raise TimeoutError from None
            else:
                return
