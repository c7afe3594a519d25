"""Choosing the tenant and the period of a page of figures."""

from django import forms
from django.http import Http404, HttpRequest
from django.utils import timezone
from django.utils.translation import gettext as _

from sessions_app.admin.common.figures import Selection
from sessions_app.admin.common.scope import visible_tenants
from sessions_app.models import Tenant
from sessions_app.usage.periods import Period, zones_of

USUAL_PERIOD = Period("14d")
_MOST_TENANTS = 200


def select(request: HttpRequest, period: Period = USUAL_PERIOD) -> Selection:
    """The page's times are then in the chosen tenant's zone. The middleware puts the zone back."""
    tenants = visible_tenants()
    if not (slug := request.GET.get("tenant")):
        return Selection(tenants, zones_of(tenants), period)
    if (tenant := tenants.filter(slug=slug).first()) is None:
        raise Http404
    timezone.activate(tenant.timezone)
    return Selection(tenants.filter(pk=tenant.pk), [tenant.timezone], period, tenant)


def tenants_to_offer(selection: Selection) -> list[Tenant]:
    first = list(visible_tenants()[:_MOST_TENANTS])
    return [*first, selection.tenant] if selection.tenant and selection.tenant not in first else first


def period_asked_for(request: HttpRequest) -> Period:
    """Raises `ValidationError`."""
    if "since" not in request.GET and "until" not in request.GET:
        return Period.read(request.GET.get("period") or USUAL_PERIOD.code)
    problem = _("Give the first and the last day, such as 2027-01-31.")
    day = forms.DateField(error_messages={"required": problem, "invalid": problem})
    return Period.between(day.clean(request.GET.get("since")), day.clean(request.GET.get("until")))
