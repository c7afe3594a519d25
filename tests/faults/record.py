"""What was seen from outside. The checker has nothing else.

A chat is named `<tenant>.<id>`. Each text names its chat, so that it is known wherever it turns up:
`m/<chat>/<n>` is a person's message, `r/<chat>/<n>` a reminder, and `j/<chat>/<n>` a job's prompt. For some
messages the model deletes the customer `d/<chat>/<n>`, or fetches the files `f/<chat>/<n>/1` and `/2`.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field

NEW = "/new"
ROGUE = 9  # the number of the tenant that misbehaves
SLOW, END = "slowly", "end"  # the first and last words of an answer that is written bit by bit


def tokens(text, kinds="mrjdf"):
    return re.findall(rf"\b[{kinds}]/\d+\.\d+/\d+(?:/\d)?", text)


def chat_of(token):
    return token.split("/")[1]


@dataclass(frozen=True)
class Post:
    at: float
    seconds: float
    status: int | None  # None if the connection broke


@dataclass(frozen=True)
class ModelCall:
    at: float
    tenant: int
    history: tuple[str, ...]  # the people's messages in the request
    asked: tuple[str, ...]  # those since the last answer, or the job
    files: tuple[str, ...] = ()  # what its tools have returned since then
    steps: int = 0  # of tool calls since then


@dataclass(frozen=True)
class Shown:
    at: float
    text: str  # or a file's content
    unconfirmed: bool = False  # the platform showed it and gave no response


@dataclass(frozen=True)
class Fault:
    name: str
    at: float
    until: float


@dataclass
class Record:
    acknowledged: dict = field(default_factory=lambda: defaultdict(list))  # chat: texts, in order
    shown: dict = field(default_factory=lambda: defaultdict(list))  # chat: Shown, as it stands
    jobs: dict = field(default_factory=dict)  # token: how often it is to run
    drops_repeats: set = field(default_factory=set)  # the chats whose platform does
    calls: list = field(default_factory=list)
    posts: list = field(default_factory=list)
    faults: list = field(default_factory=list)
    previews: list = field(default_factory=list)  # each unfinished text that a platform has shown
    decided: set = field(default_factory=set)  # the codes of the requests that people have answered
    approved: set = field(default_factory=set)  # the customers whose deletion was agreed to
    deleted: list = field(default_factory=list)  # by the MCP server
    with_fallback: set = field(default_factory=set)  # tenants
    turned_away: list = field(default_factory=list)  # the tenant of each call to a provider that was down
    by_rogue: list = field(default_factory=list)  # (what it tried, the status that it got)
    sent_to_rogue: list = field(default_factory=list)  # the body of each request to its servers
