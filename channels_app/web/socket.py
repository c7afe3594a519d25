"""A page's socket. It says when to look at the chat again, and brings the answer while it is written.

The page's only frame is its token. Nothing is lost with the socket, and a page without one polls.
"""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

from django.conf import settings

from channels_app.api.socket.consumer import Socket, open_sockets
from channels_app.api.socket.streams import TooSlow, Wire
from channels_app.deliveries.news import news_group
from channels_app.deliveries.previews.frames import as_words, frame_of
from channels_app.models import Channel
from channels_app.web.transcript import Writing, writing_in
from channels_app.web.visitors import Visitor, count_request, find_channel, network_of, visitor_with
from sessions_app.api.common.problems import as_problem
from sessions_app.core.errors import Problem
from sessions_app.core.shares import on_behalf_of
from sessions_app.events.live.deltas import AnswerSoFar, Delta, watching
from sessions_app.events.live.listening import listening, off_loop, wait_for_hint
from sessions_app.scoping import tenant_scope
from sessions_app.texts.speaking import say, speaking_for

SOCKETS_PER_ADDRESS = 20  # in each process
_TOKEN_SECONDS = 10
_CHECK_SECONDS = 30  # that the token and the channel are still good
_BETWEEN_DRAFTS_SECONDS = 0.1
_REST_PER_SECOND_OF_WORK = 10  # so that a long draft, which is rendered whole, comes less often

_open_at: Counter[tuple[str, str]] = Counter()


class VisitorSocket(Socket):
    def __init__(self) -> None:
        super().__init__()
        self._wire = Wire(self.send)
        self._token: asyncio.Future[str] = asyncio.Future()
        self._until_closed = contextlib.ExitStack()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        with self._until_closed:
            await super().__call__(scope, receive, send)

    async def connect(self) -> None:
        self._find_channel = partial(find_channel, *self.scope["url_route"]["args"])
        network = network_of((self.scope.get("client") or [""])[0])
        try:
            self._require_own_origin()
            channel = await off_loop(self._find_channel)
            await off_loop(lambda: count_request(channel, network))
            self._until_closed.enter_context(_place(channel, network))
        except Exception as error:
            await self.refuse(as_problem(error))
            return
        await self.accept()
        self._until_closed.callback(asyncio.create_task(self._serve()).cancel)

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if self._token.done():
            await self.close(1008)
        else:
            self._token.set_result(text_data or "")

    def _require_own_origin(self) -> None:
        """The page is ours even where it is embedded."""
        headers = {name: value.decode("latin-1") for name, value in self.scope["headers"]}
        host = headers.get(b"host", "")
        if headers.get(b"origin") not in (None, f"http://{host}", f"https://{host}", _public_origin()):
            raise Problem(403, "wrong_origin", "Only the chat's own page may open this socket.")

    async def _serve(self) -> None:
        try:
            await self._follow(await asyncio.wait_for(self._token, _TOKEN_SECONDS))
        except Exception as error:
            has_left = isinstance(error, OSError | TooSlow)  # which covers a token that never came
            with contextlib.suppress(OSError, RuntimeError):
                await self.close(1008 if has_left or as_problem(error).status < 500 else 1011)

    async def _follow(self, token: str) -> None:
        visitor, writing = await off_loop(lambda: self._look(token))
        hint, channel = asyncio.Event(), visitor.channel
        drafts: asyncio.Task[None] | None = None
        try:
            with listening(news_group(channel.tenant_id, channel.slug, visitor.id), lambda _: hint.set()):
                while True:
                    await wait_for_hint(hint, _CHECK_SECONDS)
                    before, (visitor, writing) = writing, await off_loop(lambda: self._look(token))
                    await self._wire.send("news")
                    if drafts and writing != before:
                        drafts.cancel()
                        drafts = None
                    if writing and not drafts and visitor.channel.streaming:
                        drafts = asyncio.create_task(self._send_drafts(visitor.channel, writing))
        finally:
            if drafts:
                drafts.cancel()

    def _look(self, token: str) -> tuple[Visitor, Writing | None]:
        channel = self._find_channel()
        with tenant_scope(channel.tenant_id):
            chat = (visitor := visitor_with(channel, token)).chat()
            return visitor, writing_in(chat) if chat else None

    async def _send_drafts(self, channel: Channel, writing: Writing) -> None:
        answer, text, tool = AnswerSoFar(), "", ""
        with contextlib.suppress(OSError, TooSlow):
            async with watching(writing.session_id, writing.turn_id) as watch:
                while True:
                    if not (news := await watch.read(_CHECK_SECONDS)):
                        continue
                    for one in news:
                        if isinstance(one, Delta):
                            text = answer.add(one)
                        else:
                            tool = one.title if one.state == "started" else ""
                    html, seconds = await off_loop(partial(_draft, channel, text, tool))
                    await self._wire.send("draft", key=writing.key, html=html)
                    await asyncio.sleep(max(_BETWEEN_DRAFTS_SECONDS, seconds * _REST_PER_SECOND_OF_WORK))


def _draft(channel: Channel, text: str, tool: str) -> tuple[str, float]:
    """With the processor time that it took."""
    began_at = time.thread_time()
    with speaking_for(channel.tenant):
        status = say("live_tool", tool=as_words(tool)) if tool else ""
    frame = frame_of(channel.adapter(), text, status)[0]
    return frame.part.formatted if frame else "", time.thread_time() - began_at


def _public_origin() -> str:
    return "/".join(settings.THROUGHLINE_PUBLIC_URL.split("/")[:3])


@contextlib.contextmanager
def _place(channel: Channel, network: str) -> Iterator[None]:
    """Visitors have a share of their own, so that they cannot crowd out the tenant's programs."""
    key, holder = (channel.tenant_id, network), f"{channel.tenant_id}'s visitors"
    if _open_at[key] >= SOCKETS_PER_ADDRESS or not open_sockets.take(holder):
        raise Problem(429, "too_many_sockets", "There are too many sockets open.", retry_after=10)
    _open_at[key] += 1
    try:
        with on_behalf_of(channel.tenant_id):
            yield
    finally:
        open_sockets.give_back(holder)
        _open_at[key] -= 1
        if not _open_at[key]:
            del _open_at[key]
