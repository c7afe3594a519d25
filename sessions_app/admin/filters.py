from datetime import UTC, datetime, time, timedelta
from typing import Any

from django import forms
from django.contrib.admin.options import IncorrectLookupParameters
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils import timezone
from unfold.contrib.filters.admin import RangeDateFilter, RelatedDropdownFilter, TextFilter

from sessions_app.admin.scope import visible_tenants
from sessions_app.models import Contact, Message, Session


class TenantFilter(RelatedDropdownFilter):
    def field_choices(self, field: Any, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [(tenant.pk, str(tenant)) for tenant in visible_tenants()]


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

    title = "person (name or id)"
    parameter_name = "person"

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        if not (typed := (self.value() or "").strip()):
            return queryset
        people = self.people(typed).values("pk")
        wrote_in = Message.objects.filter(sender__in=people).values("session_id")
        return queryset.filter(pk__in=wrote_in.union(Session.objects.filter(owner__in=people).values("pk")))

    def people(self, typed: str) -> QuerySet[Contact]:
        return Contact.objects.filter(Q(pk=typed) | Q(name__icontains=typed))
