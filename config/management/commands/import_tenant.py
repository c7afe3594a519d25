from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from config.database.schema import migrate
from config.ops.data.command import DataCommand
from config.ops.terminal import command_line, terminal_safe
from config.ops.transfer import handover
from config.ops.transfer.importing import import_tenant, read_manifest
from config.ops.transfer.passphrase import given_passphrase
from config.ops.transfer.sealed_file import Reader
from sessions_app.models import Tenant
from sessions_app.scoping import tenant_scope


class Command(DataCommand):
    help = "Add the tenant from a file that `export-tenant` wrote. The server may be running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--slug", default="", help="another slug for it, which changes its webhook URLs")
        parser.add_argument(
            "--suspended", action="store_true", help="keep it suspended, as the other install still serves it"
        )

    def handle(self, *args: Any, file: Path, slug: str, suspended: bool, **options: Any) -> None:
        try:
            self._import(Reader(file.expanduser()), slug.strip().lower(), suspended=suspended)
        except CommandError as error:  # it may quote the file
            raise CommandError(terminal_safe(str(error))) from error

    def say(self, line: str) -> None:
        super().say(terminal_safe(line))

    def _import(self, reader: Reader, slug: str, *, suspended: bool) -> None:
        reader.unlock(given_passphrase())
        manifest = read_manifest(reader)
        migrate(upgrade=False)
        if manifest.kind == "rest":
            if slug or suspended:
                raise CommandError("This is the rest of a move, which takes neither --slug nor --suspended.")
            with tenant_scope(manifest.tenant_id):
                handover.finish(tenant := handover.take_rest(reader, manifest, self.warn), self.say)
            return self.say(f"The move is complete: {tenant.slug} is served here.")
        missing = import_tenant(reader, manifest, slug or manifest.slug, self.say, suspended=suspended)
        tenant = Tenant.objects.get(pk=manifest.tenant_id)
        if missing:
            self.warn(terminal_safe("\n- ".join(["Missing in this install:", *missing])))
        if tenant.move:
            state = (
                f"It holds what arrives. Run `{command_line('resume-tenant', tenant.slug, '--listen')}` and "
                "send its webhooks here. Then export with --rest, and import that."
            )
        elif tenant.suspended_at:
            state = f"It is suspended until you run `{command_line('resume-tenant', tenant.slug)}`."
        else:
            state = "It is served here, so the install that it came from must not serve it."
        return self.say(f"Imported {tenant.slug}. {state}")
