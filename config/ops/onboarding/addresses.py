"""The addresses that the operator gives to `init`."""

import httpx2
from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.management import CommandError

from sessions_app.outbound.guard import PrivateAddress, check_destination
from sessions_app.outbound.routing import checked_addresses
from sessions_app.outbound.urls import port_of, validate_base_url


def base_url(typed: str, what: str) -> str:
    """One without a scheme gets https, unless it is plainly on a private network."""
    url = (typed if "://" in typed else f"https://{typed}").rstrip("/")
    try:
        validate_base_url(url)
        if "://" not in typed:
            check_destination(*_host_and_port(url), [], [])
    except ValidationError as error:
        raise CommandError(f"{what}: {error.messages[0]}") from None
    except PrivateAddress:
        return url.replace("https", "http", 1)
    return url


class PrivateHosts:
    """Allows private addresses in this process, since the operator who runs `init` typed them."""

    def __init__(self) -> None:
        self._entries: dict[tuple[str, int], str] = {}

    def allow(self, url: str) -> None:
        try:
            checked_addresses(*(place := _host_and_port(url)))
        except PrivateAddress as refusal:
            self._entries[place] = refusal.target
            settings.THROUGHLINE_PRIVATE_HOSTS = [*settings.THROUGHLINE_PRIVATE_HOSTS, refusal.target]

    def needed_for(self, *urls: str) -> list[str]:
        """The hosts to allow permanently for these URLs, without those that were only tried."""
        places = dict.fromkeys(_host_and_port(url) for url in urls if url)
        return [self._entries[place] for place in places if place in self._entries]


def _host_and_port(url: str) -> tuple[str, int]:
    parsed = httpx2.URL(url)
    return parsed.raw_host.decode(), port_of(parsed)
