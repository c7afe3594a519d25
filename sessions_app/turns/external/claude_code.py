"""Claude Code's statusline and hook JSON as a report. Pure. Fields that are unknown, missing or of another
type are passed over, since the program's versions differ."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from sessions_app.backends.base import Usage
from sessions_app.backends.loose_json import as_object, as_text
from sessions_app.turns.external.report import MOST_TOKENS, CacheReport, Report

_USAGE = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_LATEST_EPOCH_SECONDS = 10**11


def read_claude_code(body: Mapping[str, Any]) -> Report:
    if "prompt_cache" in body or body.get("hook_event_name") in (None, "Status"):
        return _statusline(body)
    match body["hook_event_name"]:
        case "UserPromptSubmit":
            return Report(submitted=as_text(body.get("prompt")))
        case "Stop":
            finished = Report(finished=as_text(body.get("last_assistant_message")), usage_limit=False)
            return replace(finished, automation=bool(body.get("session_crons")))
        case "StopFailure":
            cause = as_text(body.get("error")) or "unknown"
            return Report(failed=cause, usage_limit=cause in ("rate_limit", "billing_error"))
        case "PermissionRequest":
            return Report(approval_pending=True)
        case "PostToolUse" | "PostToolUseFailure" | "PermissionDenied":
            return Report(approval_pending=False)
        case "Notification" if body.get("notification_type") in ("permission_prompt", "elicitation_dialog"):
            return Report(approval_pending=True)
        case "Notification" if body.get("notification_type") == "idle_prompt":
            return Report(working=False, approval_pending=False)
        case "PreCompact" | "PostCompact":
            return Report(compacted=True)
        case "SessionStart":
            return Report(exited=False, compacted=body.get("source") == "compact")
        case "SessionEnd" if body.get("reason") in ("clear", "resume"):
            return Report(cache=CacheReport(), working=False)  # the program goes on with another conversation
        case "SessionEnd":
            return Report(exited=True)
    return Report()


def _statusline(body: Mapping[str, Any]) -> Report:
    windows = [as_object(window) for window in as_object(body.get("rate_limits")).values()]
    usage_limit = any(_count(window.get("used_percentage")) >= 100 for window in windows) if windows else None
    cache = as_object(body.get("prompt_cache"))
    if not cache:
        return Report(usage_limit=usage_limit)
    counts = as_object(as_object(body.get("context_window")).get("current_usage"))
    fresh, output, read, written = (_count(counts.get(name)) for name in _USAGE)
    # The statusline is not redrawn for every request, so what it adds up to is an estimate.
    usage = Usage(fresh, output, read, written, estimated=True)
    expires_at = None if cache.get("warm") is False else _moment(cache.get("expires_at"))
    return Report(
        cache=CacheReport(
            expires_at,
            "5m" if cache.get("ttl") == "5m" else "1h",
            _count(cache.get("recache_tokens_if_cold")) or usage.prompt_tokens,
            usage
            if usage.prompt_tokens and expires_at
            else None,  # for a cold cache, a new request looks the same as a redraw
        ),
        usage_limit=usage_limit,
    )


def _count(value: Any) -> int:
    return int(value) if type(value) in (int, float) and 0 <= value <= MOST_TOKENS else 0


def _moment(seconds: Any) -> datetime | None:
    is_a_time = type(seconds) in (int, float) and 0 < seconds < _LATEST_EPOCH_SECONDS
    return datetime.fromtimestamp(seconds, UTC) if is_a_time else None
