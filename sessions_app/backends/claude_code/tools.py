"""The turn's tools, offered to the program by an MCP server inside this process.

Not the SDK's ready-made server: that one checks arguments against the schema, and would fetch whatever
address a tenant's schema names in a `$ref`.
"""

import asyncio
import hashlib
import json
import logging
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from mcp.server import Server
from mcp.types import CallToolRequestParams, CallToolResult, ListToolsResult, TextContent, Tool

from sessions_app.backends.base import BackendError, Failure, ToolCall, ToolResult, ToolSpec
from sessions_app.backends.claude_code.call_log import CallLog
from sessions_app.backends.tool_specs import object_schema, with_accepted_names

logger = logging.getLogger(__name__)

SERVER_NAME = "app"
# The program puts its prefix on each name, and the whole must still fit the API's 64 characters.
_LONGEST_NAME = 64 - len(f"mcp__{SERVER_NAME}__")
# Without this the program moves a long result to a file, which the model has no tool to read.
_KEEP_RESULTS_INLINE = {"anthropic/maxResultSizeChars": 500_000}


@contextmanager
def tool_server(
    specs: Sequence[ToolSpec], run_tool: Callable[[ToolCall], ToolResult], call_log: CallLog
) -> Iterator[Server]:
    by_offered_name = {_offered_name(spec.name): spec for spec in specs}
    # Not the loop's own threads, which it waits for: a stopped turn must not wait for a slow tool.
    thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="claude-code-tool")

    def run_or_end_turn(call: ToolCall) -> ToolResult:
        try:
            if not call_log.fatal:
                return run_tool(call)
        except BackendError as error:
            call_log.end_turn(error)
        except Exception as exception:
            logger.exception("The tool %s could not be run", call.name)
            detail = f"The tool {call.name} could not be run ({type(exception).__name__})."
            call_log.end_turn(BackendError(Failure.UNAVAILABLE, detail))
        return ToolResult("The turn has ended.", is_error=True)

    async def list_tools(context: Any, params: Any) -> ListToolsResult:
        return ListToolsResult(tools=[_offer(name, spec) for name, spec in by_offered_name.items()])

    async def call_tool(context: Any, params: CallToolRequestParams) -> CallToolResult:
        call_id = (params.meta or {}).get("claudecode/toolUseId") or f"call_{uuid.uuid4().hex}"
        arguments = json.dumps(params.arguments or {}, ensure_ascii=False)
        call = ToolCall(str(call_id), by_offered_name[params.name].name, arguments)
        result = await asyncio.wrap_future(thread.submit(run_or_end_turn, call))
        return CallToolResult(content=[TextContent(type="text", text=result.text)], is_error=result.is_error)

    try:
        yield Server(SERVER_NAME, on_list_tools=list_tools, on_call_tool=call_tool)
    finally:
        thread.shutdown(wait=False, cancel_futures=True)


def _offer(name: str, spec: ToolSpec) -> Tool:
    return Tool(
        name=name,
        description=spec.description,
        input_schema=with_accepted_names({"input_schema": object_schema(spec)})["input_schema"],
        _meta=_KEEP_RESULTS_INLINE,
    )


def _offered_name(name: str) -> str:
    if len(name) <= _LONGEST_NAME:
        return name
    suffix = "_" + hashlib.sha256(name.encode()).hexdigest()[:8]
    return name[: _LONGEST_NAME - len(suffix)] + suffix
