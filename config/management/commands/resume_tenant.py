from argparse import ArgumentParser
from typing import Any

from config.database.schema import require_migrated
from config.ops.data.command import DataCommand
from config.ops.terminal import one_tenant
from config.ops.transfer import handover
from sessions_app.scoping import tenant_scope


class Command(DataCommand):
    help = "Serve a suspended tenant in this install again. It also calls off a move."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("slug")
        how = parser.add_mutually_exclusive_group()
        how.add_argument(
            "--force", action="store_true", help="although a move has got so far that the other install could"
        )
        how.add_argument(
            "--listen",
            action="store_true",
            help="only open its sockets, as a step of its move to this install",
        )

    def handle(self, *args: Any, slug: str, force: bool, listen: bool, **options: Any) -> None:
        require_migrated()
        tenant = one_tenant(slug)
        with tenant_scope(tenant.pk):
            if listen:
                handover.listen(tenant)
                self.say(f"The sockets of {tenant.slug} are open here, and what they get is held.")
            else:
                handover.resume(tenant, force=force)
                handover.finish(tenant, self.say)
                self.say(f"{tenant.slug} is served here.")
