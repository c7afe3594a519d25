"""The calls with which `init` tries a model outside a chat. Their usage is recorded afterwards."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.core.management import CommandError
from django.db import transaction

from config.ops.onboarding.choices import Stored
from sessions_app.backends.base import ModelSettings
from sessions_app.conversations.chains.controls import archive
from sessions_app.conversations.chains.launching import new_session
from sessions_app.models import Agent, Tenant
from sessions_app.models.agent import DEFAULT_AGENT
from sessions_app.scoping import tenant_scope
from sessions_app.turns.checks.agents import ToolTrial, chat_tools
from sessions_app.usage.budgets import exhaustion


@dataclass
class Trials(ToolTrial):
    tenant: Tenant | None

    def require_budget(self, model: ModelSettings) -> None:
        if self.tenant:
            with tenant_scope(self.tenant.pk):
                # The agent as it would be, with any prices that it has. It is not saved.
                agent = Agent.objects.filter(slug=DEFAULT_AGENT).first() or Agent()
                agent.backend, agent.model, agent.base_url = model.backend, model.model, model.base_url
                if spent := exhaustion(self.tenant, agent):
                    raise CommandError(f"The model cannot be tried. {spent.detail}")

    def ask(self, model: ModelSettings) -> Sequence[str]:
        return self.offer(chat_tools(Agent(tenant=self.tenant or Tenant(), backend=model.backend)), model)

    @transaction.atomic
    def book(self, stored: Stored) -> None:
        """Record the usage at the end of `init`, since the agent may not exist before then."""
        if (agent := stored.agent) and self.usage.total_tokens:
            with tenant_scope(agent.tenant_id):
                (session := new_session(agent, "Check by init")).save()
                self.book_to(session)
                archive(session)
