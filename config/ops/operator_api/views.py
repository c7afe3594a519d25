"""The operator's API: tenants, their staff and usage, and applying a tenant file."""

from contextlib import AbstractContextManager
from dataclasses import asdict
from datetime import timedelta
from decimal import Decimal

from django.utils import timezone
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from config.ops.tenant_file.applying import apply_document
from config.ops.tenant_file.reading import TenantFileError, read_document
from sessions_app.api.common.base import KeyedView
from sessions_app.api.common.bodies import read_body
from sessions_app.api.common.lists import By, Filters, PageQuery, page, query_of
from sessions_app.api.common.lookups import get_or_404
from sessions_app.api.common.operations import operation, page_of
from sessions_app.api.common.problems import not_found
from sessions_app.api.tenant import StaffSerializer, TenantSerializer
from sessions_app.api.usage import ReportQuery, UsageLine, report, report_of
from sessions_app.core.errors import Problem
from sessions_app.core.validation import Choice, Flag, StrictSerializer, TextOrNull, Word
from sessions_app.erasure.tenants import begin_deleting
from sessions_app.models import ApiKey, Membership, OperatorKey, Tenant
from sessions_app.scoping import all_tenants, tenant_scope
from sessions_app.tenants.operating import add_staff, set_suspended
from sessions_app.usage.reports import usage_report


class OperatorView(KeyedView):
    key: OperatorKey

    def admit(self, key: ApiKey | OperatorKey, scope: str) -> AbstractContextManager[None]:
        if not isinstance(key, OperatorKey):
            raise Problem(403, "wrong_kind_of_key", "This route needs an operator key.")
        self.key = key
        return all_tenants()


def get_tenant(id_or_slug: str) -> Tenant:
    tenant = Tenant.objects.filter(slug=id_or_slug).first() or Tenant.objects.filter(pk=id_or_slug).first()
    if tenant is None:
        raise not_found("tenant")
    return tenant


class ApplyQuery(StrictSerializer):
    dry_run = Flag(default=False)


class AppliedSerializer(serializers.Serializer):
    changes = serializers.DictField(child=serializers.CharField())
    generated_keys = serializers.DictField(child=serializers.CharField(), help_text="Shown only now.")
    webhook_urls = serializers.DictField(child=serializers.CharField())
    warnings = serializers.ListField(child=serializers.CharField())


class TenantFilters(Filters):
    suspended = By(Flag(), "suspended_at", lookup_expr="isnull", exclude=True)


class NewStaff(StrictSerializer):
    username = serializers.CharField(max_length=150)
    role = Choice(Membership.Role.values)
    reads_transcripts = Flag(default=False)
    email = serializers.EmailField(default="")
    password = serializers.CharField(default="", trim_whitespace=False, max_length=1000)


class AddedStaffSerializer(StaffSerializer):
    password = serializers.SerializerMethodField(help_text="If one was generated. Shown only now.")

    class Meta:
        model = Membership
        fields = (*StaffSerializer.Meta.fields, "password")

    def get_password(self, membership: Membership) -> str | None:
        return self.context["password"]  # type: ignore[no-any-return]


class TenantsUsageQuery(ReportQuery):
    tenant = Word(required=False)


class TenantsUsageLine(UsageLine):
    tenant = serializers.CharField(required=False)
    currency = TextOrNull(required=False)
    known_cost = serializers.CharField(allow_null=True, help_text="Null in a total of several currencies.")


class Apply(OperatorView):
    @operation(
        "Apply a tenant file, in YAML or JSON", None, body=dict, query=ApplyQuery, returns=AppliedSerializer
    )
    def post(self, request: Request) -> Response:
        dry_run = ApplyQuery.read(query_of(request))["dry_run"]
        try:
            # `${NAME}` is not expanded, since the server's environment holds its secrets.
            report = apply_document(read_document(read_body(request._request), {}), dry_run=dry_run)
        except TenantFileError as error:
            raise Problem(400, "invalid_tenant_file", " ".join(error.problems)) from None
        return Response(asdict(report))


class TenantList(OperatorView):
    @operation("List tenants", None, query=TenantFilters.query(), returns=page_of(TenantSerializer))
    def get(self, request: Request) -> Response:
        return TenantFilters.list(request, Tenant.objects.all(), TenantSerializer)


class TenantDetail(OperatorView):
    @operation("Get a tenant, by id or slug", None, returns=TenantSerializer)
    def get(self, request: Request, tenant_id: str) -> Response:
        return Response(TenantSerializer(get_tenant(tenant_id)).data)

    @operation("Delete a tenant with all that it owns", None, returns=TenantSerializer, statuses=(202,))
    def delete(self, request: Request, tenant_id: str) -> Response:
        tenant = get_tenant(tenant_id)
        begin_deleting(tenant, f"operator key {self.key.name}")
        return Response(
            TenantSerializer(Tenant.objects.filter(pk=tenant.pk).first() or tenant).data, status=202
        )


class Suspend(OperatorView):
    @operation("Suspend a tenant", None, returns=TenantSerializer)
    def post(self, request: Request, tenant_id: str) -> Response:
        set_suspended(tenant := get_tenant(tenant_id), True)
        return Response(TenantSerializer(tenant).data)


class Resume(OperatorView):
    @operation("End a tenant's suspension", None, returns=TenantSerializer)
    def post(self, request: Request, tenant_id: str) -> Response:
        set_suspended(tenant := get_tenant(tenant_id), False)
        return Response(TenantSerializer(tenant).data)


class Staff(OperatorView):
    @operation("List a tenant's staff", None, query=PageQuery, returns=page_of(StaffSerializer))
    def get(self, request: Request, tenant_id: str) -> Response:
        staff = Membership.objects.filter(tenant=get_tenant(tenant_id)).select_related("user")
        return page(staff, PageQuery.of(request), StaffSerializer)

    @operation(
        "Add a staff member, or change their role",
        None,
        body=NewStaff,
        returns=AddedStaffSerializer,
        statuses=(201,),
    )
    def post(self, request: Request, tenant_id: str) -> Response:
        membership, password = add_staff(get_tenant(tenant_id), **NewStaff.read(self.json_body()))
        return Response(AddedStaffSerializer(membership, context={"password": password}).data, status=201)


class StaffMember(OperatorView):
    @operation("Take a staff member off a tenant", None, statuses=(204,))
    def delete(self, request: Request, tenant_id: str, staff_id: str) -> Response:
        get_or_404(Membership.objects.filter(tenant=get_tenant(tenant_id)), staff_id).delete()
        return Response(status=204)


class Usage(OperatorView):
    @operation(
        "Add up usage across tenants", None, query=TenantsUsageQuery, returns=report_of(TenantsUsageLine)
    )
    def get(self, request: Request) -> Response:
        query = TenantsUsageQuery.read(query_of(request))
        query["group_by"] = ["tenant__slug", "tenant__currency", *query.get("group_by", ())]
        # Each tenant's days are in its own time zone, and some have reached tomorrow.
        query.setdefault("since", (query.get("until") or timezone.now().date()).replace(day=1))
        with tenant_scope(get_tenant(query["tenant"]).pk) if "tenant" in query else all_tenants():
            shown = report(query, usage_report, (), timezone.now().date() + timedelta(days=1))
        for line in shown["data"]:
            line["tenant"], line["currency"] = line.pop("tenant__slug"), line.pop("tenant__currency")
        currencies = {line["currency"] for line in shown["data"]}
        shared = currencies.pop() if len(currencies) == 1 else None
        if len({line["currency"] for line in shown["data"] if Decimal(line["known_cost"])}) > 1:
            shown["total"] |= {"cost": None, "known_cost": None}
        return Response(shown | {"timezone": "each tenant's", "currency": shared})
