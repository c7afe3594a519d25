"""Making metrics from rows, each of which has its labels' values and then a number."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from prometheus_client.core import GaugeMetricFamily, Metric

_QUANTILES = (0.5, 0.9, 0.99)


def gauge(name: str, about: str, labels: Sequence[str], rows: Iterable[Sequence[Any]]) -> Metric:
    family = GaugeMetricFamily(f"throughline_{name}", about, labels=labels)
    for *names, value in rows:
        family.add_metric([str(one) for one in names], value)
    return family


def tally(name: str, about: str, labels: Sequence[str], rows: Iterable[tuple[str, ...]]) -> Metric:
    """Its rows have no number, and are counted."""
    return gauge(name, about, labels, [(*names, count) for names, count in Counter(rows).items()])


def quantiles(name: str, about: str, labels: Sequence[str], rows: Iterable[Sequence[Any]]) -> Metric:
    family = Metric(f"throughline_{name}", about, "summary")
    groups: defaultdict[tuple[str, ...], list[float]] = defaultdict(list)
    for *names, value in rows:
        groups[tuple(names)].append(value)
    for group, values in groups.items():
        values.sort()
        for share in _QUANTILES:
            named = dict(zip(labels, group, strict=True), quantile=str(share))
            family.add_sample(family.name, named, values[int(share * len(values))])
    return family
