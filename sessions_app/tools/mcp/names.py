"""The names under which a model sees the tools of MCP servers."""

import hashlib
import re
from collections.abc import Collection, Iterable

MAX_NAME_CHARS = 64
_NOT_ALLOWED = re.compile("[^A-Za-z0-9_-]")
_DIGEST_CHARS = 8

ServerAndTool = tuple[str, str]


def model_names(tools: Iterable[ServerAndTool], reserved: Collection[str]) -> dict[str, ServerAndTool]:
    """Sorted by name, and independent of the order of `tools`."""
    named: dict[str, ServerAndTool] = {}
    # A name that needs no change has first claim to itself.
    for tool in sorted(tools, key=lambda tool: (bool(_NOT_ALLOWED.search("".join(tool))), tool)):
        name = plain = _NOT_ALLOWED.sub("_", "__".join(tool))
        attempt = 0
        while len(name) > MAX_NAME_CHARS or name in named or name in reserved:
            digest = hashlib.sha256("\0".join([*tool, str(attempt)]).encode()).hexdigest()[:_DIGEST_CHARS]
            name = f"{plain[: MAX_NAME_CHARS - _DIGEST_CHARS - 1]}_{digest}"
            attempt += 1
        named[name] = tool
    return dict(sorted(named.items()))
