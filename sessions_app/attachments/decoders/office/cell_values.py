"""A cell's value as its number format shows it. Dates are always ISO 8601, which no reader can mistake."""

import re
from datetime import datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|[#0?][#0?,]*(?:\.[#0?]*)?|.', re.DOTALL)
_EXACT = Context(prec=1000, rounding=ROUND_HALF_UP)


def shown(value: object, number_format: str) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            return _number(value, number_format)
        case datetime():
            return str(value.date() if value.time() == time() else value)
        case timedelta():
            minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
            return f"{'-' * (value < timedelta())}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)


def _number(value: float, number_format: str) -> str:
    """A format that is not understood, such as a fraction or a scale of thousands, gives the plain value."""
    plain = f"{value:.15g}" if isinstance(value, float) else str(value)  # Excel keeps 15 digits
    tokens = _TOKEN.findall(number_format)
    tokens = tokens[: tokens.index(";")] if ";" in tokens else tokens  # the part for positive numbers
    places = [token for token in tokens if token[0] in "#0?"]
    is_conditional = any(token.startswith(("[<", "[>", "[=")) for token in tokens)
    if not places or is_conditional or {"/", "E", "e", ","} & set(tokens) or places[-1].endswith(","):
        return plain
    if len(places) > 1:  # a telephone number or a postcode, whose leading zeros matter
        return plain.zfill("".join(places).count("0")) if isinstance(value, int) else plain
    whole, _, fraction = places[0].partition(".")
    size = abs(Decimal(plain)) * 100 ** tokens.count("%")
    rounded = size.quantize(Decimal(10) ** -len(fraction), context=_EXACT)
    digits, _, decimals = format(rounded, ",f" if "," in whole else "f").partition(".")
    decimals = decimals.rstrip("0").ljust(fraction.count("0"), "0")
    number = digits.zfill(whole.count("0")) + (decimals and f".{decimals}")
    text = "".join(number if token == places[0] else _literal(token) for token in tokens)
    return "-" * (value < 0) + text.strip()


def _literal(token: str) -> str:
    if token.startswith("[$"):  # a currency, and then its locale
        return token[2:-1].partition("-")[0]
    return "" if token[0] in "[_*" else token.removeprefix("\\").strip('"')
