from django.utils import timezone
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from config.web.metrics import recent, state, usage
from sessions_app.models import Tenant
from sessions_app.scoping import all_tenants


class DatabaseCollector(Collector):
    def collect(self) -> list[Metric]:
        now = timezone.now()
        with all_tenants():
            slugs = dict(Tenant.objects.values_list("pk", "slug"))
            return [*state.metrics(now), *recent.metrics(now, slugs), *usage.metrics(now, slugs)]
