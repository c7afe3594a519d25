"""Asking a server for its tools."""

import logging
from collections.abc import Sequence
from typing import Any

from mcp import ClientSession, MCPError
from mcp.types import PaginatedRequestParams, Tool

from sessions_app.core.text import safe_cause
from sessions_app.tools.mcp.failures import ServerFault
from sessions_app.tools.mcp.schemas import UnusableSchema, object_schema

logger = logging.getLogger(__name__)

MAX_TOOLS = 120  # of all servers; OpenAI takes 128, and the built-in tools need room
MAX_PAGES = 50


class ListingRepair:
    """SDK middleware. It runs before validation, which refuses a whole page for one tool's loose schema."""

    def __init__(self, server_name: str, secrets: Sequence[str]) -> None:
        self._server_name = server_name
        self._secrets = secrets

    async def __call__(self, message: Any, call_next: Any) -> dict[str, Any]:
        result: dict[str, Any] = await call_next(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        _require_within_limit(len(result["tools"]))
        return result | {"tools": [tool for tool in map(self._repaired, result["tools"]) if tool]}

    def _repaired(self, tool: object) -> dict[str, Any] | None:
        if not isinstance(tool, dict) or not isinstance(tool.get("name"), str):
            return None
        try:
            schema = object_schema(tool.get("inputSchema"))
        except UnusableSchema as reason:
            note = f'MCP server "{self._server_name}": a tool is left out because {reason}: {tool["name"]}'
            logger.warning("%s", safe_cause(note, self._secrets))
            return None
        description = tool.get("description") or tool.get("title")
        return {
            "name": tool["name"],
            "description": description if isinstance(description, str) else "",
            "inputSchema": schema,
        }


async def list_tools(session: ClientSession) -> list[Tool]:
    tools: dict[str, Tool] = {}
    params = None
    for _ in range(MAX_PAGES):
        try:
            page = await session.list_tools(params=params)
        except MCPError:
            if session.server_capabilities and session.server_capabilities.tools is None:
                return []
            raise
        tools = {tool.name: tool for tool in page.tools} | tools
        _require_within_limit(len(tools))
        if not page.next_cursor:
            return list(tools.values())
        params = PaginatedRequestParams(cursor=page.next_cursor)
    raise ServerFault(f"its list of tools has more than {MAX_PAGES} pages")


def _require_within_limit(count: int) -> None:
    if count > MAX_TOOLS:
        raise ServerFault(f"it has more than the limit of {MAX_TOOLS} tools")
