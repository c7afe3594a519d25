import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.unscoped import Client


@pytest.fixture
def metrics_text(install, settings):
    settings.THROUGHLINE_METRICS_TOKEN = "the-token"
    return lambda: Client().get("/metrics", headers={"Authorization": "Bearer the-token"}).text


@pytest.fixture
def scrape(metrics_text):
    def scrape():
        """By name, then by the labels' values in the order of their names."""
        found = {}
        for family in text_string_to_metric_families(metrics_text()):
            for sample in family.samples:
                labels = " ".join(value for _, value in sorted(sample.labels.items()))
                found.setdefault(sample.name.removeprefix("throughline_"), {})[labels] = sample.value
        return found

    return scrape
