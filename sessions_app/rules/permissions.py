"""What an API key may do. Writing includes reading."""

from collections.abc import Iterable
from enum import StrEnum


class Scope(StrEnum):
    ALL = "*"
    MESSAGES = "messages:write"  # talking to an agent, and getting its answer
    SESSIONS_READ = "sessions:read"  # with their chats, turns, deliveries and attachments
    SESSIONS_WRITE = "sessions:write"
    JOBS_READ = "jobs:read"
    JOBS_WRITE = "jobs:write"
    USERS_READ = "users:read"  # channel users and contacts
    USERS_WRITE = "users:write"
    CONFIG_READ = "config:read"  # the tenant, agents, channels and reset policies
    CONFIG_WRITE = "config:write"
    USAGE_READ = "usage:read"
    USAGE_WRITE = "usage:write"  # the budget
    EVENTS_READ = "events:read"
    EVENTS_WRITE = "events:write"  # webhooks
    KEYS_READ = "keys:read"
    KEYS_WRITE = "keys:write"


def covers(held: Iterable[str], needed: str) -> bool:
    return not {Scope.ALL, needed, needed.replace(":read", ":write")}.isdisjoint(held)
