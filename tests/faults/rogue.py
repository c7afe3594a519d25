"""A tenant that misbehaves throughout the run. It has the other tenants' chat ids, and their bot's id too.

What it is owed is not judged, since its own servers fail it. The others must not suffer, and nothing may
pass between them and it.
"""

import gzip
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import count

from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from tests.fakes.model import Reply
from tests.fakes.openai import FakeOpenAI
from tests.fakes.server import FakeServer, HangUp, Response
from tests.fakes.telegram import FakeTelegram
from tests.faults.people import post
from tests.faults.record import ROGUE

_KEY = "the-api-key-of-the-rogue-tenant"
_EVERY_SECONDS = 30
_BOMB = gzip.compress(b'{"x":[' + b"{}," * (20 * 1024 * 1024) + b"{}]}", 1)  # opens to 60 MiB
_LONG_ANSWER = "Some **bold** text and a [link](https://example.com).\n\n- one\n- two\n\n" * 300


class _Hostile(FakeServer):
    """Under /bomb it sends one. Elsewhere it never answers."""

    def handle(self, request):
        if request.path.startswith("/bomb"):
            return Response(_BOMB, headers={"Content-Encoding": "gzip"})
        time.sleep(60)
        raise HangUp


class Rogue(ExitStack):
    def __init__(self, port, record, burst):
        super().__init__()
        self._port, self._record, self._burst, self._numbers = port, record, burst, count()
        self._telegram = self.enter_context(FakeTelegram(secret_token="the-secret-of-the-rogue"))
        self._model = self.enter_context(FakeOpenAI("sk-rogue"))
        self._hostile = self.enter_context(_Hostile())
        self._model.respond = lambda body: Reply(_LONG_ANSWER) if body["model"] == "wordy" else None
        self._stopped = threading.Event()
        self.callback(self._stopped.set)

    def tenant_file(self):
        hostile = self._hostile.url
        agent = {"backend": "openai", "model": "m1", "base_url": self._model.base_url, "api_key": "sk-rogue"}
        agents = {
            "main": agent,
            "wordy": agent | {"model": "wordy"},
            "silent": agent | {"base_url": hostile},
            "bomb": agent | {"base_url": f"{hostile}/bomb"},
            "tools": agent | {"mcp_config": {"mcpServers": {"x": {"url": hostile}}}},
        }
        channel = {"platform": "telegram", "access": "open", "credentials": self._telegram.credentials}
        channels = [channel | {"slug": one, "agent": one, "api_base": self._telegram.url} for one in agents]
        return {
            "tenant": {"slug": f"t{ROGUE}"},
            "api_keys": [{"name": "all", "key": _KEY}],
            "agents": [fields | {"slug": slug} for slug, fields in agents.items()],
            "channels": [*channels, channel | {"slug": "mute", "api_base": hostile}],
        }

    def start(self):
        self._call_api("receiver", "/webhooks", {"url": self._hostile.url})
        for chat in range(100, 100 + self._burst):
            origin = {"channel": "mute", "chat_id": str(chat)}
            self._call_api("job", "/jobs", {"schedule": "every 15s", "text": "Now", "origin": origin})
        threading.Thread(target=self._misbehave, daemon=True).start()

    def look(self):
        servers = (self._telegram, self._model, self._hostile)
        self._record.sent_to_rogue = [one.body.decode() for server in servers for one in server.requests[:]]

    def _misbehave(self):
        many, few = self._burst, max(self._burst // 10, 1)
        bursts = {"main": many, "silent": many, "mute": many, "tools": few, "bomb": few, "wordy": 1}
        while not self._stopped.is_set():
            until = time.monotonic() + _EVERY_SECONDS
            with ExitStack() as sockets, ThreadPoolExecutor(16) as pool:
                for channel, size in bursts.items():
                    for chat in range(100, 100 + size):
                        pool.submit(self._say, channel, f"/hooks/t{ROGUE}/{channel}", chat)
                pool.submit(self._say, "to another tenant", "/hooks/t0/telegram", 100)
                for _ in range(many):
                    self._open_socket(sockets)
                self._stopped.wait(until - time.monotonic())

    def _say(self, what, path, chat):
        payload = self._telegram.message(f"m/{ROGUE}.{chat}/{next(self._numbers)}", chat=chat, sender=chat)
        self._record.by_rogue.append((what, post(self._port, path, *self._telegram.signed(payload))))

    def _call_api(self, what, path, body):
        status = post(self._port, f"/api/v1{path}", json.dumps(body), {"Authorization": f"Bearer {_KEY}"})
        assert status == 201, (what, status)

    def _open_socket(self, sockets):
        """It asks for every event, and reads none."""
        url, headers = f"ws://127.0.0.1:{self._port}/ws/v1/events", {"Authorization": f"Bearer {_KEY}"}
        with suppress(OSError, WebSocketException):
            opened = connect(url, additional_headers=headers, proxy=None, max_queue=1, close_timeout=0)
            sockets.enter_context(opened)
            self._record.by_rogue.append(("socket", 101))
