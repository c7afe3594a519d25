from sessions_app.core.waking import FairBatch
from sessions_app.models import Agent, Turn
from sessions_app.tasks import sweep_turns
from tests.support.factories import AgentFactory, TenantFactory


def test_a_batch_reaches_past_those_who_crowd_it_and_tenants_take_turns(install):
    tenants = [TenantFactory(slug=slug) for slug in ("a", "b", "quiet")]
    for tenant, count in zip(tenants, (20, 20, 1), strict=True):
        for number in range(count):
            AgentFactory(tenant=tenant, slug=f"{tenant.slug}{number:02}")

    batch = FairBatch(lambda: Agent.objects.order_by("slug").values_list("tenant_id", "slug"), size=16)

    assert [slug for _, slug in batch()] == [
        "a00",
        "b00",
        "quiet00",
        "a01",
        "b01",
        "a02",
        "b02",
        "a03",
        "b03",
    ]


def test_a_sweep_adds_few_calls_to_a_broker_that_has_a_backlog(api, workers):
    for number in range(60):
        api.post("/messages", {"chat_id": f"c{number}", "text": "hello"})

    sweep_turns()
    assert Turn.objects.exclude(woken_at=None).count() == 10

    workers.lose_messages()
    sweep_turns()
    assert not Turn.objects.filter(woken_at=None)


def test_a_sweeps_lost_call_is_made_again_after_five_seconds(api, workers, clock):
    api.post("/messages", {"chat_id": "c1", "text": "hello"})
    sweep_turns()
    first = Turn.objects.get().woken_at
    workers.lose_messages()

    clock.advance(seconds=4)
    sweep_turns()
    assert Turn.objects.get().woken_at == first

    clock.advance(seconds=1)
    sweep_turns()
    assert Turn.objects.get().woken_at > first
