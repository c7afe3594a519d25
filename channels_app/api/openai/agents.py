"""`GET /v1/models`: the tenant's agents."""

from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from channels_app.api.openai.base import ERROR_RESPONSES, OpenAIView
from sessions_app.api.common.operations import operation
from sessions_app.models import Agent, Tenant
from sessions_app.rules.permissions import Scope


class OpenAIModel(serializers.Serializer):
    id = serializers.CharField()
    object = serializers.CharField()
    created = serializers.IntegerField()
    owned_by = serializers.CharField()


class OpenAIModelList(serializers.Serializer):
    object = serializers.CharField()
    data = OpenAIModel(many=True)  # type: ignore[assignment]


class ModelList(OpenAIView):
    @operation(
        "List the agents as models", Scope.MESSAGES, responses={200: OpenAIModelList, **ERROR_RESPONSES}
    )
    def get(self, request: Request) -> Response:
        agents = Agent.objects.order_by("slug")
        return Response({"object": "list", "data": [_as_model(agent, self.tenant) for agent in agents]})


class ModelDetail(OpenAIView):
    @operation("Read an agent as a model", Scope.MESSAGES, responses={200: OpenAIModel, **ERROR_RESPONSES})
    def get(self, request: Request, model_id: str) -> Response:
        return Response(_as_model(self.agent_named(model_id), self.tenant))


def _as_model(agent: Agent, tenant: Tenant) -> dict[str, Any]:
    created = int(agent.created_at.timestamp())
    return {"id": agent.slug, "object": "model", "created": created, "owned_by": tenant.slug}
