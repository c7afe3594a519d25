"""A tool's result as text for a model."""

import json
from collections.abc import Sequence
from typing import Any

from mcp import types

from sessions_app.backends.base import ToolResult
from sessions_app.text import redact, storable

MAX_RESULT_CHARS = 50_000


def as_tool_result(result: types.CallToolResult, secrets: Sequence[str]) -> ToolResult:
    parts = [_as_text(block) for block in result.content]
    texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
    if result.structured_content is not None and not _repeats(result.structured_content, texts):
        parts.append(json.dumps(result.structured_content, ensure_ascii=False))
    # Redacted before it is cut, or half a secret could remain.
    text = storable(redact("\n".join(filter(None, parts)), secrets))
    if len(text) > MAX_RESULT_CHARS:
        text = f"{text[:MAX_RESULT_CHARS]}\n[cut: {len(text) - MAX_RESULT_CHARS} more characters]"
    return ToolResult(text if text.strip() else "[no output]", result.is_error)


def _as_text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return resource.text
        case types.EmbeddedResource():
            return f"[file not shown: {block.resource.uri}]"
        case types.ResourceLink():
            return f"[link: {block.name} {block.uri}]"
        case _:
            return f"[{block.type} not shown: {block.mime_type}]"


def _repeats(structured: Any, texts: list[str]) -> bool:
    """Servers usually send one value both ways, and wrap it in a single field if it is not an object."""
    forms = [structured]
    if isinstance(structured, dict) and len(structured) == 1:
        forms.extend(structured.values())
    parsed = [_parsed(text) for text in texts]
    return bool(texts) and any(form in (texts, parsed) or form in texts or form in parsed for form in forms)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
