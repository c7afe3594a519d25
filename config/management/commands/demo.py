import logging
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from config.database.schema import migrate
from config.ops.demo.stories import SLUG, fill_demo_tenant
from sessions_app.models import Tenant


class Command(BaseCommand):
    help = f"Fill the tenant {SLUG} with two weeks of made-up conversations. It calls no platform or model."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--customers", type=int, default=24, help="beside the fixed stories")

    def handle(self, *args: Any, customers: int, **options: Any) -> None:
        if not 0 <= customers <= 1000:
            raise CommandError("--customers takes 0 to 1000.")
        migrate(upgrade=False)
        if Tenant.objects.filter(slug=SLUG).exists():
            raise CommandError(f"The tenant {SLUG} exists already. Delete it in the admin to start again.")
        settings.THROUGHLINE_PACE_SENDS = False
        logging.disable(logging.WARNING)  # some of its deliveries fail on purpose
        try:
            fill_demo_tenant(customers)
        finally:
            logging.disable(logging.NOTSET)
        self.stdout.write(f"Filled the tenant {SLUG}. Its people and conversations are made up. See /admin/.")
