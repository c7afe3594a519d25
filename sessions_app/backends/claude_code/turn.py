"""Running Claude Code to answer a turn, or only to refresh the cache."""

import json
import threading
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import httpx2

from sessions_app.backends.anthropic.backend import read_usage, with_least_output
from sessions_app.backends.base import (
    BackendError,
    Completion,
    Failure,
    ModelCall,
    ModelSettings,
    Prompt,
    PromptMessage,
)
from sessions_app.backends.claude_code.call_log import CallLog
from sessions_app.backends.claude_code.launch import turns_off_idle_compaction
from sessions_app.backends.claude_code.relay import Exchange
from sessions_app.backends.claude_code.run import brief_of, run_program, without_media
from sessions_app.backends.claude_code.transcript import Entry, blocks_of, rebuild, reply_ids
from sessions_app.backends.events import read_events
from sessions_app.backends.failures import error_from_exception
from sessions_app.backends.loose_json import as_objects, as_text, join_fragments
from sessions_app.backends.nudge_text import NUDGE_TEXT
from sessions_app.backends.replies.inline_reasoning import split_reasoning
from sessions_app.backends.replies.partial_reply import MAX_ANSWER_CHARACTERS


def _as_refresh(body: dict[str, Any]) -> dict[str, Any]:
    """The program's request for a nudge, changed only in what is no part of the cached prefix."""
    _move_marker_to_last_reply(body["messages"])
    return with_least_output(body)


def _move_marker_to_last_reply(messages: list[dict[str, Any]]) -> None:
    """A cache marker on the nudge would create an entry that no real turn can read, and later refreshes would
    keep that entry alive instead of the useful one."""
    marker = None
    for message in reversed(messages):
        for block in reversed(as_objects(message["content"])):
            if message["role"] != "assistant":
                marker = block.pop("cache_control", marker)
            elif block["type"] == "text":  # a thinking block takes no marker
                if marker:
                    block["cache_control"] = marker
                return


class RefreshExchange(Exchange):
    """Claude Code never gets the reply, so it runs no tool and makes no further request."""

    def do_POST(self) -> None:
        with self.server.one_at_a_time:  # a second request waits, then finds that the turn has ended
            super().do_POST()

    def _forward(self, body: bytes) -> None:
        self._request = _as_refresh(json.loads(body))
        super()._forward(json.dumps(self._request).encode())

    def _pass_events(self, response: httpx2.Response, started_at: datetime) -> None:
        call_log = self.server.call_log
        reply = call_log.begin_reply(started_at)
        events = read_events(response.iter_bytes())
        read_usage(self._request, events, reply, lambda event: call_log.record(reply, event))
        call_log.end_refresh(reply)

    def _fail(self, exception: Exception) -> None:
        error = error_from_exception(exception)
        # The program may leave out what a server refuses, as it did for the request that was cached.
        if error.failure is not Failure.BAD_REQUEST or self.server.call_log.usage().total_tokens:
            self.server.call_log.end_turn(error)
        super()._fail(exception)


def run_turn(
    executable: Path, settings: ModelSettings, prompt: Prompt, cancelled: threading.Event, call_log: CallLog
) -> Completion:
    transcript = rebuild(prompt.messages, brief_of(prompt).session_id)
    result, added = run_program(executable, settings, prompt, transcript, cancelled, call_log)
    text, reasoning = _text_and_reasoning(added, last_step_only=brief_of(prompt).is_job)
    if not text:
        raise BackendError(Failure.EMPTY_ANSWER, "The model gave no answer.", body=result.stop_reason or "")
    return Completion(
        text[:MAX_ANSWER_CHARACTERS],
        call_log.usage(),
        reasoning,
        transcript.replay_of(without_media(added, transcript.unseen)),
        claude_session_id=transcript.claude_session_id,
        cut_off=call_log.last_reply_was_cut_off() or len(text) > MAX_ANSWER_CHARACTERS,
        calls=call_log.answered_calls(reply_ids(added)),
        idle_compaction_off=turns_off_idle_compaction(settings),
    )


def run_refresh(
    executable: Path, settings: ModelSettings, prompt: Prompt, cancelled: threading.Event, call_log: CallLog
) -> ModelCall:
    transcript = rebuild(prompt.messages, brief_of(prompt).session_id)
    if not transcript.entries:
        raise BackendError(Failure.BAD_REQUEST, "There is no earlier turn of Claude Code to refresh.")
    nudged = replace(transcript, unseen=[PromptMessage("user", NUDGE_TEXT)])
    try:
        run_program(executable, settings, prompt, nudged, cancelled, call_log, RefreshExchange)
    except BackendError:
        if not call_log.refresh:  # a refresh that worked ends the program too
            raise
    if not call_log.refresh:
        raise BackendError(Failure.LAUNCH_FAILED, "Claude Code ended without calling the model.")
    return call_log.refresh


def _text_and_reasoning(added: Sequence[Entry], *, last_step_only: bool) -> tuple[str, str]:
    """A turn's answer, from the transcript entries that the turn added. The program's own result holds only
    the last part of an answer that took several calls."""
    steps: list[list[str]] = [[]]  # a tool call ends a step
    thoughts: list[str] = []
    for entry in added:
        # The program files its own error texts as the assistant's.
        if entry.get("type") != "assistant" or entry.get("isApiErrorMessage"):
            continue
        for block in blocks_of(entry):
            match block.get("type"):
                case "text":
                    steps[-1].append(as_text(block.get("text")))
                case "thinking":
                    thoughts.append(join_fragments([as_text(block.get("thinking"))]))
                case "tool_use":
                    steps.append([])
    parts = [split_reasoning(join_fragments(step), may_start_inside=not thoughts) for step in steps]
    said = [text.strip() for text, _ in (parts[-1:] if last_step_only else parts)]
    thoughts += [inline for _, inline in parts]
    return "\n\n".join(filter(None, said)), "\n\n".join(filter(None, thoughts)).strip()
