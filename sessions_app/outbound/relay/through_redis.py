"""Calls between processes. Redis holds, for seconds, which process has each socket, an inbox of call ids for
each process, and each frame and receipt, encrypted. Whoever deletes a frame has taken or withdrawn it."""

import json
import logging
import secrets
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import redis
from django.conf import settings
from redis.backoff import NoBackoff
from redis.retry import Retry

from sessions_app.core.encryption import UnreadableSecret, decrypt, encrypt
from sessions_app.core.log_context import warn_sparingly
from sessions_app.core.once import MadeOnce
from sessions_app.outbound.relay import calls
from sessions_app.outbound.relay.calls import Answer, Call, Fate

logger = logging.getLogger(__name__)

_HOLDER_LASTS_SECONDS = 6
_RENEW_EVERY_SECONDS = 2
_CALL_LASTS_SECONDS = 20  # well inside a delivery's lease, in case its worker dies
_BLOCK_SECONDS = 1  # less than the socket's timeout


@MadeOnce
def _client() -> Any:
    return redis.Redis.from_url(
        settings.REDIS_URL,
        decode_responses=True,
        socket_connect_timeout=1,
        socket_timeout=3,
        max_connections=10_000,  # each waiting thread has one, and threads are shared out already
        retry=Retry(NoBackoff(), 1),  # for a connection that Redis has closed
    )


def _key(kind: str, name: str) -> str:
    return f"{settings.CACHES['default']['KEY_PREFIX']}:relay:{kind}:{name}"


def holder_of(address: str) -> str | None:
    with suppress(redis.RedisError):
        return _client().get(_key("holder", address)) or None
    return None


def ask(address: str, key: str, frame: str) -> Answer:
    if (holder := holder_of(address)) is None:
        return Answer(Fate.NO_HOLDER)
    call_id = secrets.token_hex(16)
    try:
        _client().set(_key("frame", call_id), encrypt(frame), ex=_CALL_LASTS_SECONDS)
    except redis.RedisError:
        return Answer(Fate.NOT_TAKEN)
    with suppress(redis.RedisError):
        _push(_key("inbox", holder), json.dumps([address, key, call_id]))
    if answer := _wait_for_answer(call_id, calls.TAKE_SECONDS):
        return answer
    with suppress(redis.RedisError):
        if _client().delete(_key("frame", call_id)):
            return Answer(Fate.NOT_TAKEN)
    return _wait_for_answer(call_id, calls.RECEIPT_SECONDS) or Answer(Fate.UNKNOWN)


def _push(key: str, value: str) -> None:
    _client().pipeline().rpush(key, value).expire(key, _CALL_LASTS_SECONDS).execute()


def _wait_for_answer(call_id: str, seconds: float) -> Answer | None:
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        try:
            if found := _client().blpop([_key("answer", call_id)], _BLOCK_SECONDS):
                fate, _, receipt = decrypt(found[1]).partition(" ")
                return Answer(Fate(fate), receipt)
        except (redis.RedisError, UnreadableSecret):
            time.sleep(_BLOCK_SECONDS)
    return None


class _RemoteCall(Call):
    def __init__(self, key: str, call_id: str) -> None:
        self.key, self._id = key, call_id

    def take(self) -> str | None:
        name, began_at = _key("frame", self._id), time.monotonic()
        try:
            sealed = _client().pipeline().get(name).delete(name).execute()[0]
            if sealed is None:
                return None
            if time.monotonic() - began_at < calls.TAKE_SECONDS:  # or this process was frozen
                return decrypt(sealed)
        except (redis.RedisError, UnreadableSecret) as error:
            warn_sparingly(logger, "Cannot take a frame from Redis (%s).", type(error).__name__)
        self.answer(Answer(Fate.NOT_TAKEN))
        return None

    def answer(self, answer: Answer) -> None:
        with suppress(redis.RedisError):
            _push(_key("answer", self._id), encrypt(f"{answer.fate} {answer.receipt}"))


class Inbox:
    """A process's one thread that waits for calls. It moves only their ids, so no socket can hold it up."""

    def __init__(self, held: Callable[[], Collection[str]], hand_over: Callable[[str, Call], bool]) -> None:
        self._held, self._hand_over = held, hand_over
        self._name = secrets.token_hex(16)
        self._started = threading.Lock()

    def announce(self, address: str) -> None:
        if self._started.acquire(blocking=False):
            threading.Thread(target=self._run, name="relay", daemon=True).start()
        with suppress(redis.RedisError):  # the next renewal makes up for it
            _client().set(_key("holder", address), self._name, ex=_HOLDER_LASTS_SECONDS)

    def retract(self, address: str) -> None:
        """If this removes a new holder's entry after all, that holder renews it."""
        if holder_of(address) == self._name:
            with suppress(redis.RedisError):
                _client().delete(_key("holder", address))

    def _run(self) -> None:
        renew_at = 0.0
        while True:
            try:
                if time.monotonic() >= renew_at:
                    self._renew()
                    renew_at = time.monotonic() + _RENEW_EVERY_SECONDS
                if found := _client().blpop([_key("inbox", self._name)], _BLOCK_SECONDS):
                    address, key, call_id = json.loads(found[1])
                    if not self._hand_over(address, call := _RemoteCall(key, call_id)):
                        call.answer(Answer(Fate.NO_HOLDER))
            except Exception as error:
                warn_sparingly(logger, "Cannot wait for frames in Redis (%s).", type(error).__name__)
                time.sleep(_BLOCK_SECONDS)

    def _renew(self) -> None:
        pipeline = _client().pipeline(transaction=False)
        for address in self._held():
            pipeline.set(_key("holder", address), self._name, ex=_HOLDER_LASTS_SECONDS)
        pipeline.execute()
