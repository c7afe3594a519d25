"""How far a tenant is on its way to a first answer."""

from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery

from channels_app.models import Channel, Delivery
from channels_app.models.channel import API_SERVER
from sessions_app.api.socket_access import TRIAL_CHATS
from sessions_app.conversations.outbox import Kind
from sessions_app.models import Agent, Tenant, Turn
from sessions_app.models.agent import DEFAULT_AGENT

_DELIVERED = Q(deliveries__kind=Kind.ANSWER, deliveries__state=Delivery.State.SENT)


@dataclass(frozen=True)
class Progress:
    agent: Agent | None  # with a model; the one that is furthest on
    channel: Channel | None
    has_answered: bool  # on a chat platform

    @property
    def model_works(self) -> bool:
        return bool(self.agent and self.agent.health.is_working)

    @property
    def bot_receives(self) -> bool:
        return bool(self.channel and self.channel.agent == self.agent and self.channel.health.is_working)


def progress_of(tenant: Tenant) -> Progress:
    bots = Channel.objects.filter(tenant=tenant, enabled=True).exclude(platform=API_SERVER)
    channels = list(bots.select_related("agent", *Channel.health_needs).order_by("-pk"))
    in_use = {one.agent_id for one in channels}
    agent = max(
        _with_models().filter(tenant=tenant).select_related("tenant").order_by("slug"),
        key=lambda one: (one.pk in in_use, one.health.is_working, one.slug == DEFAULT_AGENT),
        default=None,
    )
    channel = max(channels, key=lambda one: (one.agent == agent, one.health.is_working), default=None)
    return Progress(agent, channel, bool(agent) and _answers().filter(_DELIVERED, tenant=tenant).exists())


def yet_to_answer(tenants: QuerySet[Tenant]) -> QuerySet[Tenant]:
    """A tenant whose own program gets answers through the API needs no bot."""
    by_api = Q(session__chat__platform=API_SERVER) & ~Q(session__chat__external_id__startswith=TRIAL_CHATS)
    has_model = Exists(_with_models().filter(tenant=OuterRef("pk")))  # spares a search of echo's turns
    answers = _answers().filter(_DELIVERED | by_api, tenant=OuterRef("pk"))
    # For an EXISTS under OR, PostgreSQL may read every answer and not only the first.
    return tenants.alias(answer=Subquery(answers.order_by().values("pk")[:1])).filter(
        ~has_model | Q(answer=None)
    )


def _with_models() -> QuerySet[Agent]:
    return Agent.objects.exclude(backend="echo")


def _answers() -> QuerySet[Turn]:
    """A turn of echo names no model, even if its agent has since been given one."""
    turns = Turn.objects.filter(kind=Turn.Kind.HUMAN, status=Turn.Status.COMPLETED)
    return turns.exclude(session__agent__backend="echo").exclude(
        model="", session__agent__backend__in=("openai", "anthropic")
    )
