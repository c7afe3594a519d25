"""How content that is not typed text reads to the model, in the same words on every platform."""


def described(kind: str, *details: str) -> str:
    """As in "[sticker: 👍]" or "[contact: Ada, +44 20 7946 0000]"."""
    said = ", ".join(dict.fromkeys(filter(None, map(str.strip, details))))
    return f"[{kind}: {said}]" if said else f"[{kind}]"


def location(latitude: float | str, longitude: float | str, *names: str) -> str:
    return described("location", *names, f"latitude {latitude}", f"longitude {longitude}")


def link(label: str, address: str) -> str:
    return f"{label} ({address})" if label and address and label != address else label or address
