"""Deleting a tenant in the background. `deleting_since` is the only state, so any worker can go on."""

import shutil
import time
from datetime import timedelta
from graphlib import TopologicalSorter
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.db import models, transaction
from django.utils import timezone

from sessions_app.conversations.search.sql import compact_index
from sessions_app.core import storage
from sessions_app.core.waking import wake
from sessions_app.models import Tenant
from sessions_app.models.base import TenantOwned
from sessions_app.tenants.audit import audit_install

DELETE_TASK = "sessions_app.tasks.delete_tenant"
BATCH = 500
WORK_SECONDS = 5.0  # then other tasks get their turn
IMPORT_ABANDONED_AFTER = timedelta(minutes=10)


@transaction.atomic
def begin_deleting(tenant: Tenant, actor: str) -> None:
    """Suspends the tenant at once. Calling it again changes nothing."""
    row, now = Tenant.objects.filter(pk=tenant.pk), timezone.now()
    row.filter(suspended_at=None).update(suspended_at=now)
    if row.filter(deleting_since=None).update(deleting_since=now):
        audit_install(actor, "delete", tenant, tenant.slug)
    tenant.refresh_from_db(fields=["suspended_at", "deleting_since"])
    wake(DELETE_TASK, tenant.pk, "")


def resume_deletions() -> None:
    """Also of what a killed `import-tenant` left."""
    now = timezone.now()
    unfinished = Tenant.objects.filter(move=Tenant.Move.IMPORTING, deleting_since=None)
    unfinished.filter(suspended_at__lt=now - IMPORT_ABANDONED_AFTER).update(deleting_since=now)
    for tenant_id in Tenant.objects.exclude(deleting_since=None).values_list("pk", flat=True):
        wake(DELETE_TASK, tenant_id, "")


def delete_some(tenant_id: str) -> None:
    tenant = Tenant.objects.filter(pk=tenant_id).exclude(deleting_since=None)
    if not tenant.exists():
        return
    stop_at = time.monotonic() + WORK_SECONDS
    for model in referrers_first():
        rows = model.objects.filter(tenant_id=tenant_id)
        while batch := list(rows.values_list("pk", flat=True)[:BATCH]):
            with transaction.atomic():
                rows.filter(pk__in=batch).delete()
            if time.monotonic() >= stop_at:
                wake(DELETE_TASK, tenant_id, "")
                return
    delete_files(tenant_id)  # those left by a process that was killed
    with transaction.atomic():
        tenant.delete()
    compact_index()


def delete_files(tenant_id: str) -> None:
    storage.delete_tree(f"attachments/{tenant_id}")
    shutil.rmtree(upgrading_folder(tenant_id), ignore_errors=True)


def upgrading_folder(tenant_id: str) -> Path:
    """Where an import keeps the rows of an earlier release's file while it migrates them."""
    return Path(settings.THROUGHLINE_HOME, f".upgrading-{tenant_id}")


def referrers_first() -> list[type[TenantOwned]]:
    """The models, each before those that it refers to, so that no batch cascades into unbounded deletes."""
    owned = [model for model in apps.get_models() if issubclass(model, TenantOwned) and not model._meta.proxy]
    order = TopologicalSorter[type[TenantOwned]](dict.fromkeys(owned, ()))
    for model in owned:
        for field in model._meta.concrete_fields:
            if isinstance(field, models.ForeignKey) and field.remote_field.on_delete is not models.SET_NULL:
                target = field.remote_field.model
                if issubclass(target, TenantOwned) and target is not model:
                    order.add(target, model)
    return list(order.static_order())
