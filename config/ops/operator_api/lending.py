"""The operator's models, and the tenants that they are lent to."""

from typing import Any

from django.db import transaction
from django.db.models import Prefetch, QuerySet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from config.ops.operator_api.views import OperatorView, get_tenant
from sessions_app.api.common.health import CheckSerializer, HealthSerializer
from sessions_app.api.common.lists import PageQuery, page
from sessions_app.api.common.lookups import require_free, with_fixed
from sessions_app.api.common.operations import operation, page_of
from sessions_app.api.common.problems import not_found
from sessions_app.api.named_models import ModelSettingsSerializer, agents_naming
from sessions_app.core.validation import Words
from sessions_app.models import NamedModel, OperatorModel, Tenant
from sessions_app.tenants import lending
from sessions_app.turns.checks.models import check_operator_model


class OperatorModelChange(lending.OperatorModelFields):
    lend_to = Words(help_text="Slugs of tenants that get it as well. It takes nothing back.")


class LoanSerializer(serializers.Serializer):
    tenant = serializers.CharField(source="tenant.slug")
    agents = serializers.SerializerMethodField(help_text="The slugs of the tenant's agents that name it.")
    health = HealthSerializer(help_text="From this tenant's calls.")

    def get_agents(self, loan: NamedModel) -> list[str]:
        return [agent.slug for agent in agents_naming(loan, self.context)]


class OperatorModelSerializer(ModelSettingsSerializer):
    currency = serializers.CharField()
    tenants = LoanSerializer(source="loans", many=True)


class OperatorCheckSerializer(CheckSerializer):
    tenant = serializers.CharField(help_text="The one that the call is booked to.")


def _models() -> QuerySet[OperatorModel]:
    loans = NamedModel.objects.select_related("tenant").order_by("tenant__slug")
    return OperatorModel.objects.prefetch_related(Prefetch("loans", loans))


def _get_model(id_or_slug: str) -> OperatorModel:
    if model := _models().filter(slug=id_or_slug).first() or _models().filter(pk=id_or_slug).first():
        return model
    raise not_found("model")


def _configured(body: dict[str, Any]) -> Any:
    slugs = OperatorModelChange.read(body).get("lend_to") or []
    tenants = list(Tenant.objects.filter(slug__in=slugs).order_by("slug"))
    if unknown := sorted(set(slugs) - {tenant.slug for tenant in tenants}):
        raise serializers.ValidationError({"lend_to": f"There is no tenant {unknown[0]!r}."})
    model, _ = lending.configure_operator_model(
        {name: one for name, one in body.items() if name != "lend_to"}
    )
    for tenant in tenants:
        lending.lend(model.slug, tenant)
    return OperatorModelSerializer(_get_model(model.slug)).data


class ModelList(OperatorView):
    @operation("List the operator's models", None, query=PageQuery, returns=page_of(OperatorModelSerializer))
    def get(self, request: Request) -> Response:
        return page(_models(), PageQuery.of(request), OperatorModelSerializer)

    @operation(
        "Create a model to lend",
        None,
        body=OperatorModelChange,
        returns=OperatorModelSerializer,
        statuses=(201,),
    )
    @transaction.atomic
    def post(self, request: Request) -> Response:
        body = self.json_body()
        require_free(OperatorModel.objects.filter(slug=OperatorModelChange.read(body).get("slug") or ""))
        return Response(_configured(body), status=201)


class ModelDetail(OperatorView):
    @operation("Get one of the operator's models, by id or slug", None, returns=OperatorModelSerializer)
    def get(self, request: Request, operator_model_id: str) -> Response:
        return Response(OperatorModelSerializer(_get_model(operator_model_id)).data)

    @operation(
        "Change a model for all its tenants", None, body=OperatorModelChange, returns=OperatorModelSerializer
    )
    @transaction.atomic
    def patch(self, request: Request, operator_model_id: str) -> Response:
        slug = _get_model(operator_model_id).slug
        return Response(_configured(with_fixed(self.json_body(), slug=slug)))

    @operation("Delete a model that no tenant's agent names", None, statuses=(204,))
    def delete(self, request: Request, operator_model_id: str) -> Response:
        lending.delete_operator_model(_get_model(operator_model_id))
        return Response(status=204)


class ModelCheck(OperatorView):
    @operation("Try a model that is lent", None, returns=OperatorCheckSerializer)
    def post(self, request: Request, operator_model_id: str) -> Response:
        check, loan = check_operator_model(_get_model(operator_model_id))
        found = vars(check) | {"health": loan.health, "tenant": loan.tenant.slug}
        return Response(OperatorCheckSerializer(found).data)


class Loan(OperatorView):
    @operation("Lend a model to a tenant", None, returns=LoanSerializer)
    def put(self, request: Request, operator_model_id: str, tenant_id: str) -> Response:
        loan, _ = lending.lend(_get_model(operator_model_id).slug, get_tenant(tenant_id))
        return Response(LoanSerializer(loan).data)

    @operation("Take a model back, and learn which agents lose it", None, returns=LoanSerializer)
    def delete(self, request: Request, operator_model_id: str, tenant_id: str) -> Response:
        loan = _get_model(operator_model_id).loans.filter(tenant=get_tenant(tenant_id)).first()
        if loan is None:
            raise not_found("loan")
        lending.take_back(loan)
        return Response(LoanSerializer(loan).data)
