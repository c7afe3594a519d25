"""Owners add their own staff."""

import pytest
from django.contrib.auth.models import User

from sessions_app.models import ApiKey, AuditEntry, Invitation, Membership
from tests.support.admin import errors, logged_in, press, submit, url, words
from tests.support.factories import TenantFactory, make_api_key, make_staff
from tests.support.sign_in import PASSWORD, join, lands_on, log_in, open_invitation, shown, with_password
from tests.support.unscoped import Client


def invite(owner, **fields):
    return shown(submit(logged_in(owner), url(Invitation, "add"), **fields), "link")


def test_a_link_is_shown_once_survives_being_opened_and_admits_one_person(owner, tenant, caplog):
    link = invite(owner, role="operator", reads_transcripts=True, note="For Ann")
    address, token = link.split("#")
    assert Client().get(address).status_code == 200
    page = open_invitation(late := Client(), link)
    assert "Operator" in words(page)
    assert "For Ann" not in page.text

    client, page = join(link)

    assert "Your username is ann@acme" in words(page)
    assert lands_on(client) == lands_on(log_in("ann@acme")) == "/admin/"
    member = Membership.objects.get(user__username="ann@acme")
    assert (member.tenant, member.role, member.reads_transcripts) == (tenant, "operator", True)
    assert not member.user.is_superuser
    form = {"username": "bob", "password1": PASSWORD, "password2": PASSWORD}
    assert late.post("/admin/join/accept/", form).status_code == 410
    assert (
        token not in f"{list(Invitation.objects.values())} {list(AuditEntry.objects.values())} {caplog.text}"
    )
    assert list(AuditEntry.objects.order_by("created_at").values_list("action", "actor")) == [
        ("create", f"staff {owner}"),
        ("accept", "staff ann@acme"),
    ]


def test_an_invitation_neither_reveals_nor_takes_names_outside_its_tenant(owner):
    theirs = make_staff(TenantFactory(slug="rival"))

    assert join(invite(owner), theirs.username)[1].request["PATH_INFO"] == "/admin/"
    link = invite(owner)
    assert "without an @" in join(link, "bob@rival")[1].text
    assert "name is taken" in join(link, f"{theirs.username.upper()}@acme")[1].text
    assert theirs.memberships.count() == 1


@pytest.mark.parametrize(("passwords", "why"), [(("abc", "abc"), "too short"), ((PASSWORD, "x"), "match")])
def test_a_bad_password_leaves_the_link_open(owner, passwords, why):
    open_invitation(client := Client(), invite(owner))
    form = {"username": "ann", "password1": passwords[0], "password2": passwords[1]}

    assert why in client.post("/admin/join/accept/", form).text
    assert (Invitation.objects.get().state, User.objects.count()) == ("open", 1)


def test_someone_with_a_login_joins_with_it_and_meets_the_tenants_demand(owner, tenant):
    link, theirs = invite(owner), with_password(make_staff(TenantFactory(slug="rival")))
    open_invitation(own := log_in(owner), link)
    assert "on this staff already" in own.post("/admin/join/accept/").text
    assert owner.memberships.get().role == "owner"
    tenant.require_second_factor = True
    tenant.save()

    open_invitation(client := Client(), link)
    form = {"username": str(theirs), "password": PASSWORD}
    assert (
        f"Join as {theirs}" in client.post("/admin/login/?next=/admin/join/accept/", form, follow=True).text
    )
    page = client.post("/admin/join/accept/", follow=True)

    assert page.request["PATH_INFO"] == "/admin/login/enrol/"
    assert theirs.memberships.get(tenant=tenant).role == "viewer"


@pytest.mark.parametrize("end", ["expired", "revoked", "demoted", "removed", "deactivated", "suspended"])
def test_a_link_dies_for_good(owner, tenant, root, api, clock, end):
    make_staff(tenant)
    link, member = invite(owner, days=2), owner.memberships.get()
    if end == "expired":
        clock.advance(days=2)
    elif end == "revoked":
        press(logged_in(owner), Invitation.objects.get(), "revoke")
    elif end == "demoted":
        for role in ("viewer", "owner"):
            api.patch(f"/staff/{member.pk}", {"role": role})
    elif end == "removed":
        api.delete(f"/staff/{member.pk}")
        Membership.objects.create(tenant=tenant, user=owner, role="owner")
    elif end == "deactivated":
        for owner.is_active in (False, True):
            owner.save()
    else:
        press(logged_in(root), tenant, "suspend")
        assert "suspended" in errors(submit(logged_in(owner), url(Invitation, "add")))["tenant"][0]
        press(logged_in(root), tenant, "resume")

    assert join(link)[1].status_code == 410
    assert Invitation.objects.get().state == ("expired" if end == "expired" else "revoked")


def test_only_an_owner_invites_and_only_to_their_own_tenant(owner, tenant):
    rival = TenantFactory(slug="rival")
    Membership.objects.create(tenant=rival, user=owner, role="operator")

    assert "tenant" in errors(submit(logged_in(owner), url(Invitation, "add"), tenant=rival.pk))
    assert logged_in(make_staff(tenant, role="operator")).post(url(Invitation, "add")).status_code == 403
    assert not Invitation.objects.exists()


def test_the_api_invites_lists_and_revokes_and_a_link_dies_with_its_key(api, tenant, settings):
    settings.THROUGHLINE_PUBLIC_URL = "https://bots.example.com"
    used, revoked = (api.post("/invitations", {"role": "owner", "days": 1}).json() for _ in range(2))
    orphan = api.with_key(make_api_key(tenant, "other")).post("/invitations").json()
    weak = api.with_key(make_api_key(tenant, "weak", scopes=["keys:write"]))
    assert weak.post("/invitations").status_code == 403
    assert api.post("/invitations", {"days": 31}).status_code == 400
    assert used["url"].startswith("https://bots.example.com/admin/join/#")

    join(used["url"])
    assert [api.delete(f"/invitations/{one['id']}").status_code for one in (used, revoked)] == [409, 204]
    api.delete(f"/api-keys/{ApiKey.objects.get(name='other').pk}")

    listed = api.get("/invitations").json()["data"]
    assert {one["id"]: (one["state"], one["accepted_by"], "url" in one) for one in listed} == {
        used["id"]: ("accepted", "ann@acme", False),
        revoked["id"]: ("revoked", None, False),
        orphan["id"]: ("revoked", None, False),
    }
    assert join(orphan["url"], "bob")[1].status_code == 410
