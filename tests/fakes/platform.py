"""What the fake chat platforms share: the chat as its members see it, and scripted failures."""

import itertools
import threading
from collections import deque
from dataclasses import dataclass

from tests.fakes.server import FakeServer, HangUp, Response

ACCEPT = "accept"
ACCEPT_THEN_HANG_UP = "accept, then hang up"
ACCEPT_THEN_STALL = "accept, then never respond"
REJECT_MARKUP = "reject the markup"
SERVER_ERROR = "server error"
BLOCKED = "blocked"


@dataclass(frozen=True)
class RateLimited:
    seconds: int


@dataclass(frozen=True)
class Migrated:
    """Telegram only. The old chat id is refused from then on."""

    new_chat_id: int | str


@dataclass(frozen=True)
class Sent:
    chat: str
    thread: str | None
    text: str
    formatted: bool
    reply_to: str | None


class Refusal(Exception):
    def __init__(self, response):
        self.response = response


class FakePlatform(FakeServer):
    def __init__(self):
        super().__init__()
        self.sent = []
        self.attempts = []
        self.typing = []  # the chat id of each sign shown
        self._steps = deque()
        self._numbers = itertools.count(1_000_001)  # clear of the ids that tests choose
        self._lock = threading.RLock()
        self._closing = threading.Event()

    def script(self, *steps):
        """Decide what the next authorised send requests get. A `Response` is returned as it is."""
        self._steps.extend(steps)

    def texts(self, chat=None):
        return [message.text for message in self.sent if chat is None or message.chat == str(chat)]

    def handle(self, request):
        try:
            return self._route(request)
        except Refusal as refusal:
            return refusal.response

    def __exit__(self, *details):
        self._closing.set()
        super().__exit__(*details)

    def _route(self, request):
        raise NotImplementedError

    def _scripted_refusal(self, step, body):
        raise NotImplementedError

    def _follow_script(self, body, accept):
        with self._lock:
            step = self._steps.popleft() if self._steps else ACCEPT
            if isinstance(step, Response):
                return step
            if step not in (ACCEPT, ACCEPT_THEN_HANG_UP, ACCEPT_THEN_STALL):
                raise self._scripted_refusal(step, body)
            response = accept()
        if step == ACCEPT:
            return response
        if step == ACCEPT_THEN_STALL:
            self._closing.wait()
        raise HangUp


def json_object(request):
    """The body, or None unless it is a JSON object in UTF-8 and labelled as JSON."""
    if request.headers.get_content_type() != "application/json":
        return None
    try:
        request.body.decode()
        body = request.json
    except ValueError:
        return None
    return body if isinstance(body, dict) else None
