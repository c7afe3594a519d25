from typing import Any

from django.core.management.commands import migrate

from config.database.schema import create_tables_if_empty, is_current
from sessions_app.models import Tenant
from sessions_app.scoping import tenant_scope
from sessions_app.usage.pricing import price_warnings

_NOT_SIMPLY_TO_THE_END = ("app_label", "plan", "check_unapplied", "fake", "prune", "run_syncdb")


class Command(migrate.Command):
    help = "Upgrade the database. It then names the agents that need prices."

    def handle(self, *args: Any, **options: Any) -> None:
        is_plain = not any(options[name] for name in _NOT_SIMPLY_TO_THE_END)
        if is_plain and create_tables_if_empty() and options["verbosity"]:
            self.stdout.write("The database was empty, and now has the latest tables.")
        super().handle(*args, **options)
        if not is_current():  # it was asked for a plan, or for an earlier migration
            return
        # At any verbosity, since `serve` migrates quietly and its agents may have stopped answering.
        for tenant in Tenant.objects.filter(deleting_since=None).order_by("slug"):
            with tenant_scope(tenant.pk):
                for warning in price_warnings(tenant):
                    self.stdout.write(self.style.WARNING(f"Tenant {tenant.slug}: {warning}"))
