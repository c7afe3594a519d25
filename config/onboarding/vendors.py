"""What a model key tells about where it belongs. Pure."""

import re
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Vendor:
    key_pattern: str
    backend: str
    base_url: str
    usual_model: str = ""  # a pattern, since names change faster than releases

    def usual_among(self, models: Sequence[str]) -> str | None:
        """`models` has the newest first."""
        return next((name for name in models if re.fullmatch(self.usual_model, name)), None)


# Only forms that one vendor alone uses. Many have a bare "sk-", and a guess would hand the key to a stranger.
VENDORS = [
    Vendor(r"sk-ant-", "anthropic", "https://api.anthropic.com", r"claude-sonnet-.*"),
    Vendor(
        r"sk-(proj-|svcacct-|\w{20}T3BlbkFJ)",  # older keys have "OpenAI" in base64 in their middle
        "openai",
        "https://api.openai.com/v1",
        r"gpt-[\d.]+o?-(luna|mini)",  # Luna took the place of mini
    ),
    Vendor(r"sk-or-", "openai", "https://openrouter.ai/api/v1", r"openrouter/auto"),
    Vendor(
        r"AIza|AQ\.",
        "openai",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        r"(models/)?gemini-flash-latest",
    ),
    Vendor(r"gsk_", "openai", "https://api.groq.com/openai/v1"),
    Vendor(r"xai-", "openai", "https://api.x.ai/v1"),
]


def vendor_of(key: str) -> Vendor | None:
    return next((vendor for vendor in VENDORS if re.match(vendor.key_pattern, key)), None)
