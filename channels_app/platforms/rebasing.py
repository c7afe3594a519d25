"""Applying a channel's api_base to a complete URL."""

import re

_ORIGIN = re.compile(r"[^/?#]*//[^/?#]*")


def rebased(url: str, api_base: str) -> str:
    """The same path and query under `api_base`."""
    origin = _ORIGIN.match(url)
    if not origin or not api_base or url.startswith(f"{api_base}/"):
        return url
    return api_base + url[origin.end() :]
