"""What every tenant-owned table shares."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, ClassVar, Self, TypeVar

from django.db import models
from django.utils import timezone

from sessions_app.scoping import InScope, ScopeError, require_in_scope

Row = TypeVar("Row", bound="TenantOwned")


class TenantQuerySet(models.QuerySet[Row]):
    def bulk_create(self, objs: Iterable[Row], *args: Any, **kwargs: Any) -> list[Row]:
        rows = list(objs)
        for row in rows:
            row.check_tenant()
        return super().bulk_create(rows, *args, **kwargs)


class TenantManager(models.Manager[Row]):
    def get_queryset(self) -> TenantQuerySet[Row]:
        rows: TenantQuerySet[Row] = TenantQuerySet(self.model, using=self._db)
        return rows.filter(InScope(models.F("tenant_id"), True))

    def locked(self) -> models.QuerySet[Row]:
        """Rows locked until the transaction ends. Lock a chat, then its session, then its turns."""
        return self.select_for_update(no_key=True, of=("self",))


class TenantOwned(models.Model):
    tenant = models.ForeignKey("sessions_app.Tenant", models.CASCADE, related_name="+")
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    objects: ClassVar[TenantManager[Self]] = TenantManager()

    class Meta:
        abstract = True
        base_manager_name = "objects"  # so that following a foreign key is scoped too

    def save(self, **kwargs: Any) -> None:
        self.check_tenant()
        super().save(**kwargs)

    def delete(self, *args: Any, **kwargs: Any) -> tuple[int, dict[str, int]]:
        require_in_scope(self.tenant_id)
        return super().delete(*args, **kwargs)

    def update(self, **values: Any) -> None:
        """Set and save these fields alone."""
        for name, value in values.items():
            setattr(self, name, value)
        self.save(update_fields=list(values))

    def check_tenant(self) -> None:
        require_in_scope(self.tenant_id)
        for related in self._state.fields_cache.values():
            if isinstance(related, TenantOwned) and related.tenant_id != self.tenant_id:
                raise ScopeError(f"A {self._meta.verbose_name} cannot refer to another tenant's row.")


class Work(TenantOwned):
    """A row that waits for a worker. Only the head of each queue has a due time."""

    due_at = models.DateTimeField(null=True, blank=True, help_text="When a worker may take it.")
    woken_at = models.DateTimeField(null=True, blank=True, help_text="When a sweep last called a worker.")
    lease = models.CharField(max_length=32, blank=True, editable=False)

    class Meta(TenantOwned.Meta):
        abstract = True

    def set_due(self, due_at: datetime | None, **values: Any) -> None:
        self.update(due_at=due_at, woken_at=None, **values)

    def is_due(self, now: datetime) -> bool:
        return self.due_at is not None and self.due_at <= now
