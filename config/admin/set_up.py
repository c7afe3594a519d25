"""The dashboard's card of what new tenants have yet to do. The guide itself is in config/ops/onboarding."""

from dataclasses import dataclass

from django.urls import reverse
from django.utils.translation import gettext as _

from channels_app.admin.progress import progress_of, yet_to_answer
from sessions_app.admin.common.display import list_url
from sessions_app.admin.common.scope import may, visible_tenants
from sessions_app.models import Tenant
from sessions_app.scoping import tenants_in_scope
from sessions_app.tenants.staff import Right

_MOST_TENANTS = 3


@dataclass(frozen=True)
class Step:
    text: str
    url: str
    tenant: Tenant | None = None


def next_step() -> list[Step]:
    """One for each of the newest tenants in scope that have yet to answer anyone."""
    if not may(Right.MANAGE):
        return []
    if not Tenant.objects.exists():
        return [Step(_("Add a tenant: a customer, or your own company"), list_url(Tenant, "add"))]
    tenants = visible_tenants(Right.MANAGE).filter(suspended_at=None, deleting_since=None)
    if (in_scope := tenants_in_scope()) is not None:
        tenants = tenants.filter(pk__in=in_scope)
    return [_step_of(tenant) for tenant in yet_to_answer(tenants).order_by("-pk")[:_MOST_TENANTS]]


def _step_of(tenant: Tenant) -> Step:
    progress = progress_of(tenant)
    if not progress.model_works:
        text = _("Step 1 of 3: connect a model")
    elif not progress.bot_receives:
        text = _("Step 2 of 3: connect a bot")
    else:
        text = _("Step 3 of 3: get a first answer")
    return Step(text, reverse("set_up", args=[tenant.slug]), tenant)
