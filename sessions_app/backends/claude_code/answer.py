"""Reading a turn's answer from the entries that it added to the transcript.

The program's own result holds only the last part of an answer that took several calls to write.
"""

from collections.abc import Sequence

from sessions_app.backends.claude_code.transcript import Entry, blocks_of
from sessions_app.backends.inline_reasoning import split_reasoning
from sessions_app.backends.loose_json import as_text, join_fragments


def text_and_reasoning(added: Sequence[Entry], *, last_step_only: bool) -> tuple[str, str]:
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
