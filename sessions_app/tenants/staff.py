"""What a staff member may do, tenant by tenant."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from sessions_app.models import Membership
from sessions_app.scoping import all_tenants


class Right(Enum):
    VIEW = auto()
    READ_TRANSCRIPTS = auto()
    OPERATE = auto()
    MANAGE = auto()
    RUN_INSTALL = auto()  # no role has it


_OF_ROLE: dict[str, set[Right]] = {
    Membership.Role.VIEWER: {Right.VIEW},
    Membership.Role.OPERATOR: {Right.VIEW, Right.OPERATE},
    Membership.Role.OWNER: {Right.VIEW, Right.OPERATE, Right.MANAGE},
}


@dataclass(frozen=True)
class Access:
    by_tenant: Mapping[str, set[Right]]
    is_superuser: bool = False

    def tenants_with(self, *rights: Right) -> tuple[str, ...] | None:
        """None stands for all."""
        if self.is_superuser:
            return None
        return tuple(tenant_id for tenant_id, held in self.by_tenant.items() if held.issuperset(rights))

    def may(self, *rights: Right, tenant_id: str | None = None) -> bool:
        """Whether the user has these rights in that tenant or, if none is given, in any tenant."""
        tenant_ids = self.tenants_with(*rights)
        return tenant_ids is None or (tenant_id in tenant_ids if tenant_id else bool(tenant_ids))


def access_of(user: Any) -> Access:
    if not (user.is_active and user.is_staff):
        return Access({})
    if user.is_superuser:
        return Access({}, is_superuser=True)
    with all_tenants():
        return Access({one.tenant_id: _rights(one) for one in Membership.objects.filter(user=user)})


def _rights(membership: Membership) -> set[Right]:
    return _OF_ROLE[membership.role] | ({Right.READ_TRANSCRIPTS} if membership.reads_transcripts else set())
