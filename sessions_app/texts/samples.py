"""Previews: a text with made-up values."""

from sessions_app.models import Tenant
from sessions_app.texts.catalogue import TEXTS
from sessions_app.texts.menu import command_list
from sessions_app.texts.placeholders import fill
from sessions_app.texts.speaking import say
from sessions_app.texts.text import Text

_VALUES: dict[str, object] = {
    "name": "Alice",
    "id": "52814",
    "code": "K7QM2XPD",
    "account": "“Alice” (Telegram, 52814)",
    "count": 3,
    "limit": 20,
    "number": 1,
    "messages": 5,
    "size": 20,
    "nth": 2,
    "percent": 12,
    "hours": 24,
    "minutes": 30,
    "seconds": 90,
    "age": "2h",
    "times": "09:00",
    "cron": "*/5 * * * *",
    **dict.fromkeys(("time", "next", "end"), "2026-03-02 09:00"),
    **dict.fromkeys(("title", "text", "start", "what", "words"), "Order 1042"),
    **dict.fromkeys(("total", "total_tokens", "used"), "24,000"),
    **dict.fromkeys(("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"), "6,000"),
    "window": "200,000",
    "model": "small",
    "backend": "http",
    "tool": "Refund order",
    "fact": "Lives in Oslo",
    "before": "Lives in Bergen",
    "link": "https://bots.example.com/files/6a7f",
    "zone": "Asia/Shanghai",
    "zones": "America/Chicago",
    "in_use": "BST",
    "typed": "GMT",
    "one": "2026-03-02",
    "other": "2026-03-09",
    "passed": "2026-03-02",
    "later": "2026-03-09",
    "day": "Monday",
    "month": "March",
}
# By the start of a text's key.
_VALUES_IN: dict[str, dict[str, object]] = {
    "file_too_large": {"limit": "20 MB"},
    **{start: {"name": "report.pdf"} for start in ("file_named", "sent_file", "web_empty_file")},
    **{start: {"time": "04:00"} for start in ("reset_daily", "time_am", "time_pm")},
    **{start: {"day": 31} for start in ("remind_short_month", "schedule_monthly", "schedule_yearly")},
    "remind_bad_cron": {"problem": "Bad minute"},
    "job_not_scheduled": {"problem": "schedule: This field is required."},
}
# Placeholders that hold another text.
_TEXTS = {
    "duration": "time_hours",
    "span": "time_hours",
    "job": "job_active",
    "schedule": "schedule_once",
    "days": "schedule_daily",
    "question": "remind_what_time",
    "problem": "file_no_text",
    "conversation": "sessions_entry_recent",
    "state": "keepwarm_state_armed",
}


def preview(tenant: Tenant, text: Text, wording: str | None) -> str:
    """Inside `speaking_for`. Without a wording, of the default."""
    return fill(wording or text.default_wording, samples_for(tenant, text))


def samples_for(tenant: Tenant, text: Text) -> dict[str, object]:
    own = next((values for start, values in _VALUES_IN.items() if text.key.startswith(start)), {})
    return {name: own[name] if name in own else _sample(tenant, name) for name in text.placeholders}


def _sample(tenant: Tenant, name: str) -> object:
    if name == "commands":
        return command_list(tenant)
    return say(key, **samples_for(tenant, TEXTS[key])) if (key := _TEXTS.get(name)) else _VALUES[name]
