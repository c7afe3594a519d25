from datetime import datetime, timedelta
from zoneinfo import ZoneInfo


def at(local, zone="UTC"):
    return datetime.fromisoformat(local).replace(tzinfo=ZoneInfo(zone))


class Clock:
    """The wall clock. It keeps ticking from wherever it is put."""

    def __init__(self, traveller):
        self._traveller = traveller

    def set(self, moment):
        self._traveller.move_to(moment.timestamp())  # not the datetime, which would set the process's zone

    def advance(self, **amount):
        self._traveller.shift(timedelta(**amount))
