"""Checking an agent with a real turn, which counts against the budget like any other."""

from collections.abc import Iterator
from dataclasses import replace

from config.ops.doctor.findings import LOST_KEY_REMEDY, Finding, Verdict, remedy_for_failure
from config.ops.local_turn import LocalTurn
from config.ops.onboarding.trials import QUESTION, Trials
from sessions_app.backends.base import BackendError, Failure
from sessions_app.conversations.chains.controls import archive
from sessions_app.conversations.chains.launching import start_session
from sessions_app.core.database import release_connection
from sessions_app.core.encryption import UnreadableSecret
from sessions_app.models import Agent, Turn
from sessions_app.models.agent import AGENT_SECRETS
from sessions_app.tenants.agents import warn
from sessions_app.usage.budgets import BudgetExhausted, require_budget

MAX_WAIT_SECONDS = 120


def check_agent(agent: Agent) -> Iterator[Finding]:
    subject = f"agent {agent.tenant.slug}/{agent.slug}"
    yield _check_answer(agent, subject)
    if agent.warning:
        yield Finding(Verdict.WARNING, subject, agent.warning, "Then save the agent, which clears this.")


def _check_answer(agent: Agent, subject: str) -> Finding:
    if agent.backend == "echo":
        return Finding(Verdict.OK, subject, "It is echo, and has no model.")
    if agent.kind.runs_elsewhere:
        return Finding(Verdict.SKIPPED, subject, "It is external, and is never called from here.")
    try:
        for name in AGENT_SECRETS:
            getattr(agent, name)
        turn = _ask(agent)
        agent.refresh_from_db(fields=["warning"])
        tokens = turn.total_tokens
        if turn.status == Turn.Status.COMPLETED and agent.scheduling and agent.kind.summarises:
            tokens += _ask_with_chat_tools(agent, turn)
    except BackendError as error:
        detail = f"It failed when offered the tools of a chat. {error.detail}"
        return Finding(Verdict.FAILED, subject, detail, remedy_for_failure(error.failure))
    except UnreadableSecret as error:
        return Finding(Verdict.FAILED, subject, str(error), LOST_KEY_REMEDY)
    except BudgetExhausted as error:
        return Finding(Verdict.FAILED, subject, str(error), remedy_for_failure(Failure.BUDGET))
    name = agent.model or agent.backend
    if turn.status == Turn.Status.COMPLETED:
        return Finding(Verdict.OK, subject, f"{name} answered, for {tokens:,} tokens.")
    if turn.status == Turn.Status.FAILED:
        return Finding(Verdict.FAILED, subject, turn.error, remedy_for_failure(turn.error_code))
    remedy = (
        remedy_for_failure(Failure.UNAVAILABLE)
        if turn.started_at
        else "Raise the tenant's max_running_turns."
    )
    return Finding(Verdict.FAILED, subject, f"{name} did not answer in {MAX_WAIT_SECONDS} s.", remedy)


def _ask(agent: Agent) -> Turn:
    local = LocalTurn(start_session(agent, QUESTION, {"title": "Check by doctor"}))
    try:
        local.start()
        release_connection()
        local.join(MAX_WAIT_SECONDS)
    finally:
        archive(local.turn.session)  # stops the turn if it is still running, and prevents keep-warm
        local.wait_for_booking()
    return local.outcome()


def _ask_with_chat_tools(agent: Agent, turn: Turn) -> int:
    """Try the built-in tools, which a turn without a chat is not offered. Returns the tokens used."""
    require_budget(agent.tenant)
    trials = Trials(agent.tenant)
    model = replace(agent.model_settings(), timeout_seconds=min(agent.timeout_seconds, MAX_WAIT_SECONDS))
    try:
        warn(agent, trials.ask(model))
    finally:
        if trials.usage.total_tokens:
            trials.book_to(turn.session)
    return trials.usage.total_tokens
