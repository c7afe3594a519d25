"""Forms that are sent twice, from stale pages, or with harm in them."""

import re

import pytest
from django.contrib.auth.models import User

from channels_app.models import Channel, Delivery
from cron_app.models import Job, Run
from sessions_app.models import (
    Agent,
    ApiKey,
    AuditEntry,
    Budget,
    Chat,
    Contact,
    Membership,
    ResetPolicy,
    Session,
    Submission,
    Tenant,
)
from sessions_app.tenants.staff import STAFF_LINE
from tests.support.admin import (
    confirm,
    errors,
    filled_in,
    listed,
    logged_in,
    page_of,
    press,
    submit,
    url,
    words,
)
from tests.support.factories import UserFactory, make_staff


def token_on(client, row):
    return re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page_of(client, row).text)[1]


def in_bulk(client, model, action, rows, **more):
    chosen = {"action": action, "_selected_action": [row.pk for row in rows]}
    return client.post(url(model, "changelist"), chosen | more, follow=True)


@pytest.fixture
def job(telegram, api):
    telegram.say("hello")
    api.post("/jobs", {"schedule": "@daily", "text": "Stretch", "session_key": "agent:main:telegram:dm:100"})
    return Job.objects.get()


@pytest.fixture
def superuser(workers):
    return logged_in(UserFactory(is_superuser=True))


def test_a_button_acts_once_for_each_page(staff, job):
    token = token_on(staff, job)
    first, second = (press(staff, job, "run_now", csrfmiddlewaretoken=token) for _ in range(2))
    assert Run.objects.count() == 1
    assert "The run has started." in words(first)
    assert "The run has started. " in words(second)
    assert ["only the first time" in words(page) for page in (first, second)] == [False, True]

    press(staff, job, "run_now", csrfmiddlewaretoken=token_on(staff, job))
    assert Run.objects.count() == 2


def test_another_text_from_the_same_page_is_another_message(staff, telegram):
    telegram.say("hello")
    press(staff, chat := Chat.objects.get(), "take_over")
    token = token_on(staff, chat)
    for text in ("One", "One", "Two"):
        press(staff, chat, "answer", text=text, csrfmiddlewaretoken=token)

    assert [one.plain_text for one in Delivery.objects.filter(kind="staff").order_by("number")] == [
        "One",
        "Two",
    ]


def test_a_new_key_is_made_once_and_shown_to_both_clicks_but_not_later(staff, clock):
    values = filled_in(staff.get(path := url(ApiKey, "add")), name="shop", scopes=["*"])
    shown = {
        re.search(r"tl_[\w-]{40,}", staff.post(path, values | {button: ""}).text)[0]
        for button in ("_save", "_continue")
    }
    assert (len(shown), ApiKey.objects.count()) == (1, 1)
    assert (key := shown.pop()) not in str(list(Submission.objects.values()))

    clock.advance(minutes=2)
    assert key not in staff.post(path, values, follow=True).text
    assert ApiKey.objects.count() == 1


def test_a_form_whose_process_died_is_not_carried_out_again(staff, job, monkeypatch):
    monkeypatch.setattr("sessions_app.admin.common.once._WAIT_SECONDS", 0)
    press(staff, job, "run_now", csrfmiddlewaretoken=(token := token_on(staff, job)))
    Submission.objects.update(sealed_outcome="")

    assert "See if it took effect" in words(press(staff, job, "run_now", csrfmiddlewaretoken=token))
    assert Run.objects.count() == 1


def test_a_button_on_a_stale_page_claims_nothing(staff, telegram):
    telegram.say("hello")
    session = Session.objects.get()
    telegram.say("/new")

    assert "Nothing was done" in words(press(staff, session, "reset"))
    assert not AuditEntry.objects.exists()


def test_a_stale_form_keeps_what_a_colleague_changed(staff, tenant, telegram):
    path = url(Channel, "change", telegram.channel.pk)
    mine = staff.get(path)
    submit(logged_in(make_staff(tenant)), path, allowlist="7\r\n8", enabled=None, jobs_per_user=5)

    page = staff.post(path, filled_in(mine, messages_per_minute=12, jobs_per_user=6))
    assert list(errors(page)) == ["jobs_per_user"]
    assert "changed this to “5”" in words(page)

    assert staff.post(path, filled_in(page)).status_code == 302
    saved = Channel.objects.get(pk=telegram.channel.pk)
    assert (saved.allowlist, saved.enabled) == (["7", "8"], False)
    assert (saved.messages_per_minute, saved.jobs_per_user) == (12, 6)


def test_a_secret_typed_on_a_stale_form_does_not_go_to_a_colleagues_new_address(staff, tenant, configure):
    shown, theirs = "http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1"
    configure(agents=[{"slug": "shop", "backend": "openai", "model": "m1", "base_url": shown}])
    path = url(Agent, "change", Agent.objects.get(slug="shop").pk)
    mine = staff.get(path)
    submit(logged_in(make_staff(tenant)), path, base_url=theirs)

    page = staff.post(path, filled_in(mine, api_key="key-for-the-first"))
    assert f"changed this to “{theirs}”" in words(page)
    assert not Agent.objects.get(slug="shop").api_key

    assert staff.post(path, filled_in(page)).status_code == 302
    saved = Agent.objects.get(slug="shop")
    assert (saved.base_url, saved.api_key) == (shown, "key-for-the-first")


@pytest.mark.parametrize(
    ("kind", "theirs"),
    [
        (Agent, {"system_prompt": "One\r\nTwo", "input_price": "1.50"}),
        (Tenant, {"timezone": "Asia/Shanghai"}),
        (Budget, {"daily_tokens": 5}),
        (ResetPolicy, {"idle_minutes": 5, "notify_exclude_platforms": ["webhook"]}),
        (Job, {"text": "Drink"}),
        (Membership, {"reads_transcripts": None}),
    ],
)
def test_so_does_every_other_form(superuser, staff, configure, job, kind, theirs):
    configure(session_reset={"mode": "both"}, budget={"daily_tokens": 10**6})
    path = url(kind, "change", kind.objects.get().pk)
    mine, before = superuser.get(path), kind.objects.values().get()
    assert submit(staff, path, **theirs).status_code == 302
    assert (after := kind.objects.values().get()) != before

    assert superuser.post(path, filled_in(mine)).status_code == 302
    assert kind.objects.values().get() == after


def test_a_typed_secret_outlasts_refusals_and_is_on_no_page(staff):
    path, typed = url(Agent, "add"), {"backend": "openai", "slug": "not a slug", "model": "m1"}
    page = submit(staff, path, api_key="sk-hunter2", extra_headers="X-Team: hunter3", **typed)
    page = staff.post(path, filled_in(page))
    assert "hunter" not in page.text
    assert page.text.count("What you typed is kept") == 2

    staff.post(path, filled_in(page, slug="second"))
    agent = Agent.objects.get(slug="second")
    assert (agent.api_key, agent.extra_headers) == ("sk-hunter2", {"X-Team": "hunter3"})


def test_nobody_else_can_use_it(staff, tenant):
    page = submit(
        staff, path := url(Agent, "add"), backend="openai", slug="no slug", model="m1", api_key="sk-hunter2"
    )
    logged_in(make_staff(tenant)).post(path, filled_in(page, slug="second"))

    assert not Agent.objects.get(slug="second").has("api_key")


def test_a_shorter_retention_asks_first_and_again_for_another_number(staff, tenant, telegram, clock):
    telegram.say("hello")
    telegram.say("/new")
    clock.advance(days=10)
    page = submit(staff, path := url(Tenant, "change", tenant.pk), retention_days=7)
    assert "Sessions that ended before then: 1." in words(page, "question")

    answer = re.search(r'name="_confirmed" value="(\w+)"', page.text)[1]
    staff.post(path, filled_in(page, retention_days=1, _confirmed=answer))
    assert Tenant.objects.get().retention_days is None

    confirm(staff, page)
    assert Tenant.objects.get().retention_days == 7
    assert submit(staff, path, retention_days=8).status_code == 302


def test_revoking_several_keys_asks_first(staff, api):
    assert "cannot be undone" in words(in_bulk(staff, ApiKey, "revoke", ApiKey.objects.all()))
    assert api.get("/sessions").status_code == 200

    in_bulk(staff, ApiKey, "revoke", ApiKey.objects.all(), confirmed="")
    assert api.get("/sessions").status_code == 401


def test_erasing_and_deleting_say_how_much_goes(superuser, tenant, telegram):
    for text in ("hello", "/new", "again", "and again"):
        telegram.say(text)

    erasing = words(superuser.get(url(Contact, "do", Contact.objects.get().pk, "erase")), "affected")
    assert "Chats to delete 1 Sessions to delete 2 Messages that they wrote 3" in erasing
    assert "Sessions: 2" in words(superuser.get(url(Tenant, "delete", tenant.pk)))


def test_a_key_cannot_be_made_already_expired(staff):
    page = submit(
        staff, url(ApiKey, "add"), name="k", scopes=["*"], expires_at_0="2020-01-01", expires_at_1="10:00"
    )
    assert list(errors(page)) == ["expires_at"]


def test_nobody_can_lock_out_the_last_owner(staff, superuser, tenant):
    own = Membership.objects.get()
    for client in (staff, superuser):
        assert list(errors(submit(client, url(Membership, "change", own.pk), role="viewer"))) == ["role"]
        assert "no owner" in words(client.post(url(Membership, "delete", own.pk), {"post": "yes"}))
    assert "no owner" in words(superuser.post(url(User, "delete", own.user_id), {"post": "yes"}))
    assert "no owner" in words(submit(superuser, url(User, "change", own.user_id), is_active=None))

    make_staff(tenant)
    assert "no owner" in words(
        in_bulk(staff, Membership, "delete_selected", Membership.objects.all(), post="yes")
    )
    assert Membership.objects.count() == 2
    staff.post(url(Membership, "delete", own.pk), {"post": "yes"})
    assert Membership.objects.count() == 1


def test_nor_can_the_tenants_api(staff, tenant, api):
    path = f"/staff/{Membership.objects.get().pk}"
    for refused in (api.patch(path, {"role": "viewer"}), api.delete(path)):
        assert (refused.status_code, refused.json()["code"]) == (409, "last_owner")
    assert api.patch(path, {"reads_transcripts": False}).json()["role"] == "owner"

    make_staff(tenant)
    assert api.patch(path, {"role": "viewer"}).json()["role"] == "viewer"
    assert api.delete(path).status_code == 204


@pytest.mark.parametrize("flag", ["is_active", "is_staff", "is_superuser"])
def test_or_the_last_superuser(db, superuser, flag):
    only = User.objects.get()
    assert "No superuser" in words(submit(superuser, url(User, "change", only.pk), **{flag: None}))
    assert "No superuser" in words(superuser.post(url(User, "delete", only.pk), {"post": "yes"}))

    UserFactory(is_superuser=True)
    assert submit(superuser, url(User, "change", only.pk), **{flag: None}).status_code == 302


def test_the_audit_log_names_whose_rights_changed_and_who_deleted_a_tenant(staff, superuser, tenant, workers):
    colleague = Membership.objects.get(user=make_staff(tenant))
    submit(staff, url(Membership, "change", colleague.pk), role="viewer")
    assert listed(staff, AuditEntry)[0].detail.startswith(f"{colleague.user}, role: viewer")

    other = Tenant.objects.create(slug="globex")
    superuser.post(url(Tenant, "delete", other.pk), {"post": "yes"})
    workers.run()
    entry = listed(superuser, AuditEntry)[0]
    assert (entry.action, entry.detail, Tenant.objects.count()) == ("delete", "globex", 1)
    assert "globex" in words(page_of(superuser, entry))
    assert entry not in listed(staff, AuditEntry)


def test_only_deleting_staff_waits_for_changes_of_rights(superuser, tenant, agent, monkeypatch):
    lines = []
    monkeypatch.setattr("sessions_app.admin.common.deleting.one_at_a_time", lines.append)
    membership = Membership.objects.get(user=(user := make_staff(tenant, role="viewer")))

    for row, waits_in in ((agent, []), (membership, [STAFF_LINE]), (user, [STAFF_LINE])):
        lines.clear()
        assert superuser.post(url(type(row), "delete", row.pk), {"post": "yes"}).status_code == 302
        assert lines == waits_in, row
