from django.db import transaction
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.common.base import TenantView
from sessions_app.api.common.lists import PageQuery, page
from sessions_app.api.common.lookups import get_or_404, require_free, with_fixed
from sessions_app.api.common.operations import operation, page_of
from sessions_app.core.validation import Choice, TextOrNull, Word
from sessions_app.models import ChatType, ResetPolicy
from sessions_app.models.policy import POLICY_FIELDS
from sessions_app.rules.permissions import Scope
from sessions_app.rules.resets import PolicyFields
from sessions_app.tenants.configure import configure_policy, delete_policy


class ResetPolicySerializer(serializers.ModelSerializer):
    platform = TextOrNull()
    chat_type = TextOrNull()
    timezone = TextOrNull()
    notify_exclude_platforms = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = ResetPolicy
        fields = ("id", "platform", "chat_type", *POLICY_FIELDS, "created_at")


class NewPolicy(PolicyFields):
    platform = Word(default="", help_text="With neither this nor chat_type, it is the tenant's default.")
    chat_type = Choice(ChatType.values, default="")


class PolicyList(TenantView):
    @operation(
        "List reset policies", Scope.CONFIG_READ, query=PageQuery, returns=page_of(ResetPolicySerializer)
    )
    def get(self, request: Request) -> Response:
        return page(ResetPolicy.objects.all(), PageQuery.of(request), ResetPolicySerializer)

    @operation(
        "Create a reset policy",
        Scope.CONFIG_WRITE,
        body=NewPolicy,
        returns=ResetPolicySerializer,
        statuses=(201,),
    )
    @transaction.atomic
    def post(self, request: Request) -> Response:
        body = NewPolicy.read(self.json_body())
        target = {name: body.pop(name) for name in ("platform", "chat_type")}
        require_free(stored := ResetPolicy.objects.filter(**target))
        configure_policy(self.tenant, body, **target)
        return Response(ResetPolicySerializer(stored.get()).data, status=201)


class PolicyDetail(TenantView):
    @operation("Get a reset policy", Scope.CONFIG_READ, returns=ResetPolicySerializer)
    def get(self, request: Request, policy_id: str) -> Response:
        return Response(ResetPolicySerializer(get_or_404(ResetPolicy.objects.all(), policy_id)).data)

    @operation("Change a reset policy", Scope.CONFIG_WRITE, body=PolicyFields, returns=ResetPolicySerializer)
    @transaction.atomic
    def patch(self, request: Request, policy_id: str) -> Response:
        row = get_or_404(ResetPolicy.objects.locked(), policy_id)
        target = {"platform": row.platform, "chat_type": row.chat_type}
        changes = {
            name: value
            for name, value in with_fixed(self.json_body(), **target).items()
            if name not in target
        }
        configure_policy(self.tenant, row.policy.to_dict() | changes, **target)
        return self.get(request, policy_id)

    @operation("Delete a reset policy", Scope.CONFIG_WRITE, statuses=(204,))
    @transaction.atomic
    def delete(self, request: Request, policy_id: str) -> Response:
        delete_policy(get_or_404(ResetPolicy.objects.all(), policy_id))
        return Response(status=204)
