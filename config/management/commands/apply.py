import os
import sys
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from config.database.schema import migrate
from config.ops.tenant_file.applying import Report, apply_document
from config.ops.tenant_file.reading import TenantFileError, read_document


class Command(BaseCommand):
    help = "Create or update a tenant from a YAML or JSON file, all or nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", help="the tenant file, or - for standard input")
        parser.add_argument("--dry-run", action="store_true", help="check the file and change nothing")

    def handle(self, *args: Any, file: str, dry_run: bool, **options: Any) -> None:
        try:
            document = read_document(self._read(file), os.environ)
            migrate(upgrade=False)
            report = apply_document(document, dry_run=dry_run)
        except TenantFileError as error:
            problems = "".join(f"\n  {problem}" for problem in error.problems)
            raise CommandError(f"Nothing was applied from {file}:{problems}") from None
        self._show(report)
        if dry_run:
            self.stdout.write("Dry run: nothing was changed.")

    def _read(self, file: str) -> bytes:
        just_past_limit = settings.THROUGHLINE_MAX_BODY_BYTES + 1
        if file == "-":
            return sys.stdin.buffer.read(just_past_limit)
        try:
            with open(file, "rb") as opened:
                return opened.read(just_past_limit)
        except OSError as error:
            raise CommandError(f"Cannot read {file}: {error.strerror}.") from None

    def _show(self, report: Report) -> None:
        for what, change in report.changes.items():
            self.stdout.write(f"{change:<10}{what}")
        for slug, url in report.webhook_urls.items():
            self.stdout.write(f"Webhook for {slug}: {url}")
        for name, key in report.generated_keys.items():
            self.stdout.write(f"API key {name}, shown only now: {key}")
        for warning in report.warnings:
            self.stderr.write(f"Warning: {warning}", self.style.WARNING)
