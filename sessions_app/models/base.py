"""What every tenant-owned table shares."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from django.db import DatabaseError, models
from django.utils import timezone

from sessions_app.core.statements import insert_row, set_up_row, update_row
from sessions_app.scoping import InScope, ScopeError, hides_erased, hiding_erased, require_in_scope

if TYPE_CHECKING:
    from sessions_app.models.tenant import Tenant

Row = TypeVar("Row", bound="TenantOwned")


class RemovedBy(models.TextChoices):
    RETENTION = "retention"
    ERASURE = "erasure"


class IsHidden(models.Func):
    """Whether an erasure under way hides the row that has this id; see `ErasureMark`."""

    output_field = models.BooleanField()
    template = (
        "EXISTS (SELECT 1 FROM sessions_app_erasuremark mark "
        "WHERE mark.row_id = %(expressions)s AND mark.hides)"
    )


class IsBeingDeleted(IsHidden):
    """As `IsHidden`, without the shared chats and sessions, which come back."""

    template = (
        IsHidden.template.removesuffix(")") + " AND mark.kind IN ('own_chat', 'own_session', 'own_row'))"
    )


def without_erased(rows: models.QuerySet[Row]) -> models.QuerySet[Row]:
    """For the row that a request names, whether it reads or writes."""
    return rows.filter(*(~hidden for hidden in getattr(rows.model, "hidden_when", ())))


def comes_back(model: type[Row], pk: str) -> bool:
    """Whether a row that was not found is only hidden while someone else's words are taken out."""
    hidden = [(one, IsBeingDeleted(*one.get_source_expressions())) for one in model.hidden_when]
    with hiding_erased(False):
        row = model.objects.filter(*(~is_deleted for _, is_deleted in hidden), pk=pk)
        return any(row.filter(is_hidden).exists() for is_hidden, _ in hidden)


class TenantQuerySet(models.QuerySet[Row]):
    def bulk_create(self, objs: Iterable[Row], *args: Any, **kwargs: Any) -> list[Row]:
        rows = list(objs)
        for row in rows:
            row.check_tenant()
        return super().bulk_create(rows, *args, **kwargs)


@cache
def _scoped(model: type[Row], database: str | None) -> TenantQuerySet[Row]:
    """Built once: resolving the filter costs more than most queries. It reads the scope when it runs."""
    rows: TenantQuerySet[Row] = TenantQuerySet(model, using=database)
    return rows.filter(InScope(models.F("tenant_id"), True))


class TenantManager(models.Manager[Row]):
    def get_queryset(self) -> models.QuerySet[Row]:
        rows = _scoped(self.model, self._db).all()
        is_followed_key = "instance" in getattr(self, "_hints", ())  # a visible row may refer to a hidden one
        return without_erased(rows) if hides_erased() and not is_followed_key else rows

    def locked(self) -> models.QuerySet[Row]:
        """Rows locked until the transaction ends. Lock a chat, then its session, then its turns."""
        return self.select_for_update(no_key=True, of=("self",))


def tenant_field(*, db_index: bool) -> "models.ForeignKey[Tenant, Tenant]":
    """A busy table does without this index if another of its own starts with the tenant."""
    return models.ForeignKey("sessions_app.Tenant", models.CASCADE, related_name="+", db_index=db_index)


class TenantOwned(models.Model):
    tenant = tenant_field(db_index=True)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    objects: ClassVar[TenantManager[Self]] = TenantManager()
    hidden_when: ClassVar[tuple[IsHidden, ...]] = ()  # any of these
    _gathered: dict[str, None] | None = None

    class Meta:
        abstract = True
        base_manager_name = "objects"  # so that following a foreign key is scoped too

    def __init__(self, *args: Any, **values: Any) -> None:
        if args or not set_up_row(self, values):
            super().__init__(*args, **values)

    def save(self, **kwargs: Any) -> None:
        self.check_tenant()
        super().save(**kwargs)

    def delete(self, *args: Any, **kwargs: Any) -> tuple[int, dict[str, int]]:
        require_in_scope(self.tenant_id)
        return super().delete(*args, **kwargs)

    def insert(self) -> Self:
        """Store a new row several times as fast as `save`, and without its signals. Whatever the row refers
        to must have had its id when it was assigned."""
        self.check_tenant()
        insert_row(self)
        return self

    def store(self) -> None:
        """`insert` a new row, or `update` every field of a known one."""
        if self._state.adding:
            self.insert()
        else:
            self._write(field.name for field in self._meta.concrete_fields if not field.primary_key)

    def update(self, **values: Any) -> None:
        """Set and save these fields alone, to plain values. A row that is not saved yet only has them set."""
        for name, value in values.items():
            setattr(self, name, value)
        if self._gathered is not None:
            self._gathered.update(dict.fromkeys(values))
        elif not self._state.adding:
            self._write(values)

    @contextmanager
    def updated_once(self) -> Iterator[None]:
        """The block's updates are written together at its end, so no query inside may need them."""
        assert self._gathered is None
        gathered = self._gathered = {}
        try:
            yield
        finally:
            self._gathered = None
        self._write(gathered)

    def _write(self, names: Iterable[str]) -> None:
        self.check_tenant()
        if (names := tuple(names)) and not update_row(self, names):
            raise DatabaseError(f"The {self._meta.verbose_name} to update is gone.")

    def check_tenant(self) -> None:
        require_in_scope(self.tenant_id)
        for related in self._state.fields_cache.values():
            if isinstance(related, TenantOwned) and related.tenant_id != self.tenant_id:
                raise ScopeError(f"A {self._meta.verbose_name} cannot refer to another tenant's row.")


def insert_all(rows: Sequence[Row]) -> None:
    """As `bulk_create`, which is the slower way for a single row."""
    if len(rows) == 1:
        rows[0].insert()
    elif rows:
        type(rows[0]).objects.bulk_create(rows)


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
