import re

import pytest
from django.apps import apps
from django.contrib import admin
from django.urls import reverse

from channels_app.models import Channel
from sessions_app.models import Agent, ApiKey, ResetPolicy, Session, Tenant
from tests.fakes.telegram import FakeTelegram
from tests.support.callers import Api
from tests.support.factories import AgentFactory, UserFactory, make_staff
from tests.support.unscoped import Client

MODELS = [model for model in apps.get_models() if model._meta.app_label.endswith("_app")]
MARKUP = "<script>alert(1)</script>"


def logged_in(user):
    client = Client()
    client.force_login(user)
    return client


def url(model, page, *args):
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{page}", args=args)


def submit(client, path, **changes):
    """Post the page's form as a browser would, with some fields changed."""
    form = client.get(path).context["adminform"].form
    values = {field.name: field.value() for field in form} | changes
    return client.post(path, {name: "" if value is None else value for name, value in values.items()})


def errors(response):
    return response.context["adminform"].form.errors


@pytest.fixture
def staff(tenant, clock):
    return logged_in(make_staff(tenant))


@pytest.fixture
def rows(telegram, api, configure, staff):
    """One row of Acme's in every table."""
    configure(session_reset={"mode": "both"})
    job = {"schedule": "@daily", "text": MARKUP, "session_key": "agent:main:telegram:dm:100"}
    telegram.say(MARKUP, sender_name=MARKUP)
    telegram.say("/compact")
    api.post(f"/jobs/{api.post('/jobs', job).json()['id']}/run")
    telegram.say("/jobs")
    return {model: model.objects.order_by("pk").first() for model in MODELS}


def test_every_model_is_registered():
    assert [model for model in MODELS if not admin.site.is_registered(model)] == []


@pytest.mark.parametrize("role", ["superuser", "editor", "viewer"])
def test_every_page_opens_with_users_text_as_text_and_no_secret(rows, tenant, telegram, model, role):
    users = {
        "superuser": lambda: UserFactory(is_superuser=True),
        "editor": lambda: make_staff(tenant),
        "viewer": lambda: make_staff(tenant, actions=("view",)),
    }
    client, pages = logged_in(users[role]()), ""
    for kind, row in rows.items():
        for path in (
            url(kind, "changelist"),
            url(kind, "changelist") + "?q=a%00",
            url(kind, "change", row.pk),
        ):
            response = client.get(path)
            assert response.status_code == 200, path
            pages += response.text

    assert "&lt;script&gt;alert(1)" in pages
    for hidden in (MARKUP, model.api_key, *telegram.fake.credentials.values(), "gAAAAA"):
        assert hidden not in pages


def test_staff_of_another_tenant_see_nothing(rows):
    client = logged_in(make_staff(AgentFactory(tenant__slug="rival").tenant))

    for kind, row in rows.items():
        listing = client.get(url(kind, "changelist"))
        assert row not in listing.context["cl"].result_list
        assert "acme" not in listing.text + client.get(url(kind, "add")).text
        for page in ("change", "history", "delete"):
            foreign, missing = (client.get(url(kind, page, pk)) for pk in (row.pk, 10**9))
            assert foreign.status_code == missing.status_code != 200, (kind, page)


def test_staff_cannot_write_into_another_tenant(staff, agent):
    theirs = AgentFactory()
    assert "tenant" in errors(
        submit(staff, url(Agent, "add"), tenant=theirs.tenant_id, slug="x", backend="echo")
    )


def test_staff_of_two_tenants_cannot_tie_one_to_the_other(telegram, tenant):
    theirs = AgentFactory()
    client = logged_in(make_staff(tenant, theirs.tenant))
    assert "agent" in errors(submit(client, url(Channel, "change", telegram.channel.pk), agent=theirs.pk))


def test_a_bot_can_be_set_up_from_nothing(workers, model):
    client = logged_in(UserFactory(username="founder", is_superuser=True))
    submit(client, url(Tenant, "add"), slug="acme", timezone="asia/shanghai")
    tenant = Tenant.objects.get(timezone="Asia/Shanghai")
    fields = {"backend": "openai", "model": "m1", "base_url": model.base_url, "api_key": model.api_key}
    submit(client, url(Agent, "add"), tenant=tenant.pk, **fields)
    page = submit(client, url(ApiKey, "add"), tenant=tenant.pk, name="backend")

    api = Api(re.search(r"tl_[\w-]+", page.text)[0], workers)
    answer = "re: [Mon 2027-01-11 18:00 Asia/Shanghai] hello"
    assert api.conversation(api.say("hello")["session"]) == ["hello", answer]
    assert "no-store" in page["Cache-Control"]
    assert api.key not in client.get(url(ApiKey, "change", ApiKey.objects.get().pk)).text
    assert Agent.objects.get().created_by.username == "founder"


def test_a_channel_needs_its_credentials(staff, agent):
    fields = {"tenant": agent.tenant_id, "agent": agent.pk, "platform": "telegram"}

    refused = submit(staff, url(Channel, "add"), credentials='{"bot_token": "1:s3cret"}', **fields)
    assert "secret_token" in errors(refused)["credentials"][0]
    assert "s3cret" not in refused.text

    submit(staff, url(Channel, "add"), credentials='{"bot_token": "1:a", "secret_token": "b"}', **fields)
    assert Channel.objects.get(slug="telegram").credentials == {"bot_token": "1:a", "secret_token": "b"}
    assert errors(
        submit(staff, url(Channel, "add"), credentials='{"bot_token": "1:a", "secret_token": "b"}', **fields)
    )


def test_saving_with_the_secrets_left_empty_keeps_them(staff, agent, telegram):
    assert submit(staff, url(Agent, "change", agent.pk), model="m2").status_code == 302
    assert submit(staff, url(Channel, "change", telegram.channel.pk)).status_code == 302
    assert telegram.say("hello") == ["re: hello"]


def test_a_policy_saved_in_the_admin_is_checked_and_reaches_open_sessions(staff, tenant, api, clock, workers):
    api.say("hello")
    assert "at_hour" in errors(submit(staff, url(ResetPolicy, "add"), tenant=tenant.pk, at_hour=24))
    submit(staff, url(ResetPolicy, "add"), tenant=tenant.pk, idle_minutes=5)
    assert errors(submit(staff, url(ResetPolicy, "add"), tenant=tenant.pk))
    clock.advance(minutes=6)
    workers.sweep()

    assert Session.objects.get().end_reason == "idle"


def test_only_a_channel_without_chats_can_be_deleted(staff, telegram, make_bot):
    unused = make_bot(FakeTelegram(), slug="unused")
    telegram.say("hello")

    assert staff.post(url(Channel, "delete", telegram.channel.pk), {"post": "yes"}).status_code == 403
    assert staff.post(url(Channel, "delete", unused.channel.pk), {"post": "yes"}).status_code == 302
    assert [channel.slug for channel in Channel.objects.all()] == ["telegram"]


def test_a_session_links_to_its_messages(rows, staff):
    page = staff.get(url(Session, "change", rows[Session].pk)).text
    link = re.search(r'href="([^"]+)">Read the messages', page)[1].replace("&amp;", "&")
    assert [message.role for message in staff.get(link).context["cl"].result_list] == ["user", "assistant"]


def test_a_saved_secret_does_not_follow_a_new_url(staff, agent, telegram):
    moved = submit(staff, url(Agent, "change", agent.pk), base_url="https://other.example.com")
    assert list(errors(moved)) == ["api_key"]
    moved = submit(staff, url(Channel, "change", telegram.channel.pk), api_base="https://other.example.com")
    assert list(errors(moved)) == ["credentials"]

    assert telegram.say("hello") == ["re: hello"]
    again = submit(staff, url(Agent, "change", agent.pk), base_url="https://other.example.com", api_key="new")
    assert again.status_code == 302


@pytest.mark.parametrize(("typed", "stored"), [("Telegram", ["telegram"]), ("a, b", ["a", "b"]), ("", [])])
def test_excluded_platforms_are_typed_as_names(staff, tenant, typed, stored):
    submit(staff, url(ResetPolicy, "add"), tenant=tenant.pk, notify_exclude_platforms=typed)
    assert ResetPolicy.objects.get().notify_exclude_platforms == stored


@pytest.mark.parametrize(
    "fields", [{"extra_body": '{"a": NaN}'}, {"mcp_config": "{"}, {"signing_secret": "x"}], ids=str
)
def test_an_agents_bad_setting_is_named(staff, agent, fields):
    assert errors(submit(staff, url(Agent, "change", agent.pk), **fields)).keys() == fields.keys()


def test_a_superuser_can_delete_a_tenant_with_all_that_it_owns(rows, tenant, rival):
    rival.say("hello")
    client = logged_in(UserFactory(is_superuser=True))

    assert client.post(url(Tenant, "delete", tenant.pk), {"post": "yes"}).status_code == 302
    assert [kind for kind in MODELS if kind is not Tenant and kind.objects.filter(tenant=tenant.pk)] == []
    assert len(rival.sessions()) == 1
