"""Showing an answer while it is written. A thread beside the turn does it, so the turn never waits for a
platform, and a quick answer costs no statement and no call."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from django.utils import timezone

from channels_app.accounts.log import What, record_sparingly
from channels_app.deliveries import pacing
from channels_app.deliveries.previews import stored
from channels_app.deliveries.previews.frames import as_words, frame_of
from channels_app.deliveries.rendering import turn_to_render
from channels_app.deliveries.routes import channel_for, destination_of
from channels_app.models import Channel, StoredPreview
from channels_app.platforms.base import (
    Adapter,
    Destination,
    Frame,
    Outcome,
    PlatformError,
    Preview,
    PreviewId,
    PreviewsRefused,
    Streaming,
)
from channels_app.platforms.outcomes import CallFailed
from channels_app.platforms.registry import ADAPTERS
from sessions_app.conversations.outbox import LiveAnswer
from sessions_app.core.database import release_connection
from sessions_app.core.text import storable
from sessions_app.models import Chat, Turn
from sessions_app.models.changes import readable_secret
from sessions_app.scoping import tenant_scope
from sessions_app.texts.speaking import say, speaking_for

logger = logging.getLogger(__name__)

START_AFTER_SECONDS = 1.0  # of the turn
SHOW_AFTER_SECONDS = 0.4  # of text or of a tool: what ends sooner is not worth a preview
THINKING_AFTER_SECONDS = 2.0  # of nothing to show, where the platform has no typing sign
TICK_SECONDS = 0.15
ASK_AGAIN_AFTER = timedelta(minutes=30)  # a refusal, since the permission may have been granted
_WAIT_FOR_CALL_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 30
_MOST_FAILURES = 3  # in one turn, apart from rate limits


class _GiveUp(Exception):
    """This turn gets no more previews."""


@dataclass(eq=False)
class _Showing:
    """One preview, from before it is opened until a stored text takes its place."""

    read: Callable[[], str] = str
    tool: str = ""
    began_at: float = field(default_factory=time.monotonic)
    has_content_since: float | None = None
    calling: threading.Lock = field(default_factory=threading.Lock)
    is_over: bool = False
    preview: Preview | None = None
    row: StoredPreview | None = None  # a draft has none
    is_in_doubt: bool = False  # a call got no answer, so it might yet overwrite the final text
    frame: Frame | None = None  # the last that was shown
    shown_at: float = 0
    updates: int = 0
    fitting_text: str | None = None  # set once the answer has outgrown one message

    def wait_for_call(self) -> bool:
        """False if one is still under way."""
        if has_returned := self.calling.acquire(timeout=_WAIT_FOR_CALL_SECONDS):
            self.calling.release()
        return has_returned


@dataclass(frozen=True)
class _Place:
    channel: Channel
    adapter: Adapter
    destination: Destination
    streaming: Streaming


class Previewer(LiveAnswer):
    def __init__(self, chat: Chat, turn: Turn, thread_id: str, reply_to: str) -> None:
        self._chat, self._thread_id, self._reply_to = chat, thread_id, reply_to
        self._turn_id, self._lease = turn.pk, turn.lease
        self._showing = _Showing()
        self._next_at = time.monotonic() + START_AFTER_SECONDS
        self._place: _Place | None = None
        self._failures = 0
        self._done = threading.Event()

    def follow(self, read: Callable[[], str]) -> None:
        self._showing.read = read

    def show_tool(self, title: str) -> None:
        self._showing.tool = title

    def end_with(self, text: Any) -> Any:
        showing = self._end_showing()
        if showing.wait_for_call() and not showing.is_in_doubt:
            return replace(text, preview=showing.row)
        if row := showing.row:
            stored.let_go(row)
        return text

    def close(self) -> None:
        """What is still shown is removed once the turn's lease has gone."""
        self._done.set()
        self._end_showing().wait_for_call()  # a draft that arrived after the next message would linger

    def _end_showing(self) -> _Showing:
        showing, self._showing = self._showing, _Showing()
        showing.is_over = True
        return showing

    def work(self) -> None:
        if self._done.wait(3 * TICK_SECONDS):  # an earlier look could not bring a preview sooner
            return
        with tenant_scope(self._chat.tenant_id), speaking_for(self._chat.tenant):
            try:
                while not self._done.wait(TICK_SECONDS):
                    self._tick(self._showing)
            except _GiveUp:
                pass
            except Exception:
                logger.exception("The preview of %s broke.", self._turn_id)
            finally:
                release_connection()

    def _tick(self, showing: _Showing) -> None:
        now = time.monotonic()
        if not (self._is_worth_showing(showing, now) and now >= self._next_at):
            return
        place = self._place = self._place or self._find_place()
        frame = self._frame(place, showing)
        fades_after = place.streaming.fades_after_seconds
        is_fading = fades_after is not None and now - showing.shown_at > fades_after / 2
        if frame is None or (frame == showing.frame and not is_fading):
            self._next_at = now + (place.streaming.seconds_each / 2 if showing.frame else 0)
        else:
            self._next_at = now + self._show_if_allowed(place, showing, frame)
        release_connection()

    def _is_worth_showing(self, showing: _Showing, now: float) -> bool:
        if showing.frame:
            return True
        if not (showing.tool or showing.read()):
            showing.has_content_since = None
            has_typing = ADAPTERS[self._chat.platform].capabilities.typing
            return not has_typing and now - showing.began_at >= THINKING_AFTER_SECONDS
        showing.has_content_since = showing.has_content_since or now
        return now - showing.has_content_since >= SHOW_AFTER_SECONDS

    def _find_place(self) -> _Place:
        channel = channel_for(self._chat)
        refused_at = channel.previews_refused_at
        if refused_at and abs(timezone.now() - refused_at) < ASK_AGAIN_AFTER:
            raise _GiveUp
        is_usable = (
            channel.enabled and not channel.unhealthy_since and readable_secret(channel, "credentials")
        )
        if not (channel.streaming and is_usable):
            raise _GiveUp
        adapter = channel.adapter()
        destination = destination_of(channel, self._chat, self._thread_id, self._reply_to)
        if (streaming := adapter.streaming_to(destination)) is None:
            raise _GiveUp
        release_connection()
        return _Place(channel, adapter, destination, streaming)

    def _frame(self, place: _Place, showing: _Showing) -> Frame | None:
        so_far = storable(showing.read())
        if showing.tool:
            status = say("live_tool", tool=as_words(showing.tool))
        else:
            status = "" if so_far else say("live_thinking")
        if showing.fitting_text and so_far.startswith(showing.fitting_text):
            so_far, status = showing.fitting_text, status or say("live_writing")
        with turn_to_render(so_far):
            if showing.is_over:
                return None
            frame, is_full = frame_of(place.adapter, so_far, status)
        if frame and is_full:
            showing.fitting_text = frame.text
        return frame

    def _show_if_allowed(self, place: _Place, showing: _Showing, frame: Frame) -> float:
        """Returns the seconds until the next frame."""
        streaming, has_words = place.streaming, bool(showing.frame and showing.frame.text)
        calls = 1 if showing.preview or streaming.fades_after_seconds else 2
        if (standing := stored.standing_of(self._turn_id, self._lease, self._chat.pk)) is None:
            raise _GiveUp
        release_connection()
        if standing.is_line_busy:
            return 2 * TICK_SECONDS
        if wait := pacing.reserve_preview(
            place.channel, self._chat, streaming, calls, is_first=not has_words
        ):
            return wait
        with showing.calling:
            return 0 if showing.is_over else self._show(place, showing, frame, standing.last_number)

    def _show(self, place: _Place, showing: _Showing, frame: Frame, last_number: int) -> float:
        try:
            showing.preview = showing.preview or self._open(place, showing, last_number)
            showing.preview.show(frame)
        except PreviewsRefused as refusal:
            self._discard(showing)
            _note_refusal(place.channel, str(refusal))
            raise _GiveUp from None
        except CallFailed as failure:
            return self._after_failure(place, showing, failure)
        except Exception:
            self._discard(showing)
            raise
        if place.channel.previews_refusal:
            _note_refusal(place.channel, "")
        showing.frame, showing.shown_at = frame, time.monotonic()
        if not frame.text:  # so that the first words need not wait
            return 0
        showing.updates += 1
        pause = place.streaming.seconds_each * place.streaming.slows_by ** min(showing.updates - 1, 100)
        return min(pause, _LONGEST_PAUSE_SECONDS)

    def _open(self, place: _Place, showing: _Showing, last_number: int) -> Preview:
        """The row comes first, so that no preview is ever on the platform without one."""
        row = StoredPreview(
            tenant_id=self._chat.tenant_id,
            chat_id=self._chat.pk,
            turn_id=self._turn_id,
            turn_lease=self._lease,
            after_number=last_number,
            thread_id=self._thread_id,
            reply_to=self._reply_to,
            due_at=timezone.now() + stored.LEASE,
        )
        if place.streaming.fades_after_seconds:
            return place.adapter.open_preview(place.destination, row.pk)
        showing.row = row.insert()
        release_connection()
        try:
            preview = place.adapter.open_preview(place.destination, row.pk)
        except PlatformError as error:
            if isinstance(error, CallFailed) and error.result.outcome == Outcome.UNKNOWN:
                row.set_due(timezone.now())
            else:  # nothing was shown
                showing.row = None
                row.delete()
            raise
        if not stored.keep_handle(row, preview.handle):  # so nobody else can find it
            place.adapter.remove_preview(place.destination, PreviewId(row.pk, preview.handle), "…")
            raise _GiveUp
        return preview

    def _after_failure(self, place: _Place, showing: _Showing, failure: CallFailed) -> float:
        result = failure.result
        showing.is_in_doubt |= result.outcome == Outcome.UNKNOWN
        is_unopened = showing.preview is None
        if is_unopened or result.outcome not in (Outcome.RETRY, Outcome.UNKNOWN):
            self._discard(showing)
        if result.retry_after:
            pacing.rest_previews(place.channel, self._chat, result.retry_after)
            return result.retry_after
        self._failures += 1
        # A second try might leave a second "…" that nobody can find.
        if self._failures >= _MOST_FAILURES or (is_unopened and result.outcome != Outcome.RETRY):
            record_sparingly(place.channel, What.NO_PREVIEW, result.detail)
            raise _GiveUp
        return place.streaming.seconds_each

    def _discard(self, showing: _Showing) -> None:
        if showing.row:
            stored.let_go(showing.row)
        showing.row = showing.preview = showing.frame = None
        showing.is_in_doubt = False


def _note_refusal(channel: Channel, why: str) -> None:
    channel.update(previews_refusal=why, previews_refused_at=timezone.now() if why else None)
    if why:
        record_sparingly(channel, What.NO_PREVIEW, why)


@contextmanager
def previewing(chat: Chat, turn: Turn, thread_id: str, reply_to: str) -> Iterator[LiveAnswer]:
    previewer = Previewer(chat, turn, thread_id, reply_to)
    threading.Thread(target=previewer.work, name="preview", daemon=True).start()
    try:
        yield previewer
    finally:
        previewer.close()
