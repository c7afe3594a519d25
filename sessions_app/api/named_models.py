from typing import Any

from django.db import transaction
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.agents import Price, PricesSerializer
from sessions_app.api.common.base import TenantView
from sessions_app.api.common.health import CheckSerializer, HealthSerializer
from sessions_app.api.common.lists import By, Filters
from sessions_app.api.common.lookups import get_by_slug, require_free, with_fixed
from sessions_app.api.common.operations import operation, page_of
from sessions_app.backends.registry import MODEL_BACKENDS
from sessions_app.core.validation import Choice, Flag, TextOrNull
from sessions_app.models import Agent, NamedModel, OperatorModel
from sessions_app.models.model_fields import MODEL_SECRETS
from sessions_app.rules.permissions import Scope
from sessions_app.tenants.named_models import NamedModelFields, configure_model, delete_model, users_of_models
from sessions_app.turns.checks.models import check_model

_OPERATORS_OWN = ("base_url", "extra_body", "secrets")


def agents_naming(model: NamedModel, context: Any) -> list[Agent]:
    """A serializer's `context` keeps the agents in scope, so that a list reads them once."""
    if "users" not in context:
        context["users"] = users_of_models(Agent.objects.all())
    return list(context["users"][model.tenant_id, model.slug])


class ModelPricesSerializer(PricesSerializer):
    minute = Price()


class ModelSettingsSerializer(serializers.Serializer):
    id = serializers.CharField()
    slug = serializers.CharField()
    created_at = serializers.DateTimeField()
    backend = serializers.CharField(help_text=f"One of: {', '.join(MODEL_BACKENDS)}.")
    model = serializers.CharField()
    base_url = TextOrNull()
    secrets = serializers.SerializerMethodField(help_text="The names of those that are set.")
    extra_body = serializers.DictField(allow_null=True)
    context_window = serializers.IntegerField(allow_null=True)
    context_window_in_force = serializers.IntegerField(allow_null=True, help_text="Its own, or the vendor's.")
    max_output_tokens = serializers.IntegerField(allow_null=True)
    timeout_seconds = serializers.IntegerField()
    accepts_images = serializers.BooleanField(allow_null=True)
    accepts_pdf = serializers.BooleanField(allow_null=True)
    prices = ModelPricesSerializer()
    prices_in_force = serializers.SerializerMethodField(
        help_text="Its own prices, and else today's list prices for a short prompt."
    )

    @extend_schema_field(serializers.ListField(child=serializers.CharField(), allow_null=True))
    def get_secrets(self, model: NamedModel | OperatorModel) -> list[str]:
        return list(filter(model.has, MODEL_SECRETS))

    @extend_schema_field(ModelPricesSerializer)
    def get_prices_in_force(self, model: NamedModel | OperatorModel) -> Any:
        return ModelPricesSerializer(model.prices_in_force(model.currency)).data


class NamedModelSerializer(ModelSettingsSerializer):
    lent = serializers.BooleanField(
        source="is_lent",
        help_text="It is the operator's, so `base_url`, `extra_body` and `secrets` are null.",
    )
    locked = serializers.SerializerMethodField(help_text="It is lent, or a locked agent names it.")
    agents = serializers.SerializerMethodField(help_text="The slugs of those that name it.")
    health = HealthSerializer()

    def to_representation(self, instance: NamedModel) -> dict[str, Any]:
        return super().to_representation(instance) | dict.fromkeys(_OPERATORS_OWN if instance.is_lent else ())

    def get_locked(self, model: NamedModel) -> bool:
        return model.is_lent or any(agent.locked for agent in agents_naming(model, self.context))

    def get_agents(self, model: NamedModel) -> list[str]:
        return [agent.slug for agent in agents_naming(model, self.context)]


class NamedModelFilters(Filters):
    backend = By(Choice(MODEL_BACKENDS))
    lent = By(Flag(), "lent_from", lookup_expr="isnull", exclude=True)


class NamedModelList(TenantView):
    @operation(
        "List named models",
        Scope.CONFIG_READ,
        query=NamedModelFilters.query(),
        returns=page_of(NamedModelSerializer),
    )
    def get(self, request: Request) -> Response:
        return NamedModelFilters.list(
            request, NamedModel.objects.select_related("tenant"), NamedModelSerializer
        )

    @operation(
        "Create a named model",
        Scope.CONFIG_WRITE,
        body=NamedModelFields,
        returns=NamedModelSerializer,
        statuses=(201,),
    )
    @transaction.atomic
    def post(self, request: Request) -> Response:
        body = self.json_body()
        require_free(NamedModel.objects.filter(slug=NamedModelFields.read(body).get("slug") or ""))
        model, _ = configure_model(self.tenant, body, by_operator=False)
        return Response(NamedModelSerializer(model).data, status=201)


class NamedModelDetail(TenantView):
    @operation("Get a named model, by id or slug", Scope.CONFIG_READ, returns=NamedModelSerializer)
    def get(self, request: Request, named_model_id: str) -> Response:
        return Response(NamedModelSerializer(get_by_slug(NamedModel.objects.all(), named_model_id)).data)

    @operation(
        "Change a named model", Scope.CONFIG_WRITE, body=NamedModelFields, returns=NamedModelSerializer
    )
    @transaction.atomic
    def patch(self, request: Request, named_model_id: str) -> Response:
        slug = get_by_slug(NamedModel.objects.locked(), named_model_id).slug
        model, _ = configure_model(self.tenant, with_fixed(self.json_body(), slug=slug), by_operator=False)
        return Response(NamedModelSerializer(model).data)

    @operation("Delete a named model that no agent names", Scope.CONFIG_WRITE, statuses=(204,))
    def delete(self, request: Request, named_model_id: str) -> Response:
        delete_model(get_by_slug(NamedModel.objects.all(), named_model_id), by_operator=False)
        return Response(status=204)


class NamedModelCheck(TenantView):
    @operation("Try a named model", Scope.CONFIG_WRITE, returns=CheckSerializer)
    def post(self, request: Request, named_model_id: str) -> Response:
        model = get_by_slug(NamedModel.objects.all(), named_model_id)
        return Response(CheckSerializer(vars(check_model(model)) | {"health": model.health}).data)
