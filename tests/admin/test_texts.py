"""The page on which owners reword what chat users see."""

import re

import pytest

from sessions_app.models import AuditEntry, Tenant
from sessions_app.models.tenant import Wording
from tests.support.admin import logged_in, url, words
from tests.support.factories import TenantFactory, make_staff


@pytest.fixture
def path(tenant):
    return url(Tenant, "texts", tenant.pk)


def sent_from(page, **changes):
    hidden = dict(re.findall(r'name="(_carried|csrfmiddlewaretoken)" value="(.*?)"', page.text))
    return (
        {one.name: (one.value() or "").replace("\n", "\r\n") for one in page.context["form"]}
        | hidden
        | changes
    )


def stored():
    return dict(Wording.objects.values_list("key", "text"))


def test_a_colleagues_change_is_kept_and_a_clash_is_shown_first(tenant, path, configure):
    configure({"texts": {"web_greeting": "Two\nlines", "help_new": "Old"}})
    owner = logged_in(make_staff(tenant))
    page = owner.get(path)
    configure({"texts": {"apology": "Theirs.", "greeting": "Their hello."}})

    clash = owner.post(path, sent_from(page, greeting="My hello.", help_new=" "))
    assert "changed this to “Their hello.”" in words(clash)
    assert stored()["help_new"] == "Old"
    again = sent_from(clash)
    assert owner.post(path, again).status_code == 302
    assert stored() == {"apology": "Theirs.", "greeting": "My hello.", "web_greeting": "Two\nlines"}
    assert AuditEntry.objects.get(actor__startswith="staff").detail == "greeting, help_new"

    configure({"texts": {"greeting": "Later."}})
    owner.post(path, again)
    assert stored()["greeting"] == "Later."


def test_a_mistake_saves_nothing_and_keeps_what_was_typed(tenant, path):
    owner = logged_in(make_staff(tenant))
    typed = sent_from(owner.get(path), apology="</textarea>Oops", link_code="Ask us")
    page = owner.post(path, typed, headers={"Accept-Language": "zh-CN"})

    assert ("必须包含 {code}" in words(page), "&lt;/textarea&gt;Oops" in page.text, stored()) == (
        True,
        True,
        {},
    )
    assert "Sorry, I could not answer that." in page.text  # the default is in the tenant's language


def test_only_the_tenants_owners_change_them(tenant, path):
    operator = logged_in(make_staff(tenant, role="operator"))
    stranger = logged_in(make_staff(TenantFactory()))

    assert "Only owners can change them." in words(operator.get(path))
    assert operator.post(path, {"apology": "No."}).status_code == 403
    assert stranger.post(path, {"apology": "No."}).status_code == 404
    assert stranger.post(f"{path}preview/", {"key": "apology"}).status_code == 404
    assert stored() == {}
