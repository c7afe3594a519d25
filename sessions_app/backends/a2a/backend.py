"""One turn with an Agent2Agent server: send the message once, then follow its task until that rests."""

import json
import re
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any

import httpx2
from django.utils.translation import gettext as _

from sessions_app.backends.a2a.card import read_card
from sessions_app.backends.a2a.client import TASK_NOT_FOUND, UNSUPPORTED, Client, Outgoing, Refusal
from sessions_app.backends.a2a.parts import Part
from sessions_app.backends.a2a.reply import Reply, State
from sessions_app.backends.base import (
    BackendError,
    Completion,
    Failure,
    Media,
    ModelSettings,
    Prompt,
    Question,
    Usage,
)
from sessions_app.backends.failures import error_from_exception
from sessions_app.backends.loose_json import parse_strictly
from sessions_app.backends.media import encoded
from sessions_app.backends.remote import asked_once, remote_of
from sessions_app.backends.replies.inline_reasoning import answer_so_far, split_reasoning
from sessions_app.backends.replies.partial_reply import MAX_ANSWER_CHARACTERS
from sessions_app.backends.streaming import cancellation, closed_when_cancelled, guarded
from sessions_app.backends.tokens import estimate_tokens
from sessions_app.outbound.deadline import closed_when, seconds_left, time_limit

FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.2, 2.0
_CANCEL_SECONDS = 5.0
_LABEL = re.compile(r"\A\[[^\]]*\] ")
_SIGN_IN = "The agent asked for a sign-in or a credential (auth-required), and its task is waiting for that."


def attempt(settings: ModelSettings, prompt: Prompt, cancelled: threading.Event) -> Completion:
    def answer() -> Completion:
        with closed_when_cancelled(cancelled):
            return _Exchange(settings, prompt, cancelled).answer()

    return guarded(settings, answer)


class _Exchange:
    """The conversation's stored state names the last `task`. `before` is what the user had been told of
    it before the last turn. It has `told` only while the task waits for the user."""

    def __init__(self, settings: ModelSettings, prompt: Prompt, cancelled: threading.Event) -> None:
        self._settings, self._prompt, self._cancelled = settings, prompt, cancelled
        self._remote, self._card = remote_of(prompt), read_card(settings)
        self._client = Client(settings, self._card)
        self._streams = self._card.streams
        self._meanwhile: list[Reply] = []  # what a waiting task went on to say between two turns

    def answer(self) -> Completion:
        if asked := self._remote.asked_before():
            return self._take_over(asked)
        question = self._remote.question(self._takes)
        while True:  # each remedy applies once
            try:
                return self._ask(question)
            except Refusal as refusal:
                is_lost = refusal.reason == TASK_NOT_FOUND or "context" in refusal.body.lower()
                if question.conversation_id and is_lost:
                    self._remote.lost()
                    question = self._remote.question(self._takes)
                elif self._streams and refusal.reason == UNSUPPORTED:
                    self._streams = False
                elif question.media:
                    question = self._remote.question(lambda media: False)
                else:
                    raise

    def _takes(self, media: Media) -> bool:
        return self._card.takes(media.media_type)

    def _take_over(self, asked: Question) -> Completion:
        """An earlier attempt sent the message. Few servers notice a repeated id, so it is not sent again."""
        state = asked.state
        reply = self._followed(state["task"], state["before"])
        with self._at_work(reply, asked):
            self._poll(reply, at_once=True)
            return self._finish(reply, asked, state["before"])

    def _ask(self, question: Question) -> Completion:
        task_id, before = self._waiting_task(question.state)
        message = self._message(question, task_id)
        reply = self._followed(task_id, before)
        if self._cancelled.is_set():
            raise cancellation()
        with asked_once(self._remote), self._at_work(reply, question):
            self._send(message, reply, question, before)
            self._poll(reply)
            return self._finish(reply, question, before)

    def _waiting_task(self, state: Mapping[str, Any]) -> tuple[str, Mapping[str, Any]]:
        """It may have gone on since, as after a sign-in elsewhere, or have expired."""
        if "told" not in state:
            return "", {}
        task = Reply(self._card.interface, state["task"], state["told"])
        try:
            task.add(self._client.get(task.task_id))
        except Refusal as refusal:
            if refusal.reason == TASK_NOT_FOUND:
                raise
            return task.task_id, state["told"]
        if task.is_where_it_was:
            return task.task_id, state["told"]
        self._poll(task)
        self._meanwhile = [task] if task.state is State.COMPLETED or task.state.waits_for_user else []
        return (task.task_id, task.told_so_far()) if task.state.waits_for_user else ("", {})

    def _message(self, question: Question, task_id: str) -> Outgoing:
        parts = [Part("text", question.text)]
        if "application/json" in self._card.input_modes:
            data = parse_strictly(_LABEL.sub("", self._prompt.messages[-1].content))
            if isinstance(data, dict):
                parts = [*(parts if self._card.takes("text/plain") else ()), Part("data", json.dumps(data))]
        for media in question.media:
            content, gone = encoded(media), Part("text", f"[{media.title} is no longer available]")
            parts.append(
                Part("file", content, media.name or media.kind, media.media_type) if content else gone
            )
        # The same for each attempt to send the same thing.
        name = f"{question.turn_id} {question.conversation_id} {task_id} {len(parts)}"
        message_id = str(uuid.uuid5(uuid.NAMESPACE_OID, name))
        return Outgoing(message_id, parts, question.conversation_id, task_id, {"user": question.user})

    def _followed(self, task_id: str, before: Mapping[str, Any]) -> Reply:
        reply = Reply(self._card.interface, task_id, before)

        def preview() -> str:
            text = answer_so_far(reply.so_far(), may_start_inside=False, is_suspect=False)
            return text.strip()[:MAX_ANSWER_CHARACTERS]

        self._prompt.follow(preview)
        return reply

    def _send(self, message: Outgoing, reply: Reply, question: Question, before: Mapping[str, Any]) -> None:
        """Returns early if a stream breaks, since its task goes on."""
        events = self._client.stream(message) if self._streams else self._client.send(message)
        try:
            with closing(events):
                for event in events:
                    known = reply.has_begun, reply.context_id, reply.task_id
                    reply.add(event)
                    if (reply.has_begun, reply.context_id, reply.task_id) != known:
                        self._record(reply, question, before)
                    if reply.is_settled:
                        return
        except (httpx2.ReadError, httpx2.RemoteProtocolError):
            if not (reply.has_begun and reply.task_id):
                raise
        if not (reply.has_begun and reply.task_id):
            raise BackendError(Failure.UNAVAILABLE, "The agent's server sent neither a message nor a task.")

    def _poll(self, reply: Reply, *, at_once: bool = False) -> None:
        wait, last, changed_at = 0 if at_once else FIRST_POLL_SECONDS, None, time.monotonic()
        while not reply.is_settled:
            if self._cancelled.wait(wait):
                raise cancellation()
            seconds_left(late=httpx2.ReadTimeout)
            wait, failure = min(max(wait * 1.5, FIRST_POLL_SECONDS), _LONGEST_POLL_SECONDS), None
            try:
                if (task := self._client.get(reply.task_id)) != last:
                    last, changed_at = task, time.monotonic()
                    reply.add(task)
                    continue
            except (httpx2.HTTPError, BackendError) as exception:
                if (failure := error_from_exception(exception)).failure is not Failure.UNAVAILABLE:
                    raise
                wait = max(wait, min(failure.retry_after or 0, self._settings.timeout_seconds))
            if time.monotonic() - changed_at > self._settings.timeout_seconds:
                detail = "The agent's task showed no change within timeout_seconds."
                raise failure or BackendError(Failure.UNAVAILABLE, detail)

    @contextmanager
    def _at_work(self, reply: Reply, question: Question) -> Iterator[None]:
        """A task that we give up is cancelled, unless another worker has the turn and will follow it."""
        try:
            yield
        except Exception as exception:
            error = error_from_exception(exception)
            is_stop = self._cancelled.is_set()
            if (
                reply.task_id
                and not reply.is_settled
                and (self._remote.is_stopped() if is_stop else reply.has_begun)
            ):
                self._cancel(reply.task_id)
            if not reply.has_begun:
                raise
            # A new error, or the refusal of a later call would pass for that of the message.
            raise BackendError(
                error.failure,
                error.detail,
                body=error.body,
                usage=_estimate(question, reply.so_far()),
                may_have_acted=True,
            ) from None

    def _cancel(self, task_id: str) -> None:
        with suppress(Exception), time_limit(_CANCEL_SECONDS), closed_when(threading.Event()):
            self._client.cancel(task_id)

    def _record(self, reply: Reply, question: Question, before: Mapping[str, Any], **more: Any) -> None:
        state = {"task": reply.task_id, "before": before, **more}
        self._remote.opened(
            reply.context_id or question.conversation_id, state, can_be_fetched=bool(reply.task_id)
        )

    def _finish(self, reply: Reply, question: Question, before: Mapping[str, Any]) -> Completion:
        text, files = _outcome(reply), reply.files()
        if reply.state.waits_for_user:
            self._record(reply, question, before, told=reply.told_so_far())
        elif question.conversation_id and reply.context_id not in ("", question.conversation_id):
            self._remote.lost()
        for earlier in self._meanwhile:
            text, files = f"{earlier.text()}\n\n{text}", earlier.files() + files
        text, reasoning = (one.strip() for one in split_reasoning(text, may_start_inside=False))
        if not (text or files):
            raise BackendError(Failure.EMPTY_ANSWER, "The agent finished with no text and no file.")
        return Completion(
            text[:MAX_ANSWER_CHARACTERS],
            _estimate(question, text),
            reasoning[:MAX_ANSWER_CHARACTERS],
            attachments=files,
            cut_off=len(text) > MAX_ANSWER_CHARACTERS,
            concessions=(_SIGN_IN,) if reply.state is State.AUTH_REQUIRED else (),
        )


def _outcome(reply: Reply) -> str:
    """The words of a failure are for staff, since servers put their exceptions there."""
    words = reply.last_words()
    match reply.state:
        case State.FAILED | State.CANCELED:
            raise BackendError(Failure.UNAVAILABLE, f"The agent's task ended as {reply.state}.", body=words)
        case State.REJECTED if not words:
            raise BackendError(Failure.BAD_REQUEST, "The agent rejected the task, and gave no reason.")
        case State.AUTH_REQUIRED if not words:
            raise BackendError(Failure.BAD_KEY, "The agent needs a credential, and did not say which.")
        case State.INPUT_REQUIRED if not (reply.text() or reply.files()):
            return _("I need more from you before I can go on.")
    return reply.text()


def _estimate(question: Question, answer: str) -> Usage:
    """The protocol reports no usage."""
    sent = estimate_tokens(question.text) + sum(media.tokens for media in question.media)
    return Usage(sent, estimate_tokens(answer), estimated=True)
