"""Reading the events of a chat message."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sessions_app.backends.base import BackendError, Completion, Failure, Prompt, ToolCall, Usage
from sessions_app.backends.dify.client import error_in_stream
from sessions_app.backends.loose_json import as_object, as_objects, as_text, join_fragments
from sessions_app.backends.replies.inline_reasoning import split_reasoning
from sessions_app.backends.replies.partial_reply import PartialReply
from sessions_app.backends.tokens import reported_count

_LONGEST_ID = 200


class DifyReply(PartialReply):
    def __init__(self, opened: Callable[[str], None]) -> None:
        super().__init__()
        self.files: list[dict[str, Any]] = []
        self._opened, self._conversation_id, self._task_id = opened, "", ""
        self._text: list[str] = []
        self._usage = Usage()
        self._is_agents = self._is_replaced = self._has_ended = False

    @property
    def running_task(self) -> str:
        """Its id, unless Dify has not named it or has ended it."""
        return "" if self._has_ended else self._task_id

    def add(self, event: Mapping[str, Any]) -> None:
        self._task_id = self._task_id or _id(event.get("task_id"))
        if not self._conversation_id and (named := _id(event.get("conversation_id"))):
            self._conversation_id = named
            self._opened(named)
        text, data = as_text(event.get("answer")), as_object(event.get("data"))
        match event.get("event"):
            case "agent_message":
                self._is_agents = True
                self._write(text)
            case "message":  # after an agent's pieces, it repeats the whole answer
                self._write(text, anew=self._is_agents and bool(text) and not self._is_replaced)
            case "message_file" if (
                "url" not in event
            ):  # some versions label text so, if the message has files
                self._write(text)
            case "message_file" if event.get("belongs_to") != "user":
                self._keep([dict(event)])
            case "message_replace":  # the app's moderation has withdrawn the answer
                self._is_replaced, self.files = True, []
                self._write(text, anew=True)
            case "message_end":
                self._end(event)
            case "workflow_finished" if data.get("status") == "failed":
                self._has_ended = True
                self._usage = Usage(reported_count(data.get("total_tokens")), estimated=True)
                raise error_in_stream({"status": 400, "code": "failed", "message": data.get("error")})
            case "human_input_required" | "workflow_paused":
                self._has_ended = True
                raise BackendError(
                    Failure.BAD_REQUEST,
                    "The chatflow paused at a Human Input node, which a chat cannot fill in.",
                )
            case "error":
                self._has_ended = True
                raise error_in_stream(event)

    def _write(self, text: str, *, anew: bool = False) -> None:
        if anew:
            self._text = [text]
        else:
            self._text.append(text)
        self.characters += len(text) or anew  # a preview looks again when this changes

    def _keep(self, files: list[dict[str, Any]]) -> None:
        if files and not self._is_replaced:
            self.files += files
            self.count_kept(files)

    def _end(self, event: Mapping[str, Any]) -> None:
        usage = as_object(as_object(event.get("metadata")).get("usage"))
        self._usage = Usage(
            reported_count(usage.get("prompt_tokens")), reported_count(usage.get("completion_tokens"))
        )
        self._keep(as_objects(event.get("files")))
        self.stop_reason, self.closed, self._has_ended = "done", True, True

    def content(self) -> tuple[str, bool]:
        return join_fragments(self._text[:]), False

    def text_and_reasoning(self) -> tuple[str, str]:
        return split_reasoning(join_fragments(self._text), may_start_inside=False)

    def reported_usage(self) -> Usage:
        return self._usage

    def replay_fields(self, calls: Sequence[ToolCall]) -> dict[str, Any]:
        return {}

    def completion(self, prompt: Prompt) -> Completion:
        if self.closed and not self.text_and_reasoning()[0].strip():  # its files may be the answer
            return Completion("", self.usage(prompt))
        return super().completion(prompt)


def _id(value: Any) -> str:
    return value if isinstance(value, str) and len(value) <= _LONGEST_ID and value.isprintable() else ""
