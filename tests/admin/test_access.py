"""Every URL of the admin, as people who should see all, some or none of a tenant."""

import re

import pytest
from django.contrib import admin
from django.contrib.auth.models import User
from django.urls import URLResolver, reverse

from channels_app.models import Channel, ChannelUser, Delivery
from cron_app.models import Job
from sessions_app.models import (
    Agent,
    ArchivedSession,
    AuditEntry,
    Chat,
    Event,
    Membership,
    OperatorModel,
    Session,
)
from tests.admin.world import MARKUP, MODELS, SAID
from tests.support.admin import errors, listed, logged_in, page_of, press, submit, url
from tests.support.factories import AgentFactory, UserFactory, make_staff
from tests.support.unscoped import Client

AUTOCOMPLETE = "/admin/autocomplete/?app_label=cron_app&model_name=job&field_name=chat"


def routes(patterns=None, prefix="/admin/"):
    for one in admin.site.get_urls() if patterns is None else patterns:
        if isinstance(one, URLResolver):
            yield from routes(one.url_patterns, prefix + str(one.pattern))
        else:
            yield prefix + str(one.pattern)


def paths_of(model, pk):
    """All that the model's admin serves, each of its buttons included."""
    base, actions = url(model, "changelist"), admin.site.get_model_admin(model).row_actions
    for route in routes():
        if route.startswith(base):
            path = route.replace("<path:object_id>", str(pk))
            yield from [path.replace("<slug:name>", name) for name in actions] if "<" in path else [path]


def everything():
    return {model: list(model.objects.order_by("pk").values()) for model in MODELS}


def test_every_model_is_registered_and_every_other_url_is_known():
    assert [model for model in MODELS if not admin.site.is_registered(model)] == []
    walked = tuple(url(model, "changelist") for model in (*MODELS, User, OperatorModel))
    others = {
        re.split(r"[/^]", route[len("/admin/") :])[0] for route in routes() if not route.startswith(walked)
    }
    assert others == {
        "",
        "inbox",
        "join",
        "search",
        "security",
        "try",
        "login",
        "logout",
        "password_change",
        "autocomplete",
        "jsi18n",
        "r",
        "(?P<url>.*)$",
    }


def test_another_tenants_owner_finds_nothing_and_changes_nothing(rows, tenant):
    client = logged_in(make_staff(AgentFactory(tenant__slug="rival").tenant))
    before, shown = everything(), ""

    for model, row in rows.items():
        missing = 10**9 if isinstance(row.pk, int) else "missing"
        for foreign, absent in zip(paths_of(model, row.pk), paths_of(model, missing), strict=True):
            for send in (client.get, client.post) if foreign != absent else (client.get,):
                response = send(foreign, {"post": "yes"} if send == client.post else {})
                if foreign != absent:
                    assert response.status_code == send(absent).status_code != 200, foreign
                    client.cookies.pop("messages", None)
                shown += response.text
        assert row not in listed(client, model)
        for action in (*admin.site.get_model_admin(model).row_actions, "delete_selected"):
            client.post(
                url(model, "changelist"), {"action": action, "_selected_action": row.pk, "post": "yes"}
            )
    for path in (
        "/admin/",
        "/admin/inbox/",
        "/admin/try/",
        "/admin/sessions_app/",
        "/admin/search/?s=a&extended=1",
        AUTOCOMPLETE,
    ):
        response = client.get(path)
        assert response.status_code == 200
        shown += response.text
    for path in ("/admin/?tenant=acme", f"/admin/try/?agent={rows[Agent].pk}", f"/admin/r/1/{tenant.pk}/"):
        assert client.get(path).status_code == 404
    for path in routes():
        if path.startswith(url(User, "changelist")):
            assert (
                client.get(re.sub("<.*?>", str(User.objects.first().pk), path), follow=True).status_code
                == 403
            )

    assert everything() == before
    ids = [row.pk for row in rows.values() if isinstance(row.pk, str)]
    assert [secret for secret in ("acme", SAID, "alert(1)", *ids) if secret in shown] == []


@pytest.mark.parametrize("role", ["superuser", "viewer"])
def test_every_page_opens_with_users_text_as_text_and_no_secret(rows, tenant, telegram, model, role):
    client = logged_in(
        UserFactory(is_superuser=True) if role == "superuser" else make_staff(tenant, role=role)
    )
    before, shown = everything(), ""
    for kind, row in rows.items():
        for path in (f"{url(kind, 'changelist')}?q=a%00", url(kind, "change", row.pk)):
            assert client.get(path, follow=True).status_code == 200, path
        shown += "".join(client.get(path).text for path in paths_of(kind, row.pk))

    assert everything() == before  # no GET changes anything
    assert "&lt;script&gt;alert(1)" in shown
    shown = re.sub(r'name="_carried" value=".*?"', "", shown)  # which has a key of its own
    for hidden in (MARKUP, model.api_key, *telegram.fake.credentials.values(), "gAAAAA"):
        assert hidden not in shown


def test_reading_transcripts_is_a_permission_of_its_own_in_each_tenant(rows, tenant):
    user = make_staff(tenant, reads_transcripts=False)
    Membership.objects.create(tenant=AgentFactory().tenant, user=user, role="owner", reads_transcripts=True)
    client, shown = logged_in(user), ""
    for model in MODELS:
        shown += client.get(url(model, "changelist")).text
        every = (
            model.objects.filter(type="turn.requested")
            if model is Event
            else model.objects.order_by("pk")[:4]
        )
        for row in every:
            shown += client.get(url(model, "change", row.pk)).text

    shown += client.get("/admin/inbox/").text

    assert "You may not read transcripts" in shown
    assert SAID not in shown
    assert listed(client, Session, q=SAID) == listed(client, Job, q=SAID) == []
    assert client.get(url(Delivery, "changelist"), {"plain_text__contains": "z"}).status_code == 400
    assert press(client, rows[Session], "export", file_format="json").status_code == 403
    assert client.post(url(Session, "ticket", rows[Session].pk)).status_code == 403


@pytest.mark.parametrize(
    ("role", "allowed"), [("viewer", []), ("operator", ["block"]), ("owner", ["block", "change", "erase"])]
)
def test_a_role_holds_in_its_own_tenant_whatever_the_others_are(telegram, agent, role, allowed):
    user = make_staff(agent.tenant, role=role)
    Membership.objects.create(tenant=AgentFactory().tenant, user=user, role="owner")
    client = logged_in(user)
    telegram.say("hello")
    person = ChannelUser.objects.get()

    client.post(url(ChannelUser, "changelist"), {"action": "block", "_selected_action": person.pk})
    submit(client, url(Agent, "change", agent.pk), system_prompt="Be brief.")
    press(client, person, "erase")

    assert list(AuditEntry.objects.order_by("created_at").values_list("action", flat=True)) == allowed
    assert ChannelUser.objects.exists() == (role != "owner")
    added = submit(client, url(Agent, "add"), tenant=agent.tenant_id, slug="x", backend="echo")
    assert added.status_code == 302 if role == "owner" else "tenant" in errors(added)


def test_the_audit_log_says_who_did_what_and_outlives_an_erasure(staff, telegram, agent, api):
    telegram.say(SAID, sender_name="Quux")
    submit(staff, url(Agent, "change", agent.pk), api_key="sk-brand-new", model="m2")
    api.get(f"/sessions/{Session.objects.get().pk}/export")
    person = ChannelUser.objects.get()
    press(staff, person, "export")
    press(staff, person, "erase")

    log = api.get("/audit-log", order="asc").json()["data"]
    name = f"staff {User.objects.get().username}"
    assert [(one["actor"], one["action"], one["subject_type"], one["detail"]) for one in log] == [
        (name, "change", "agent", "main: Model, API key"),
        ("API key tests", "export", "session", ""),
        (name, "export", "channeluser", ""),
        (name, "erase", "channeluser", ""),
    ]
    history = staff.get(url(Agent, "history", agent.pk), follow=True)
    assert [entry.pk for entry in history.context["cl"].result_list] == [log[0]["id"]]


def test_archived_conversations_cannot_be_changed_even_by_a_superuser(rows):
    client, row = logged_in(UserFactory(is_superuser=True)), rows[ArchivedSession]
    for model in (ArchivedSession, Session, Chat):
        assert client.post(url(model, "delete", model.objects.first().pk), {"post": "yes"}).status_code == 403
    assert client.post(url(Session, "change", row.pk), {"title": "x"}).status_code == 403


def test_buttons_need_the_csrf_token(telegram, tenant):
    client = Client(enforce_csrf_checks=True)
    client.force_login(make_staff(tenant))
    assert press(client, telegram.channel, "check_connection").status_code == 403
    assert "csrfmiddlewaretoken" in page_of(client, telegram.channel).text
    assert Channel.objects.get(slug="telegram").log.count() == 0


def test_logins_are_throttled_by_name_and_address(install, clock):
    User.objects.create_user("ops", password="right", is_staff=True)

    def log_in(password, address="192.0.2.1"):
        fields = {"username": "ops", "password": password}
        return Client().post(reverse("admin:login"), fields, REMOTE_ADDR=address).status_code

    assert [log_in("wrong") for _ in range(5)] == [200, 200, 200, 200, 429]
    assert (log_in("right"), log_in("right", "192.0.2.2")) == (429, 302)
    clock.advance(minutes=16)
    assert log_in("right") == 302
