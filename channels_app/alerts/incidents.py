"""Deciding what is news to the alert chat.

It compares how things stand with what the chat knows. So a crash or a lost event loses no alert, and what is
over before it could be told is never told.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

STEADY_FOR = timedelta(minutes=5)  # before it is said to work again; twice as long after each relapse
_MOST_DOUBLINGS = 4
_RELAPSE_WITHIN = timedelta(hours=6)

# By a finding's key: its `relapses`, and `ended_at` once the chat was told that it works again.
Known = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Finding:
    """One thing that can break. With neither text, as when it is untested, there is nothing to say of it."""

    key: str
    trouble: str = ""
    relief: str = ""
    since: datetime | None = None  # None where there is no need to wait and see
    grace: timedelta = timedelta()  # how long its trouble may last untold


@dataclass
class News:
    troubles: list[str] = field(default_factory=list)
    reliefs: list[str] = field(default_factory=list)
    known: dict[str, Mapping[str, Any]] = field(default_factory=dict)  # once the chat has been told

    def __bool__(self) -> bool:
        return bool(self.troubles or self.reliefs)


def open_keys(known: Known) -> set[str]:
    return {key for key, incident in known.items() if "ended_at" not in incident}


def news_for(known: Known, findings: Sequence[Finding], now: datetime) -> News:
    """What has no finding any more, such as a deleted agent, is forgotten without a word."""
    news, still_open = News(), open_keys(known)
    for one in findings:
        incident = known.get(one.key)
        lasted = abs(now - one.since) if one.since else timedelta.max
        if incident and one.key in still_open:
            if one.relief and lasted >= STEADY_FOR * 2 ** min(incident["relapses"], _MOST_DOUBLINGS):
                news.reliefs.append(one.relief)
                incident = {**incident, "ended_at": now.isoformat()}
        else:
            if incident and abs(now - datetime.fromisoformat(incident["ended_at"])) > _RELAPSE_WITHIN:
                incident = None
            if one.trouble and lasted >= one.grace:
                news.troubles.append(one.trouble)
                incident = {"relapses": incident["relapses"] + 1 if incident else 0}
        if incident:
            news.known[one.key] = incident
    return news
