from django.db import transaction
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.common.base import TenantView, require_scope
from sessions_app.api.common.lists import By, Filters, PageQuery, page
from sessions_app.api.common.lookups import get_or_404
from sessions_app.api.common.operations import operation, page_of
from sessions_app.core.database import one_at_a_time
from sessions_app.core.errors import WrongState
from sessions_app.core.validation import Choice, Flag, Moment, StrictSerializer, TextOrNull, Word
from sessions_app.models import AuditEntry, Membership, Tenant
from sessions_app.rules.permissions import Scope
from sessions_app.tenants.configure import OwnTenantFields, configure_tenant
from sessions_app.tenants.invitations import revoke_lapsed
from sessions_app.tenants.staff import STAFF_LINE, lockout


class AuditEntrySerializer(serializers.ModelSerializer):
    class Meta:
        model = AuditEntry
        fields = ("id", "created_at", "actor", "action", "subject_type", "subject_id", "detail")


class AuditFilters(Filters):
    action = By(Word())
    subject_id = By(serializers.CharField())
    created_since = By(Moment(), "created_at", lookup_expr="gte")
    created_before = By(Moment(), "created_at", lookup_expr="lt")


class AuditLog(TenantView):
    @operation(
        "Read the audit log",
        Scope.KEYS_READ,
        query=AuditFilters.query(),
        returns=page_of(AuditEntrySerializer),
    )
    def get(self, request: Request) -> Response:
        return AuditFilters.list(request, AuditEntry.objects.all(), AuditEntrySerializer)


class TenantSerializer(serializers.ModelSerializer):
    currency = TextOrNull()

    class Meta:
        model = Tenant
        fields = (
            *("id", "slug", "name", "timezone", "language", "currency", "retention_days", "ask_for_person"),
            "require_second_factor",
            *("requests_per_minute", "max_running_turns", "created_at", "suspended_at", "deleting_since"),
        )


class StaffSerializer(serializers.ModelSerializer):
    username = serializers.CharField(source="user.username")
    email = TextOrNull(source="user.email")

    class Meta:
        model = Membership
        fields = ("id", "username", "email", "role", "reads_transcripts", "created_at")


class OwnTenant(TenantView):
    @operation("Get the tenant", Scope.CONFIG_READ, returns=TenantSerializer)
    def get(self, request: Request) -> Response:
        return Response(TenantSerializer(self.tenant).data)

    @operation("Change the tenant", Scope.CONFIG_WRITE, body=OwnTenantFields, returns=TenantSerializer)
    @transaction.atomic
    def patch(self, request: Request) -> Response:
        body = OwnTenantFields.read(self.json_body())
        if body.get("retention_days") not in (None, self.tenant.retention_days):
            require_scope(self.key, Scope.SESSIONS_WRITE)  # retention deletes sessions
        if bool(body.get("require_second_factor", kept := self.tenant.require_second_factor)) != kept:
            require_scope(self.key, Scope.ALL)  # as for the staff's rights
        tenant, _ = configure_tenant(
            body | {"slug": self.tenant.slug}, by_operator=False, actor=f"API key {self.key.name}"
        )
        return Response(TenantSerializer(tenant).data)


class StaffList(TenantView):
    @operation("List the staff", Scope.KEYS_READ, query=PageQuery, returns=page_of(StaffSerializer))
    def get(self, request: Request) -> Response:
        return page(Membership.objects.select_related("user"), PageQuery.of(request), StaffSerializer)


class StaffChange(StrictSerializer):
    role = Choice(Membership.Role.values, required=False)
    reads_transcripts = Flag(required=False)


class StaffDetail(TenantView):
    @operation("Change a staff member's rights", Scope.ALL, body=StaffChange, returns=StaffSerializer)
    def patch(self, request: Request, staff_id: str) -> Response:
        with transaction.atomic():
            one_at_a_time(STAFF_LINE)
            membership = get_or_404(Membership.objects.all(), staff_id)
            values = StaffChange.read(self.json_body())
            if values.get("role", membership.role) != Membership.Role.OWNER:
                _require_another_owner(membership)
            membership.update(**values)
            revoke_lapsed(tenant=self.tenant)
        return Response(StaffSerializer(membership).data)

    @operation("Take a staff member off the tenant", Scope.ALL, statuses=(204,))
    def delete(self, request: Request, staff_id: str) -> Response:
        with transaction.atomic():
            one_at_a_time(STAFF_LINE)
            membership = get_or_404(Membership.objects.all(), staff_id)
            _require_another_owner(membership)
            membership.delete()
        return Response(status=204)


def _require_another_owner(leaving: Membership) -> None:
    if why := lockout(memberships=[leaving]):
        raise WrongState("last_owner", why)
