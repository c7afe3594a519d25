"""The tools of one turn. A call is committed before it runs and its result after, and none is run twice."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

from django.db import OperationalError, transaction
from django.utils import timezone

from sessions_app.attachments.showing import show
from sessions_app.attachments.staging import attach, staging
from sessions_app.backends.base import Completion, ToolCall, ToolResult, ToolSpec, Usage
from sessions_app.backends.replies.tool_calls import NO_OUTPUT
from sessions_app.conversations import history
from sessions_app.conversations.context.context import NOT_RUN
from sessions_app.conversations.corrections import ready_corrections
from sessions_app.conversations.senders import sole_sender
from sessions_app.core.database import release_connection
from sessions_app.core.jsonio import BadJson, load_object
from sessions_app.core.text import storable
from sessions_app.models import Agent, Attachment, Message
from sessions_app.rules.tools import Verdict
from sessions_app.scoping import tenant_scope
from sessions_app.texts.speaking import default_wording, said_again
from sessions_app.tools.registry import BUILTIN_TOOLS, Recalled, ToolError
from sessions_app.turns.files_out import send_tool_files, stage_tool_files
from sessions_app.turns.finish import add_model_step, tell, was_told
from sessions_app.turns.run import LeaseLost, TurnRun
from sessions_app.turns.tools.approving import close_approval, seek_approval
from sessions_app.turns.tools.outages import record_calls, record_starts, tell_model, tell_staff

logger = logging.getLogger(__name__)

_LONGEST_RESULT = 50_000  # characters

McpCall = Callable[[str, dict[str, Any], dict[str, Any]], ToolResult]


class Toolbox:
    def __init__(self, run: TurnRun, specs: list[ToolSpec], call_mcp: McpCall | None = None) -> None:
        self._run, self._call_mcp, lists = run, call_mcp, run.agent.tool_lists
        self._verdicts = {
            spec.name: lists.verdict([spec.name, *spec.other_names], is_destructive=spec.is_destructive)
            for spec in specs
        }
        self.specs = [spec for spec in specs if self._verdicts[spec.name] != Verdict.HIDE]
        self.changed_question = False  # by a note about tools that are missing
        self._one_at_a_time = threading.Lock()

    def carry_out_all(self, calls: Sequence[ToolCall], last_note: str = "") -> None:
        """The rest of a stored step's calls. `last_note` goes ahead of the last one's result."""
        for index, call in enumerate(calls, start=1):
            self._carry_out(call, last_note if index == len(calls) else "", last_note)

    def _carry_out(self, call: ToolCall, note: str = "", last_note: str = "") -> ToolResult:
        run = self._run
        if (spec := next((spec for spec in self.specs if spec.name == call.name), None)) is None:
            return self._refuse(call, note, f"There is no tool named {call.name}.")
        try:
            arguments = load_object(call.arguments.strip() or "{}")
        except BadJson as error:
            return self._refuse(call, note, f"The arguments cannot be read. {error}")
        is_builtin, verdict = call.name in BUILTIN_TOOLS, self._verdicts[call.name]
        if (run.session.tenant.suspended_at and not is_builtin) or self._is_interrupted():
            return self._refuse(call, note, NOT_RUN)
        if verdict != Verdict.RUN or run.turn.has_open_approval:  # a denial outlasts a change of the lists
            needs_staff = verdict == Verdict.ASK_STAFF
            if refusal := seek_approval(run, spec, arguments, needs_staff=needs_staff, note=last_note):
                return self._refuse(call, note, refusal)
        with run.using_tool(spec):
            if is_builtin and BUILTIN_TOOLS[call.name].only_reads:
                found = self._run_builtin(call.name, arguments)
                return self._record(call, note, lambda: found)
            if is_builtin:
                return self._record(call, note, lambda: self._run_builtin(call.name, arguments))
            assert self._call_mcp
            meta = _meta_of(run)
            release_connection()
            result = self._call_mcp(call.name, arguments, meta)
        with staging(run.turn.tenant_id) as stage:
            text = "\n".join([*stage_tool_files(run, stage, result.files), result.text])
            return self._record(call, note, lambda: replace(result, text=text), stage.rows)

    def _is_interrupted(self) -> bool:
        run = self._run
        if run.agent.while_busy != Agent.WhileBusy.INTERRUPT or run.agent.kind.self_contained:
            return False
        return not run.turn.has_open_approval and bool(
            ready_corrections(run.session, run.turn, timezone.now())
        )

    def _refuse(self, call: ToolCall, note: str, why: str) -> ToolResult:
        return self._record(call, note, lambda: ToolResult(why, True))

    def serve(self, call: ToolCall) -> ToolResult:
        """For a back end that runs its own loop, and calls from threads of its own."""
        with self._one_at_a_time, tenant_scope(self._run.turn.tenant_id):
            try:
                with self._run.commit():
                    add_model_step(
                        self._run.session, self._run.turn, Completion("", Usage(), tool_calls=[call])
                    )
                return self._carry_out(call)
            except LeaseLost:
                return ToolResult("The turn was stopped.", True)
            finally:
                release_connection()

    def _record(
        self, call: ToolCall, note: str, produce: Callable[[], ToolResult], files: Sequence[Attachment] = ()
    ) -> ToolResult:
        with self._run.commit():
            result = produce()
            text = self._shortened(storable(result.text)).strip() or ("" if files else NO_OUTPUT)
            stored, places = (result.heading, result.places) if isinstance(result, Recalled) else (text, None)
            message = Message(
                turn=self._run.turn,
                role=Message.Role.TOOL,
                content=f"{note}\n{stored}" if note else stored,
                recalled=places,
                tool_call_id=storable(call.id),
                is_error=result.is_error,
            )
            attach(message, files)
            history.append(self._run.session, [message])
            send_tool_files(self._run, files)
            close_approval(self._run)
        labels = [show(file, self._run.agent).text for file in files]
        return ToolResult("\n\n".join(filter(None, [*labels, text])), result.is_error)

    def _run_builtin(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        tool = BUILTIN_TOOLS[name]
        try:
            with nullcontext() if tool.only_reads else transaction.atomic(), default_wording():
                result = tool.run(self._run.session, self._run.turn, arguments)
            return ToolResult(result) if isinstance(result, str) else result
        except ToolError as error:
            run = self._run
            if error.tell_user and not was_told(run.turn, notice := said_again(error.args[0])):
                tell(run.session, run.turn, run.in_reply_to, notice)
            return ToolResult(str(error), True)
        except OperationalError:
            raise
        except Exception:
            logger.exception("The tool %s broke.", name)
            return ToolResult("The tool failed and did nothing.", True)

    def _shortened(self, text: str) -> str:
        # One result must not fill the window, even in a script that takes a token for each character.
        limit = min(_LONGEST_RESULT, (self._run.agent.context_window_in_force or _LONGEST_RESULT * 2) // 2)
        return text if len(text) <= limit else f"{text[:limit]}\n[cut: {len(text) - limit} more characters]"


def _meta_of(run: TurnRun) -> dict[str, Any]:
    """Whom a call is for. The model has no say in this, so a server can rely on it."""
    session, chat = run.session, run.session.chat
    meta: dict[str, Any] = {"tenant": session.tenant.slug, "session_id": session.pk, "turn_id": run.turn.pk}
    if chat:
        meta["chat"] = {
            "id": chat.pk,
            "channel": chat.channel,
            "platform": chat.platform_name,
            "chat_type": chat.chat_type,
            "chat_id": chat.external_id,
        }
        if asked := sole_sender(run.turn):
            meta["sender"] = {
                "id": asked.sender and asked.sender.person_id,
                "user_id": asked.sender_external_id,
                "anonymous": asked.is_anonymous,
            }
    return {f"throughline/{name}": value for name, value in meta.items()}


@contextmanager
def open_toolbox(run: TurnRun) -> Iterator[Toolbox]:
    """It goes without an MCP server that fails. But one that an API caller has set for this session, and that
    the operator does not allow, raises `BackendError`."""
    if not run.agent.kind.takes_tools:
        yield Toolbox(run, [])
        return
    builtin = [tool.spec for _, tool in sorted(BUILTIN_TOOLS.items()) if tool.is_offered(run.session)]
    config = run.session.mcp_config_in_force
    if not config.get("mcpServers"):
        yield Toolbox(run, builtin)
        return
    from sessions_app.tools.mcp.connection import connect_servers  # the SDK is slow to import

    release_connection()
    tenant_id = run.turn.tenant_id
    with connect_servers(
        config, run.revoked, tenant_id=tenant_id, reserved_names=BUILTIN_TOOLS.keys()
    ) as servers:
        if run.revoked.is_set():
            raise LeaseLost
        for outage in servers.outages.values():
            if outage.is_refusal and run.session.encrypted_mcp_config:
                raise outage
        warnings = [f"{one.detail.rstrip('.')}. Its tools were left out." for one in servers.outages.values()]
        warnings += servers.left_out
        quotes = [f'"{name}" said: {one.body}' for name, one in servers.outages.items() if one.body]
        tell_staff(run, warnings, quotes)
        record_starts(run, {name: one.detail for name, one in servers.outages.items()})
        toolbox = Toolbox(run, builtin + servers.specs, servers.call)
        toolbox.changed_question = tell_model(run, servers.outages)
        yield toolbox
        failed = {
            name: f'MCP server "{name}" failed in a call: {why}.'
            for name, why in servers.failed_calls.items()
        }
        record_calls(run, servers.answered, failed)
        if failed:
            tell_staff(run, [*warnings, *failed.values()])
