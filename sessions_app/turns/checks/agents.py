"""An agent's check: a real turn outside any chat, within the budget, and booked."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from django.db import transaction

from sessions_app.backends.base import (
    BackendError,
    Failure,
    ModelSettings,
    Prompt,
    PromptMessage,
    ToolSpec,
    Usage,
)
from sessions_app.backends.retries import complete
from sessions_app.conversations.chains.controls import archive
from sessions_app.conversations.chains.launching import start_session
from sessions_app.conversations.chats import lock_session
from sessions_app.conversations.model_choice import agent_for
from sessions_app.core.database import release_connection
from sessions_app.core.encryption import UnreadableSecret
from sessions_app.core.errors import WrongState
from sessions_app.events.health import forget, observe
from sessions_app.models import Agent, Chat, Session, Turn
from sessions_app.models.agent import AGENT_SECRETS, MCP
from sessions_app.models.model_fields import MODEL, MODEL_SECRETS
from sessions_app.models.named_model import OWN_MODEL
from sessions_app.outbound.failing_hosts import forget_failures
from sessions_app.rules.health import Cause, Check, cause_of_model_failure
from sessions_app.scoping import tenant_scope
from sessions_app.tenants.agents import warn
from sessions_app.tools.mcp.health import ServerHealth
from sessions_app.tools.registry import BUILTIN_TOOLS
from sessions_app.turns.checks.transcribers import check_transcriber
from sessions_app.turns.local import LocalTurn
from sessions_app.usage.books import booking_turn, open_books
from sessions_app.usage.budgets import exhaustion, require_budget

QUESTION = "This is a connection check. Reply with the one word OK."
WAIT_SECONDS: float = 50  # less than the minute after which proxies commonly give up on a request


@dataclass
class ToolTrial:
    """Calls that offer a model the built-in tools, as a chat does, but run none."""

    usage: Usage = field(default_factory=Usage, kw_only=True)

    def offer(self, tools: Sequence[ToolSpec], model: ModelSettings) -> Sequence[str]:
        """Returns warnings of what the model lacks."""
        prompt = Prompt("", [PromptMessage("user", QUESTION)], tools)
        try:
            completion = complete(model, prompt, threading.Event(), max_retries=1)
        except BackendError as error:
            self.usage += error.usage
            raise
        self.usage += completion.usage
        return completion.concessions

    @transaction.atomic
    def book_to(self, session: Session) -> None:
        session = lock_session(session.pk, None)
        session.agent = agent_for(session)
        with open_books(session) as books:
            books.book(booking_turn(session, Turn.Kind.HUMAN), self.usage, "5m")


def chat_tools(agent: Agent) -> list[ToolSpec]:
    """The built-in tools that it is offered in a chat. `agent` need not be saved."""
    in_a_chat = Session(tenant=agent.tenant, agent=agent, chat=Chat())
    return [tool.spec for _, tool in sorted(BUILTIN_TOOLS.items()) if tool.is_offered(in_a_chat)]


def check_agent(agent: Agent, seconds: float | None = None) -> Check:
    """Tries the agent and its MCP servers, and brings `agent` up to date. Call it outside any transaction.
    Raises `BudgetExhausted`, `Suspended` or `WrongState` if it cannot be tried."""
    if agent.kind.runs_elsewhere:
        raise WrongState("not_checkable", "It is external, and is never called from here.")
    with tenant_scope(agent.tenant_id):
        require_budget(agent.tenant, agent)
        seconds, started = seconds or WAIT_SECONDS, time.monotonic()
        checks = [_try(agent, seconds)]
        for slug in agent.fallbacks:
            checks.append(_try_fallback(agent.using(slug), seconds - (time.monotonic() - started), seconds))
        if agent.transcriber:
            heard = check_transcriber(agent, max(seconds - (time.monotonic() - started), seconds / 5))
            checks.append(Check(heard.ok, f"Transcriber {agent.transcriber}: {heard.detail}"))
        agent.refresh_from_db(fields=["observed", "announced", "warning"])
    checks += [Check(False, one.detail) for one in agent.mcp_health.values() if one.is_failing]
    return Check(all(check.ok for check in checks), " ".join(check.detail for check in checks))


def _try_fallback(agent: Agent, seconds_left: float, seconds: float) -> Check:
    if seconds_left < seconds / 4:  # a model that works could then seem not to
        check = Check(False, "No time was left to try it. Use the model's own check.")
    elif spent := exhaustion(agent.tenant, agent):
        check = Check(False, spent.detail)
    else:
        check = _try(agent, seconds_left)
    return Check(check.ok, f"Fallback {agent.model_slug}: {check.detail}")


def _try(agent: Agent, seconds: float) -> Check:
    if (model := agent.in_force).is_missing:
        return Check(False, model.health.detail)
    try:
        for secret in AGENT_SECRETS:
            getattr(model if secret in MODEL_SECRETS else agent, secret)
    except UnreadableSecret as error:
        return _failed(agent, Cause.UNREADABLE_SECRET, str(error))
    _end_rests(agent)
    turn, name = _ask(agent, seconds), model.model or agent.backend
    _quote_mcp_servers(agent, turn)
    if turn.status == Turn.Status.FAILED:
        if turn.error_code in (Failure.BUDGET, Failure.UNPRICED):
            return Check(False, turn.error)
        return _failed(agent, cause_of_model_failure(turn.error_code, turn.cause), turn.error)
    if turn.started_at is None:
        raise WrongState("tenant_busy", "The tenant is running as many turns as it may. Try again later.")
    if turn.status != Turn.Status.COMPLETED:
        cause = Cause.RATE_LIMITED if turn.rate_limit_waits else Cause.UNAVAILABLE
        return _failed(agent, cause, f"{name} did not answer in {seconds:g} s.")
    try:
        tokens = turn.total_tokens + _ask_with_chat_tools(agent, turn, seconds)
    except BackendError as error:
        detail = f"It failed when offered the tools of a chat. {error.in_full}"
        return _failed(agent, cause_of_model_failure(error.failure, error.detail), detail)
    observe(model, MODEL, afresh=True)
    if agent.backend == "echo":
        return Check(True, "It is echo, and has no model.")
    return Check(True, f"{name} answered, for {tokens:,} tokens.")


def _failed(agent: Agent, cause: Cause | None, detail: str) -> Check:
    if cause or agent.in_force is agent:  # an agent's own settings say nothing of a model that others share
        observe(agent.in_force, MODEL, cause or Cause.CHECK_UNANSWERED, detail, afresh=True)
    return Check(False, detail)


def _end_rests(agent: Agent) -> None:
    """Someone asked, so what has been failing must really be called."""
    forget_failures()
    for name, server in agent.mcp_servers.items():
        ServerHealth(agent.tenant_id, server).worked(in_a_call=True)
        if agent.seen(MCP + name).cause == Cause.NOT_ANSWERING:
            forget(agent, MCP + name)


def _ask(agent: Agent, seconds: float) -> Turn:
    local = LocalTurn(
        start_session(
            agent, QUESTION, {"title": "Connection check", "only_model": agent.model_slug or OWN_MODEL}
        )
    )
    try:
        local.start()
        release_connection()
        local.join(seconds)
    finally:
        archive(local.turn.session)  # stops the turn if it is still running, and prevents keep-warm
        local.wait_for_booking()
    return local.outcome()


def _quote_mcp_servers(agent: Agent, turn: Turn) -> None:
    """The turn has recorded their health, without what they said."""
    agent.refresh_from_db(fields=["observed", "warning"])
    for name, health in agent.mcp_health.items():
        said = [line for line in turn.quotes.splitlines() if line.startswith(f'"{name}" said: ')]
        ours = [line for line in turn.warning.splitlines() if line.startswith(f'MCP server "{name}" ')]
        if health.is_failing and ours:
            observe(agent, MCP + name, health.cause, " ".join(ours + said), afresh=True)


def _ask_with_chat_tools(agent: Agent, turn: Turn, seconds: float) -> int:
    """A turn without a chat is not offered the built-in tools. Returns the tokens used."""
    if not (agent.kind.summarises and (tools := chat_tools(agent))):
        return 0
    require_budget(agent.tenant, agent)
    trial = ToolTrial()
    model = replace(agent.model_settings(), timeout_seconds=min(agent.in_force.timeout_seconds, seconds))
    release_connection()
    try:
        warn(agent, trial.offer(tools, model))
    finally:
        if trial.usage.total_tokens:
            trial.book_to(turn.session)
    return trial.usage.total_tokens
