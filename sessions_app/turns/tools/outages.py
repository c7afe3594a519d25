"""Telling the model and staff that a turn lacks some MCP server's tools."""

import logging
import re
from collections.abc import Collection, Mapping, Sequence

from sessions_app.core.text import with_lines, without_brackets
from sessions_app.events.health import observe
from sessions_app.models import Agent, Message
from sessions_app.models.agent import MCP
from sessions_app.rules.health import Cause, cause_of_refusal
from sessions_app.turns.run import TurnRun

logger = logging.getLogger(__name__)

WARNING_START = 'MCP server "'
_NOTE = "note to you: the tools of {} are out of order, so say so if this needs them"
_EARLIER_NOTE = re.compile("(; )?" + re.escape(_NOTE).replace(r"\{\}", ".*") + r"\Z")


def tell_model(run: TurnRun, servers: Collection[str]) -> bool:
    """On the turn's question, before its first step, so that the system prompt and all earlier messages stay
    as they were and later requests repeat it. Returns whether the question has changed."""
    last = run.turn.messages.order_by("number").last()
    if last is None or last.role != Message.Role.USER:
        return False
    note = _NOTE.format(", ".join(map(without_brackets, servers))) if servers else ""
    label = "; ".join(filter(None, (_EARLIER_NOTE.sub("", last.label), note)))  # /retry copies the label
    if label == last.label:
        return False
    with run.commit():
        last.update(label=label)
    return True


def tell_staff(run: TurnRun, warnings: Sequence[str], quotes: Sequence[str] = ()) -> None:
    """The turn keeps them, and apart from them what servers said. The agent's page shows only the warnings of
    its latest turn."""
    if warnings:
        logger.warning("Turn %s: %s", run.turn.pk, " ".join(warnings))
        with run.commit():
            turn = run.turn
            turn.update(warning=with_lines(turn.warning, warnings), quotes=with_lines(turn.quotes, quotes))
    if not run.session.encrypted_mcp_config:
        _show_on_agent(run.agent, warnings)


def record_starts(run: TurnRun, outages: Mapping[str, str]) -> None:
    """`outages` has why servers did not start. A start says nothing of a server whose calls fail."""
    for name in _agents_servers(run):
        if run.agent.seen(MCP + name).cause == Cause.NOT_ANSWERING:
            continue
        detail = outages.get(name, "")
        observe(run.agent, MCP + name, detail and (cause_of_refusal(detail) or Cause.NOT_STARTED), detail)


def record_calls(run: TurnRun, answered: Collection[str], failed: Mapping[str, str]) -> None:
    for name in _agents_servers(run):
        if name in failed:
            observe(run.agent, MCP + name, Cause.NOT_ANSWERING, failed[name])
        elif name in answered:
            observe(run.agent, MCP + name)


def _agents_servers(run: TurnRun) -> Collection[str]:
    return () if run.session.encrypted_mcp_config else run.agent.mcp_servers


def _show_on_agent(agent: Agent, warnings: Sequence[str]) -> None:
    others = [line for line in agent.warning.splitlines() if not line.startswith(WARNING_START)]
    if (warning := "\n".join([*others, *warnings])) != agent.warning:
        agent.update(warning=warning)
