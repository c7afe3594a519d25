"""Reading a turn's answer from the entries that it added to the transcript.

The program's own result holds only the last part of an answer that took several calls to write.
"""

from collections.abc import Sequence

from sessions_app.backends.claude_code.transcript import Entry, blocks_of
from sessions_app.backends.inline_reasoning import split_reasoning
from sessions_app.backends.loose_json import as_text, join_fragments


def text_and_reasoning(added: Sequence[Entry]) -> tuple[str, str]:
    texts: list[str] = []
    thoughts: list[str] = []
    for entry in added:
        # The program files its own error texts as the assistant's.
        if entry.get("type") != "assistant" or entry.get("isApiErrorMessage"):
            continue
        for block in blocks_of(entry):
            match block.get("type"):
                case "text":
                    texts.append(as_text(block.get("text")))
                case "thinking":
                    thoughts.append(join_fragments([as_text(block.get("thinking"))]))
                case "tool_use":
                    texts.clear()  # what is said on the way to a tool is not the answer
    text, inline = split_reasoning(join_fragments(texts), may_start_inside=not thoughts)
    return text.strip(), "\n\n".join(filter(None, (*thoughts, inline))).strip()
