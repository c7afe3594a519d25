import socket
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.db import connection

from config.first_start import set_up_if_new
from config.schema import migrate

_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Command(BaseCommand):
    help = "Migrate, then run the web server, a Celery worker and beat in this process."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000, help="0 picks a free one")

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        from config import embedded

        # First, so that a port in use cannot spoil the one showing of the password.
        listener = _listen(host, port)
        url_host = _ANY_ADDRESS.get(host, host)
        url_host = f"[{url_host}]" if ":" in url_host else url_host
        settings.ALLOWED_HOSTS.append(url_host)
        url = f"http://{url_host}:{listener.getsockname()[1]}"

        migrate(upgrade=True)
        self.stdout.write(f"{set_up_if_new(url)}\nThroughline is serving on {url}. Ctrl-C stops it.")
        self.stdout.flush()
        connection.close()
        if embedded.run(listener):
            raise CommandError("The worker stopped unexpectedly; see the log above.")


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise CommandError(f"Cannot listen on {host}:{port}: {error}. See --host and --port.") from None
    # Connections inherit this. asyncio sets it only on sockets that it made itself.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
