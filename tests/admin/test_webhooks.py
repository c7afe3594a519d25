import re

import pytest
from standardwebhooks import Webhook as Verifier

from sessions_app.admin.common import waiting
from sessions_app.models import AuditEntry, Membership, Webhook, WebhookSend
from tests.fakes.receiver import FakeReceiver
from tests.support.admin import errors, logged_in, page_of, press, submit, url, words
from tests.support.factories import AgentFactory, make_staff

TOKEN = "t0ken-in-the-url"


@pytest.fixture
def receiver(workers, monkeypatch):
    monkeypatch.setattr(waiting, "release_connection", workers.run)  # while a page waits for the outcome
    with FakeReceiver() as fake:
        yield fake


def add(client, tenant, target, **fields):
    return submit(client, url(Webhook, "add"), tenant=tenant.pk, url=f"{target}/{TOKEN}", **fields)


def secret_on(page):
    return re.search(r"whsec_[\w+/=]+", page.text)[0]


def verify(secret, request):
    return Verifier(secret).verify(request.body, dict(request.headers))


def test_an_endpoint_is_added_tested_mended_and_its_event_resent(staff, tenant, receiver):
    secret = secret_on(add(staff, tenant, receiver.url, description="CRM", event_types=["job.ran"]))
    webhook = Webhook.objects.get()
    assert (webhook.description, webhook.event_types, webhook.with_content) == ("CRM", ["job.ran"], True)
    assert "answered HTTP 204" in words(press(staff, webhook, "test"))
    assert verify(secret, receiver.requests[0])["type"] == "webhook.test"

    receiver.status = 410
    page = press(staff, webhook, "test")
    assert "It failed: HTTP 410." in words(page)
    assert Webhook.objects.get().health.reason in words(page, "panel")
    first = WebhookSend.objects.get(state="sent")
    assert "Enable it first" in words(press(staff, first, "resend"))

    receiver.status = 200
    press(staff, webhook, "enable")
    assert "answered HTTP 200" in words(press(staff, first, "resend"))
    assert receiver.ids().count(first.event_id) == 2

    rotated = secret_on(press(staff, webhook, "rotate_secret", overlap=1))
    press(staff, webhook, "test")
    assert rotated != secret
    assert verify(rotated, receiver.requests[-1]) == verify(secret, receiver.requests[-1])
    shown = page_of(staff, webhook).text + str(list(AuditEntry.objects.values()))
    assert [hidden for hidden in (secret, rotated, TOKEN) if hidden in shown] == []

    staff.post(url(Webhook, "delete", webhook.pk), {"post": "yes"})
    assert Webhook.objects.count() == WebhookSend.objects.count() == 0


def test_only_a_reader_of_that_tenant_can_point_content_at_a_url(staff, tenant, receiver):
    user = make_staff(tenant, reads_transcripts=False)
    Membership.objects.create(tenant=AgentFactory().tenant, user=user, role="owner", reads_transcripts=True)
    blind = logged_in(user)
    assert "will not hold what was said" in words(add(blind, tenant, receiver.url))
    path = url(Webhook, "change", Webhook.objects.get().pk)

    def after(client, **changes):
        assert submit(client, path, **changes).status_code == 302
        return Webhook.objects.get().with_content, Webhook.objects.get().url

    assert after(staff, description="CRM") == (False, f"{receiver.url}/{TOKEN}")
    assert after(staff, url=f"{receiver.url}/a") == (True, f"{receiver.url}/a")
    assert after(blind, description="Shop") == (True, f"{receiver.url}/a")
    assert after(blind, url=f"{receiver.url}/b") == (False, f"{receiver.url}/b")


def test_the_apis_rules_hold_and_each_role_has_its_buttons(staff, tenant, receiver, settings):
    assert "https://" in errors(add(staff, tenant, "crm"))["url"][0]
    settings.THROUGHLINE_PRIVATE_HOSTS = []
    refused = add(staff, tenant, receiver.url)
    assert "THROUGHLINE_PRIVATE_HOSTS" in errors(refused)["url"][0]
    assert TOKEN not in refused.text
    settings.THROUGHLINE_PRIVATE_HOSTS, settings.THROUGHLINE_MAX_WEBHOOKS = ["127.0.0.1"], 1
    add(staff, tenant, receiver.url)
    assert "may have 1 webhooks" in words(add(staff, tenant, receiver.url))

    webhook = Webhook.objects.get()
    for role, allowed in {"viewer": [], "operator": ["test"]}.items():
        client = logged_in(make_staff(tenant, role=role))
        assert receiver.url in words(page_of(client, webhook))
        pressed = {name: press(client, webhook, name) for name in ("test", "rotate_secret", "disable")}
        assert [name for name, page in pressed.items() if page.status_code != 403] == allowed
        assert client.post(url(Webhook, "change", webhook.pk)).status_code == 403
