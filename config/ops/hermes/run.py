"""What every step of an import is given."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from django.db import transaction

from config.ops.hermes.channels import Channels
from config.ops.hermes.home import Home
from config.ops.hermes.report import Report
from config.ops.hermes.routes import Routes
from config.ops.hermes.store import Store
from sessions_app.models import Tenant


@dataclass(frozen=True)
class Run:
    tenant: Tenant
    channels: Channels
    home: Home
    store: Store
    routes: Routes
    report: Report
    host_zone: str  # of the machine that hermes-agent ran on; empty means the tenant's
    is_dry: bool

    @contextmanager
    def step(self) -> Iterator[None]:
        """A short transaction. A dry run rolls back each step, so as not to block a running server."""
        with transaction.atomic():
            yield
            if self.is_dry:
                transaction.set_rollback(True)
