"""A named model's check: one call that offers the tools of a chat, within the budget, and booked."""

import re
from dataclasses import replace

from django.db import transaction
from django.db.models import Exists, OuterRef

from sessions_app.backends.base import BackendError, ToolSpec
from sessions_app.backends.registry import NAMED
from sessions_app.conversations.chains.controls import archive
from sessions_app.conversations.chains.launching import new_session
from sessions_app.core.database import release_connection
from sessions_app.core.encryption import UnreadableSecret
from sessions_app.core.errors import WrongState
from sessions_app.events.health import observe
from sessions_app.models import Agent, NamedModel, OperatorModel, Session
from sessions_app.models.model_fields import MODEL
from sessions_app.outbound.failing_hosts import forget_failures
from sessions_app.rules.health import Cause, Check, cause_of_model_failure
from sessions_app.scoping import tenant_scope
from sessions_app.tenants.fallbacks import mark_up
from sessions_app.tenants.lending import loans_of
from sessions_app.tenants.named_models import agents_naming
from sessions_app.turns.checks import agents as checking
from sessions_app.turns.checks.transcribers import check_transcriber
from sessions_app.usage.budgets import exhaustion, require_budget


def check_model(model: NamedModel, *, for_operator: bool = False) -> Check:
    """Call it outside any transaction. Raises as `check_agent` does. Only the operator is told what a lent
    model's server said."""
    with tenant_scope(model.tenant_id):
        users = agents_naming(model)
        if (agent := users[0] if users else _agent_to_book(model)) is None:
            raise WrongState("not_checkable", "Every call is booked to an agent's session, so add an agent.")
        if all(_only_transcribes(model, one) for one in users) if users else _seems_a_transcriber(model):
            model.tenant.require_active()
            agent.transcriber = model.slug  # for this call only
            check = check_transcriber(agent, checking.WAIT_SECONDS, for_operator=for_operator)
            model.refresh_from_db(fields=["observed", "announced"])
            return check
        agent = agent.using(model.slug)
        stand_in = Agent(tenant=model.tenant, slug="", backend=NAMED, model=model.slug)
        require_budget(model.tenant, agent)
        trial = checking.ToolTrial()
        try:
            return _try(model, agent, trial, checking.chat_tools(stand_in), for_operator=for_operator)
        finally:
            if trial.usage.total_tokens:
                _book(trial, agent)


def check_operator_model(model: OperatorModel) -> tuple[Check, NamedModel]:
    """Through the loan of the first tenant that may make a call, which is also returned."""
    for loan in loans_of(model):
        if _agent_to_book(loan) and not (loan.tenant.suspended_at or exhaustion(loan.tenant, None)):
            return check_model(loan, for_operator=True), loan
    raise WrongState(
        "not_checkable",
        "Every call is booked to a tenant, so lend it to one that is served and has an agent.",
    )


def _agent_to_book(model: NamedModel) -> Agent | None:
    """For a model that none names. One that has sessions comes first, since a session prevents deleting
    it."""
    agents = Agent.objects.filter(tenant=model.tenant_id).order_by("created_at", "pk")
    return agents.filter(Exists(Session.objects.filter(agent=OuterRef("pk")))).first() or agents.first()


def _only_transcribes(model: NamedModel, agent: Agent) -> bool:
    return [name for name, slugs in agent.named_models.items() if model.slug in slugs] == ["transcriber"]


def _seems_a_transcriber(model: NamedModel) -> bool:
    return model.prices_minute is not None or bool(re.search("whisper|transcri", model.model, re.IGNORECASE))


def _try(
    model: NamedModel, agent: Agent, trial: checking.ToolTrial, tools: list[ToolSpec], *, for_operator: bool
) -> Check:
    try:
        settings = model.model_settings()
    except UnreadableSecret as error:
        observe(model, MODEL, Cause.UNREADABLE_SECRET, str(error), afresh=True)
        return Check(False, str(error))
    seconds = min(settings.timeout_seconds, checking.WAIT_SECONDS / 2)  # it is tried twice
    settings = replace(
        settings, timeout_seconds=seconds, is_discreet=settings.is_discreet and not for_operator
    )
    forget_failures()
    release_connection()
    try:
        concessions = trial.offer(tools, settings)
    except BackendError as error:
        cause = cause_of_model_failure(error.failure, error.detail) or Cause.BAD_REQUEST
        observe(model, MODEL, cause, "" if for_operator else error.in_full, afresh=True)
        return Check(False, error.in_full)
    observe(model, MODEL, afresh=True)
    mark_up(agent)
    answered = f"{model.model} answered, for {trial.usage.total_tokens:,} tokens."
    return Check(True, " ".join([answered, *concessions]))


@transaction.atomic
def _book(trial: checking.ToolTrial, agent: Agent) -> None:
    (session := new_session(agent, "Connection check")).only_model = agent.model_slug
    session.save()
    trial.book_to(session)
    archive(session)
