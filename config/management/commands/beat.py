from typing import Any

from config.runtime import process
from config.runtime.part_command import PartCommand


class Command(PartCommand):
    help = "Ask the workers for their sweeps, as one process of a cluster. A second one does no harm."

    def part(self, **options: Any) -> process.ProcessPart:
        return process.beat()
