import logging
import socket
from argparse import ArgumentParser
from typing import Any

from config.runtime import process
from config.runtime.part_command import PartCommand, add_address_arguments, allow_url, listen

logger = logging.getLogger(__name__)


class Command(PartCommand):
    help = "Serve HTTP and WebSockets, as one process of a cluster."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_address_arguments(parser)
        parser.add_argument("--fd", type=int, help="an inherited socket that is listening already")

    def part(self, **options: Any) -> process.ProcessPart:
        host, inherited = options["host"], options["fd"]
        listener = listen(host, options["port"]) if inherited is None else socket.socket(fileno=inherited)
        logger.info("Serving on %s.", allow_url(host, listener))
        return process.web(listener)
