"""What an agent is sent when only a prompt can refresh its cache. docs/external-agents.md publishes it."""

NUDGE_TEXT = "[keep-warm] Automatic cache refresh. Use no tools and reply with only: ok"


def is_nudge_text(prompt: str) -> bool:
    return prompt.strip() == NUDGE_TEXT
