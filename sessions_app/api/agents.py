from typing import Any

from django.db import transaction
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.common.base import TenantView
from sessions_app.api.common.health import CheckSerializer, HealthSerializer, WithHealth
from sessions_app.api.common.lists import By, Filters
from sessions_app.api.common.lookups import get_by_slug, require_free, with_fixed
from sessions_app.api.common.operations import operation, page_of
from sessions_app.backends.registry import ABILITIES, BACKEND_NAMES
from sessions_app.core.errors import NotAllowed
from sessions_app.core.validation import Choice, TextOrNull
from sessions_app.models import Agent
from sessions_app.models.agent import AGENT_SECRETS, DEFAULT_AGENT, with_own_models
from sessions_app.models.health import Watched
from sessions_app.rules.permissions import Scope
from sessions_app.tenants.configure import OwnAgentFields, configure_agent, delete_agent
from sessions_app.turns.checks.agents import check_agent


class Price(serializers.DecimalField):
    def __init__(self) -> None:
        super().__init__(max_digits=None, decimal_places=None, normalize_output=True, allow_null=True)


class PricesSerializer(serializers.Serializer):
    input = Price()
    output = Price()
    cache_read = Price()
    cache_write = Price()
    cache_write_1h = Price()


class WarmingSerializer(serializers.Serializer):
    default = serializers.BooleanField(source="keep_warm_default")
    max_hours = serializers.FloatField(source="keep_warm_max_hours")
    cache_ttl = serializers.CharField(source="keep_warm_cache_ttl")
    policy = serializers.CharField(source="keep_warm_policy")


class ToolListsSerializer(serializers.Serializer):
    allow = serializers.ListField(source="tools_allow", child=serializers.CharField())
    deny = serializers.ListField(source="tools_deny", child=serializers.CharField())
    approve = serializers.ListField(source="tools_approve", child=serializers.CharField())
    staff = serializers.ListField(source="tools_staff", child=serializers.CharField())
    timeout_seconds = serializers.IntegerField(source="tools_timeout_seconds")


class McpServerSerializer(serializers.Serializer):
    name = serializers.CharField()
    health = HealthSerializer()


def _mcp_servers(agent: Agent) -> list[dict[str, Any]]:
    return [{"name": name, "health": health} for name, health in agent.mcp_health.items()]


class FallbackSerializer(serializers.Serializer):
    slug = serializers.CharField()
    health = HealthSerializer()


class AgentCheckSerializer(CheckSerializer):
    fallbacks = FallbackSerializer(many=True)
    mcp_servers = McpServerSerializer(many=True)


class _Agents(serializers.ListSerializer):
    def to_representation(self, data: Any) -> list[Any]:
        return super().to_representation(with_own_models(data))


class AgentSerializer(WithHealth, serializers.ModelSerializer):
    model = TextOrNull(help_text="With the back end `named`, the slug of a named model.")
    fallbacks = serializers.ListField(child=serializers.CharField())
    model_choices = serializers.ListField(child=serializers.CharField())
    transcriber = TextOrNull()
    base_url = TextOrNull()
    extra_body = serializers.DictField()
    tools = ToolListsSerializer(source="*")
    keep_warm = WarmingSerializer(source="*")
    prices = PricesSerializer()
    prices_in_force = serializers.SerializerMethodField(
        help_text="Its own prices, and else today's list prices for a short prompt."
    )
    context_window_in_force = serializers.IntegerField(allow_null=True, help_text="Its own, or the vendor's.")
    secrets = serializers.SerializerMethodField(help_text="The names of those that are set.")
    mcp_servers = serializers.SerializerMethodField()
    warning = TextOrNull()
    cannot = serializers.ListField(
        source="kind.cannot", child=serializers.ChoiceField(ABILITIES), help_text="What its back end lacks."
    )

    class Meta:
        model = Agent
        list_serializer_class = _Agents
        fields = (
            *("id", "slug", "backend", "model", "base_url", "system_prompt", "secrets", "created_at"),
            *("max_turns", "max_history_messages", "context_window", "max_output_tokens", "extra_body"),
            *(
                "timeout_seconds",
                "max_retries",
                "scheduling",
                "memory",
                "debounce_ms",
                "accepts_images",
                "accepts_pdf",
            ),
            *("keep_warm", "prices", "locked", "unhealthy_since", "unhealthy_reason", "warning"),
            *("prices_in_force", "context_window_in_force", "health", "mcp_servers", "while_busy", "tools"),
            *("cannot", "fallbacks", "model_choices", "transcriber"),
        )

    @extend_schema_field(McpServerSerializer(many=True))
    def get_mcp_servers(self, agent: Agent) -> Any:
        return McpServerSerializer(_mcp_servers(agent), many=True).data

    def get_unhealthy_reason(self, row: Watched) -> str | None:
        reason = super().get_unhealthy_reason(row)
        return reason and f"{row.health.cause}: {reason}"

    @extend_schema_field(PricesSerializer)
    def get_prices_in_force(self, agent: Agent) -> Any:
        return PricesSerializer(agent.prices_in_force(agent.tenant.currency)).data

    @extend_schema_field(serializers.ListField(child=serializers.CharField()))
    def get_secrets(self, agent: Agent) -> list[str]:
        return list(filter(agent.has, AGENT_SECRETS))


class AgentFilters(Filters):
    backend = By(Choice(BACKEND_NAMES))


class AgentList(TenantView):
    @operation("List agents", Scope.CONFIG_READ, query=AgentFilters.query(), returns=page_of(AgentSerializer))
    def get(self, request: Request) -> Response:
        return AgentFilters.list(request, Agent.objects.select_related("tenant"), AgentSerializer)

    @operation(
        "Create an agent", Scope.CONFIG_WRITE, body=OwnAgentFields, returns=AgentSerializer, statuses=(201,)
    )
    @transaction.atomic
    def post(self, request: Request) -> Response:
        body = self.json_body()
        require_free(Agent.objects.filter(slug=OwnAgentFields.read(body).get("slug") or DEFAULT_AGENT))
        return Response(
            AgentSerializer(configure_agent(self.tenant, body, by_operator=False)[0]).data, status=201
        )


class AgentDetail(TenantView):
    @operation("Get an agent, by id or slug", Scope.CONFIG_READ, returns=AgentSerializer)
    def get(self, request: Request, agent_id: str) -> Response:
        return Response(AgentSerializer(get_by_slug(Agent.objects.all(), agent_id)).data)

    @operation("Change an agent", Scope.CONFIG_WRITE, body=OwnAgentFields, returns=AgentSerializer)
    @transaction.atomic
    def patch(self, request: Request, agent_id: str) -> Response:
        agent = get_by_slug(Agent.objects.locked(), agent_id)
        body = with_fixed(self.json_body(), slug=agent.slug)
        return Response(AgentSerializer(configure_agent(self.tenant, body, by_operator=False)[0]).data)

    @operation("Delete an agent that is not in use", Scope.CONFIG_WRITE, statuses=(204,))
    def delete(self, request: Request, agent_id: str) -> Response:
        agent = get_by_slug(Agent.objects.all(), agent_id)
        if agent.locked:
            raise NotAllowed("agent_locked", "The operator has locked this agent.")
        delete_agent(agent)
        return Response(status=204)


class AgentCheck(TenantView):
    @operation(
        "Try an agent's model, fallbacks and MCP servers", Scope.CONFIG_WRITE, returns=AgentCheckSerializer
    )
    def post(self, request: Request, agent_id: str) -> Response:
        agent = get_by_slug(Agent.objects.all(), agent_id)
        found = vars(check_agent(agent)) | {"health": agent.health, "mcp_servers": _mcp_servers(agent)}
        found["fallbacks"] = [{"slug": slug, "health": one} for slug, one in agent.fallback_health.items()]
        return Response(AgentCheckSerializer(found).data)
