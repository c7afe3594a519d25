from datetime import UTC, datetime, time, timedelta
from typing import Any

from django import forms
from django.contrib.admin.options import IncorrectLookupParameters
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext_lazy
from unfold.admin import ModelAdmin
from unfold.contrib.filters.admin import RangeDateFilter, RelatedDropdownFilter, TextFilter

from sessions_app.admin.common.scope import visible_tenants
from sessions_app.conversations.people.persons import with_linked
from sessions_app.models import Contact, Message, Session, Tenant
from sessions_app.usage.periods import zones_of

OF_TENANT = "tenant__id__exact"


class TenantFilter(RelatedDropdownFilter):
    def field_choices(self, field: Any, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [(tenant.pk, str(tenant)) for tenant in visible_tenants()]


def tenants_listed(request: HttpRequest) -> QuerySet[Tenant]:
    chosen = [one for one in request.GET.getlist(OF_TENANT) if one]
    return visible_tenants().filter(pk__in=chosen) if chosen else visible_tenants()


class TenantZoneAdmin(ModelAdmin):
    """For staff whose tenants share no zone: a page about one tenant is in that tenant's. The middleware
    puts the zone back."""

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        if request.GET.get(OF_TENANT) and len(zones := zones_of(tenants_listed(request))) == 1:
            timezone.activate(zones[0])
        return super().changelist_view(request, extra_context)

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        row = super().get_object(request, object_id, from_field)
        if row and row.tenant_id and timezone.get_current_timezone_name() == "UTC":
            timezone.activate(row.tenant.timezone)
        return row


class DaysFilter(RangeDateFilter):
    """A range of days that includes all of the first and the last."""

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        for end, lookup, days in (("from", "gte", 0), ("to", "lt", 1)):
            if typed := self.used_parameters.get(f"{self.parameter_name}_{end}"):
                try:
                    day = forms.DateField().clean(typed) + timedelta(days=days)
                    moment = timezone.make_aware(datetime.combine(day, time())).astimezone(UTC)
                except (ValidationError, OverflowError) as error:
                    raise IncorrectLookupParameters(error) from None
                queryset = queryset.filter(**{f"{self.parameter_name}__{lookup}": moment})
        return queryset


class PersonFilter(TextFilter):
    """Sessions that someone owns, or wrote in."""

    title = gettext_lazy("person (name or id)")
    parameter_name = "person"

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        if not (typed := (self.value() or "").strip()):
            return queryset
        people = with_linked(self.people(typed)).values("pk")
        wrote_in = Message.objects.filter(sender__in=people).values("session_id")
        return queryset.filter(pk__in=wrote_in.union(Session.objects.filter(owner__in=people).values("pk")))

    def people(self, typed: str) -> QuerySet[Contact]:
        return Contact.objects.filter(Q(pk=typed) | Q(name__icontains=typed))
