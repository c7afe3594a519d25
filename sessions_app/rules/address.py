"""A chat's address and its session key."""

import hashlib
import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Address:
    agent: str
    channel: str
    chat_type: str
    chat_id: str
    thread_id: str = ""
    member_id: str = ""
    own_platform: str = ""  # on the API's channel; keeps the ids of two platforms apart

    @property
    def session_key(self) -> str:
        ids = [self.chat_id, self.thread_id, self.member_id]
        while not ids[-1]:
            ids.pop()
        escaped = (part.replace("%", "%25").replace(":", "%3A") for part in ids)
        channel = f"{self.channel}/{self.own_platform}" if self.own_platform else self.channel
        return ":".join(["agent", self.agent, channel, self.chat_type, *escaped])


def parse_dm_key(session_key: str) -> Address | None:
    """None for anything but a direct chat's key. Its third part is taken as the channel."""
    parts = session_key.split(":")
    if len(parts) not in (5, 6) or (parts[0], parts[3]) != ("agent", "dm") or not all(parts[:5]):
        return None
    ids = [re.sub("%(25|3[Aa])", lambda found: chr(int(found[1], 16)), part) for part in parts[4:]]
    return Address(parts[1], parts[2], "dm", *ids)


def key_digest(session_key: str) -> str:
    """The indexed form of a session key, which can be too long for a PostgreSQL index entry."""
    return hashlib.sha256(session_key.encode(errors="surrogatepass")).hexdigest()
