from argparse import ArgumentParser
from typing import Any

from config.runtime import process
from config.runtime.part_command import PartCommand
from sessions_app.core.waking import QUEUES


class Command(PartCommand):
    help = "Run a Celery worker, as one process of a cluster."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--queues", nargs="+", action="extend", choices=QUEUES, help="by default, all")

    def part(self, **options: Any) -> process.Part:
        return process.worker(options["queues"])
