"""Reading the process's variables, with errors that name the variable."""

import resource
from ipaddress import ip_network
from typing import Any, cast
from urllib.parse import urlsplit

import environ

DISCOVERY_PATH = "/.well-known/openid-configuration"
_ISSUER_CHARS = 200  # the column's width


class Environment(environ.Env):
    def get_value(self, var: str, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().get_value(var, *args, **kwargs)
        except ValueError:
            raise environ.ImproperlyConfigured(f"{var} must be a number, not {self.ENVIRON[var]!r}") from None

    def comma_separated(self, name: str) -> list[str]:
        """Read raw, since django-environ takes a value that starts with "$" for another variable's name."""
        return [item.strip() for item in self.ENVIRON.get(name, "").split(",") if item.strip()]

    def addresses(self, name: str) -> list[str]:
        """Validated here, since a host name or a mistyped range would silently match no address."""
        try:
            return [str(ip_network(item, strict=False)) for item in self.comma_separated(name)]
        except ValueError as error:
            raise environ.ImproperlyConfigured(
                f"{name} takes IP addresses and CIDR ranges: {error}"
            ) from None

    def choice(self, name: str, choices: tuple[str, ...], default: str) -> str:
        if (value := self.ENVIRON.get(name, "").strip().lower() or default) not in choices:
            raise environ.ImproperlyConfigured(f"{name} must be one of {', '.join(choices)}")
        return value

    def issuer(self, name: str) -> str:
        """An OpenID provider's. People often paste the address of its discovery document."""
        url: str = self.ENVIRON.get(name, "").strip().removesuffix(DISCOVERY_PATH).rstrip("/")
        if url and not (is_private_in_transit(url) and len(url) <= _ISSUER_CHARS):
            raise environ.ImproperlyConfigured(
                f"{name} must look like https://id.example.com, in at most {_ISSUER_CHARS} characters"
            )
        return url

    def switch(self, name: str, default: bool) -> bool:
        """For a guard, which `bool` would turn off at any word that it does not know."""
        on, off = ("true", "yes", "on", "1"), ("false", "no", "off", "0")
        return self.choice(name, on + off, str(default).lower()) in on

    def server_url(self, name: str) -> str:
        """Validated here, since a later error could show an unencoded password as a host or port."""
        url = self.str(name, "").strip()
        try:
            parts = urlsplit(url)
            for host in parts.netloc.rpartition("@")[2].split(","):
                urlsplit(f"//{host}").port  # noqa: B018 (it raises)
            if parts.netloc and "@" in parts.path + parts.fragment:
                raise ValueError
        except ValueError:
            raise environ.ImproperlyConfigured(
                f"{name} cannot be read. Write it as scheme://user:password@host:port/name, with the "
                "password percent-encoded."
            ) from None
        return cast("str", url)


def is_private_in_transit(url: str) -> bool:
    """Whether it is reached over TLS, or without leaving this machine."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    is_local = parts.hostname in ("localhost", "127.0.0.1", "::1")
    return bool(parts.hostname) and (parts.scheme == "https" or (parts.scheme == "http" and is_local))


def raise_open_file_limit() -> int:
    """Returns the limit. The usual one is low only for the sake of `select`, which nothing here uses."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 10_240 if hard == resource.RLIM_INFINITY else min(hard, 65_536)  # macOS allows no more
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    return max(soft, wanted)
