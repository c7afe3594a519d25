from typing import Any

from rest_framework import serializers

from channels_app.api.openai.errors import error_response
from sessions_app.api.common.base import TenantView
from sessions_app.core.errors import Problem
from sessions_app.core.text import one_line
from sessions_app.models import Agent


class OpenAIErrorDetail(serializers.Serializer):
    message = serializers.CharField()
    type = serializers.CharField()
    param = serializers.CharField(allow_null=True)
    code = serializers.CharField()


class OpenAIError(serializers.Serializer):
    error = OpenAIErrorDetail()


ERROR_RESPONSES = {"4XX": OpenAIError, "5XX": OpenAIError}


class OpenAIView(TenantView):
    def get_exception_handler(self) -> Any:
        return lambda error, context: error_response(error)

    def agent_named(self, model: str) -> Agent:
        slug = one_line(model, 200).lower()
        agent = Agent.objects.filter(slug=slug).first()
        if agent is None:
            raise Problem(404, "model_not_found", f"There is no agent {slug!r}. GET /v1/models lists them.")
        agent.tenant = self.tenant
        return agent
