"""The usage page's CSV: a line for each day, tenant, agent, channel and kind."""

import codecs
import csv

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from sessions_app.admin.common.figures import SPEND, Selection
from sessions_app.conversations.chains.export import csv_cell
from sessions_app.models import UsageDay
from sessions_app.models.usage import TOKEN_COUNTS
from sessions_app.rules.prices import as_money
from sessions_app.usage.totals import UsageTotals

# Named as in the API, and so not translated.
_TEXTS = ("day", "timezone", "tenant", "agent", "channel", "kind", "currency")
_COUNTS = (
    *TOKEN_COUNTS,
    "total_tokens",
    "tokens_estimated",
    "unpriced_tokens",
    "refreshes",
    "misses_avoided",
)
_MONEY = ("cost", "known_cost", "avoided_cost", "net_saving")


def usage_csv(selection: Selection) -> HttpResponse:
    response = HttpResponse(codecs.BOM_UTF8, "text/csv; charset=utf-8")
    days = selection.period.days(selection.zones)
    name = f"usage-{days[0]}-to-{days[-1]}.csv"
    response["Content-Disposition"] = content_disposition_header(True, name) or ""
    writer = csv.writer(response, quoting=csv.QUOTE_ALL)
    writer.writerow((*_TEXTS, *_COUNTS, *_MONEY, "audio_seconds"))
    rows = selection.rows(SPEND).select_related("tenant")
    writer.writerows(map(_line, rows.order_by("day", "tenant__slug", "agent", "channel", "kind").iterator()))
    return response


def _line(row: UsageDay) -> list[object]:
    """An amount that is partly unknown is left empty."""
    tenant, usage = row.tenant, UsageTotals.of_row(row)
    texts = (str(row.day), tenant.timezone, tenant.slug, row.agent, row.channel, row.kind, tenant.currency)
    savings = (as_money(one.nanos, one.lacks_prices) for one in (*usage.avoided_cost, *usage.net_saving))
    counts = (getattr(row, name) for name in _COUNTS)
    return [*map(csv_cell, texts), *counts, row.cost, as_money(row.cost_nanos), *savings, row.audio_seconds]
