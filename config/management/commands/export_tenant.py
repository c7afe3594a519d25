from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from config.database.schema import require_migrated
from config.ops.data.command import DataCommand
from config.ops.terminal import command_line, one_tenant
from config.ops.transfer import handover
from config.ops.transfer.exporting import Export
from config.ops.transfer.guards import require_servers_key
from config.ops.transfer.passphrase import new_passphrase
from config.ops.transfer.sealed_file import require_new
from sessions_app.models import Tenant
from sessions_app.scoping import tenant_scope


class Command(DataCommand):
    help = "Write one tenant, with its files and secrets, to a sealed file. The server may be running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("slug")
        parser.add_argument("file", type=Path, help="a new file")
        step = parser.add_mutually_exclusive_group()
        step.add_argument(
            "--move", action="store_true", help="suspend the tenant first, and hold the messages that arrive"
        )
        step.add_argument(
            "--rest", action="store_true", help="end a move: stop receiving, and write what was held"
        )
        parser.add_argument(
            "--allow-unreadable",
            action="store_true",
            help="leave out lost files, and secrets whose key is lost",
        )

    def handle(self, *args: Any, slug: str, file: Path, move: bool, rest: bool, **options: Any) -> None:
        require_migrated()
        tenant, path = one_tenant(slug), file.expanduser().resolve()
        require_new(path)
        passphrase = new_passphrase()
        export = Export(tenant, self.say, allow_unreadable=options["allow_unreadable"])
        with tenant_scope(tenant.pk):
            if (move or rest) and not options["allow_unreadable"]:
                require_servers_key()  # before the tenant is stopped
            if rest:
                for warning in handover.write_rest(tenant, export, path, passphrase, self.say):
                    self.warn(warning)
                advice = "Import it in the new install now, which then serves the tenant."
            elif move:
                self._move(tenant, export, path, passphrase)
                advice = "Import it in the new install and send the webhooks there. Then export with --rest."
            else:
                handover.require_settled(tenant)
                export.write(path, passphrase)
                advice = "" if tenant.suspended_at else "It is a copy. To move a tenant in use, pass --move."
        if export.unreadable_secrets or export.unreadable_files:
            self.warn(
                f"Left out: {export.unreadable_secrets:,} secrets and {export.unreadable_files:,} files."
            )
        self.say(f"Wrote {path} ({path.stat().st_size / 1e6:,.1f} MB). {advice}".strip())

    def _move(self, tenant: Tenant, export: Export, path: Path, passphrase: str) -> None:
        try:
            handover.leave(tenant, self.say)
            export.write(path, passphrase)
        except BaseException:
            if tenant.move == Tenant.Move.LEAVING:
                resume = command_line("resume-tenant", tenant.slug)
                self.warn(
                    f"The tenant stays suspended. Run this again, or call the move off with `{resume}`."
                )
            raise
