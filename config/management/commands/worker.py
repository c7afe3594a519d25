from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from config.runtime import process
from config.runtime.children import supervise
from config.runtime.part_command import PartCommand, require_ready
from sessions_app.core.waking import QUEUES


class Command(PartCommand):
    help = "Run a Celery worker for a cluster, in one process or several."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--queues", nargs="+", action="extend", choices=QUEUES, help="by default, all")
        parser.add_argument(
            "--processes", type=int, default=1, metavar="N", help="each computes on one core; 1 by default"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        count, queues = options["processes"], options["queues"]
        if count < 1:
            raise CommandError("--processes must be at least 1.")
        if count == 1:
            super().handle(*args, **options)
            return
        require_ready()
        supervise([["worker", *(["--queues", *queues] if queues else [])]] * count)

    def part(self, **options: Any) -> process.ProcessPart:
        return process.worker(options["queues"])
