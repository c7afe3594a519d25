"""Running Claude Code to answer a turn, or only to refresh the cache."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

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
from sessions_app.backends.claude_code.refresh import RefreshExchange
from sessions_app.backends.claude_code.run import brief_of, run_program
from sessions_app.backends.claude_code.stored_media import without_media
from sessions_app.backends.claude_code.transcript import Entry, blocks_of, rebuild, reply_ids
from sessions_app.backends.inline_reasoning import split_reasoning
from sessions_app.backends.loose_json import as_text, join_fragments
from sessions_app.backends.nudge_text import NUDGE_TEXT
from sessions_app.backends.partial_reply import MAX_ANSWER_CHARACTERS


def run_turn(
    executable: Path, settings: ModelSettings, prompt: Prompt, cancelled: threading.Event, call_log: CallLog
) -> Completion:
    transcript = rebuild(prompt.messages, brief_of(prompt).session_id)
    result, added = run_program(executable, settings, prompt, transcript, cancelled, call_log)
    text, reasoning = _text_and_reasoning(added, last_step_only=brief_of(prompt).is_job)
    if not text:
        raise BackendError(Failure.EMPTY_ANSWER, f"The model gave no answer ({result.stop_reason}).")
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
