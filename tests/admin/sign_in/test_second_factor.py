"""Codes, recovery codes, and requiring them."""

import base64
import re
from concurrent.futures import ThreadPoolExecutor
from io import StringIO

import pytest
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session as LoginSession
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command
from django.db import connection
from django.urls import URLResolver, get_resolver
from django_otp.plugins.otp_static.models import StaticToken

from config.secret_key import count_unreadable
from sessions_app.api.socket_access import Identity, principal_of
from sessions_app.core.errors import Problem
from sessions_app.models import AuditEntry, SecondFactor, Tenant
from sessions_app.rules.permissions import Scope
from tests.support.admin import logged_in, url, words
from tests.support.factories import TenantFactory, make_staff
from tests.support.sign_in import PASSWORD, code_of, enrol, give, lands_on, log_in, shown
from tests.support.unscoped import Client

CODE, ENROL, LOGIN = "/admin/login/code/", "/admin/login/enrol/", "/admin/login/"


def command(*arguments):
    call_command(*arguments, stdout=(out := StringIO()), stderr=StringIO())
    return out.getvalue()


def audited():
    return list(AuditEntry.objects.order_by("created_at").values_list("action", flat=True))


def admin_paths(patterns=None, prefix="/"):
    for one in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(one, URLResolver):
            yield from admin_paths(one.url_patterns, prefix + str(one.pattern))
        elif (path := prefix + str(one.pattern)).startswith("/admin/") and "(?P" not in path:
            yield re.sub("<.*?>", "1", path)


def test_a_password_alone_opens_no_page_of_the_admin(root, clock):
    key, _ = enrol(log_in(root))
    client = log_in(root)
    paths = [path for path in admin_paths() if not path.startswith((LOGIN, "/admin/join/", "/admin/logout/"))]

    assert len(paths) > 150
    for path in paths:
        assert client.get(path).get("Location", "").startswith(LOGIN), path
    for path in (ENROL, "/admin/join/accept/", "/admin/security/turn-off/", "/admin/security/codes/renew/"):
        assert client.post(path, follow=True).request["PATH_INFO"] == CODE

    page = client.get(url(Tenant, "changelist"), follow=True)
    before = client.session.session_key
    response = client.post(page.redirect_chain[-1][0], {"code": code_of(key, 30)})
    assert response["Location"] == url(Tenant, "changelist")
    assert (lands_on(client), client.session.session_key != before) == ("/admin/", True)


def test_enrolling_needs_a_right_code_and_stores_nothing_in_the_clear(owner):
    client, elsewhere = log_in(owner), log_in(owner)
    key = shown(client.get(ENROL), "key")
    assert "This code is wrong" in client.post(ENROL, {"code": code_of(key, 600)}).text
    assert not SecondFactor.objects.exists()

    codes = shown(client.post(ENROL, {"code": code_of(key)}, follow=True), "codes")
    assert shown(client.get("/admin/security/codes/"), "codes") == codes  # a reload loses nothing
    stored = (
        f"{list(SecondFactor.objects.values())} {[one.get_decoded() for one in LoginSession.objects.all()]}"
    )
    client.post("/admin/security/codes/")

    assert len(set(codes.split())) == 10
    stored += str(list(StaticToken.objects.values()))
    for secret in (key, base64.b32decode(key.replace(" ", "")).hex(), *codes.split()):
        assert re.sub("[ -]", "", secret) not in stored.replace("-", "")
    assert lands_on(client, "/admin/security/codes/") == "/admin/security/"
    assert (lands_on(client), lands_on(elsewhere), audited()) == ("/admin/", CODE, ["enrol"])


def test_each_code_works_once_however_it_is_typed(owner, clock):
    key, codes = enrol(log_in(owner))
    assert "was used" in give(log_in(owner), code_of(key)).text
    clock.advance(minutes=5)
    assert "is wrong" in give(log_in(owner), code_of(key, -90)).text
    clock.advance(seconds=3)

    code = code_of(key)
    full_width = "".join(chr(ord(digit) + 0xFEE0) for digit in code)
    for first, again in ((f" {full_width[:3]} {full_width[3:]}", code), (codes[0].upper(), codes[0])):
        assert [give(log_in(owner), one).status_code for one in (first, again)] == [302, 200]
    assert audited() == ["enrol", "recover"]


def test_one_code_sent_from_several_browsers_at_once_lets_one_in(owner, transactional_db):
    key, _ = enrol(log_in(owner))
    code, clients = code_of(key, 30), [log_in(owner) for _ in range(4)]

    def send(client):
        try:
            return give(client, code).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as threads:
        assert sorted(threads.map(send, clients)) == [200, 200, 200, 302]


def test_guesses_are_counted_across_sessions_and_each_wait_is_longer(owner, clock):
    key, codes = enrol(log_in(owner))
    for failures in range(10):
        clock.advance(seconds=2**failures)
        assert "is wrong" in give(log_in(owner), code_of(key, 9000)).text
    clock.advance(seconds=400)

    assert "Too many wrong codes" in give(log_in(owner), code_of(key)).text
    assert give(log_in(owner), codes[0]).status_code == 302
    assert give(log_in(owner), code_of(key)).status_code == 302
    assert audited().count("lock") == 2


def test_wrong_passwords_still_lock(owner):
    for _ in range(5):
        log_in(owner, "wrong")

    assert Client().post(LOGIN, {"username": str(owner), "password": PASSWORD}).status_code == 429


def test_a_tenants_demand_reaches_open_sessions_sockets_and_superusers_but_no_one_else(
    owner, root, tenant, api
):
    member, superuser, other = log_in(owner), log_in(root), logged_in(make_staff(TenantFactory(slug="rival")))
    socket = Identity("staff", tenant.pk, (Scope.SESSIONS_READ,), member.session.session_key)
    assert principal_of(socket).tenant == tenant

    api.patch("/tenant", {"require_second_factor": True})

    assert [lands_on(one) for one in (member, superuser, other)] == [ENROL, ENROL, "/admin/"]
    with pytest.raises(Problem, match="second factor"):
        principal_of(socket)
    enrol(member)
    assert lands_on(member) == "/admin/"
    assert "cannot be turned off" in member.post("/admin/security/turn-off/", follow=True).text
    superuser.post("/admin/logout/")
    assert lands_on(superuser) == LOGIN

    api.patch("/tenant", {"require_second_factor": False})
    member.post("/admin/security/turn-off/")
    assert lands_on(log_in(owner)) == "/admin/"


def test_the_operator_requires_it_of_all_and_an_old_session_logs_in_again_first(owner, restart_with, clock):
    client = log_in(owner)
    clock.advance(hours=1)
    restart_with(REQUIRE_SECOND_FACTOR="True")

    page = client.get("/admin/", follow=True)
    assert "Log in again" in page.text
    assert 'id="key"' not in page.text
    page = client.post("/admin/login/leave/", {"next": page.context["next"]}, follow=True)
    form = {"username": str(owner), "password": PASSWORD}
    assert 'id="key"' in client.post(page.redirect_chain[-1][0], form, follow=True).text
    with pytest.raises(ImproperlyConfigured, match="REQUIRE_SECOND_FACTOR must be one of"):
        restart_with(REQUIRE_SECOND_FACTOR="always")


def test_new_codes_and_a_new_phone_end_the_old_ones_and_need_a_recent_login(owner, clock):
    old_key, old_codes = enrol(client := log_in(owner))
    renewed = shown(client.post("/admin/security/codes/renew/", follow=True), "codes").split()
    assert [give(log_in(owner), one).status_code for one in (old_codes[0], renewed[0])] == [200, 302]
    key, _ = enrol(client)
    clock.advance(hours=1)

    for path in (ENROL, "/admin/security/turn-off/", "/admin/security/codes/renew/"):
        assert "Log in again" in client.post(path).text
    typed = (code_of(old_key), renewed[1], code_of(key))
    for code, status in zip(typed, (200, 200, 302), strict=True):
        clock.advance(seconds=3)
        assert give(log_in(owner), code).status_code == status


@pytest.mark.parametrize("by", ["superuser", "command line"])
def test_resetting_for_a_lost_phone_ends_the_session_on_it(owner, root, tenant, by):
    enrol(phone := log_in(owner))
    reset = url(User, "reset", owner.pk)
    assert logged_in(make_staff(tenant)).post(reset).status_code == 403

    if by == "superuser":
        client = log_in(root)
        assert reset in client.get(url(User, "change", owner.pk)).text
        assert "Make sure" in words(client.get(reset))
        client.post(reset)
    else:
        command("reset_second_factor", owner.username)

    assert (lands_on(phone), lands_on(log_in(owner))) == (LOGIN, "/admin/")
    assert AuditEntry.objects.get(action="reset").actor in (by, f"staff {root}")
    with pytest.raises(CommandError, match="has no second factor"):
        command("reset_second_factor", owner.username)


def test_a_one_time_link_stands_in_for_the_password_but_not_the_code(owner, clock):
    enrol(log_in(owner))

    def follow(link):
        return Client().post("/admin/login/link/", {"link": link}, follow=True)

    late = command("sign_in_link", owner.username)
    clock.advance(minutes=16)
    link = command("sign_in_link", owner.username)

    assert follow(late).status_code == follow(link[:-5]).status_code == 410
    assert follow(link).request["PATH_INFO"] == CODE
    assert follow(link).status_code == 410
    with pytest.raises(CommandError, match="no login 'nobody'"):
        command("sign_in_link", "nobody")


def test_the_key_follows_a_rotation_and_recovery_codes_outlive_a_lost_one(root, settings, transactional_db):
    key, codes = enrol(log_in(root))
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = "second" * 9, [settings.SECRET_KEY]
    command("rotate_secrets")
    settings.SECRET_KEY_FALLBACKS = []
    assert give(log_in(root), code_of(key, 30)).status_code == 302

    settings.SECRET_KEY = "third" * 10

    assert count_unreadable(connection.settings_dict, [settings.SECRET_KEY]) == 1
    with pytest.raises(CommandError, match="1 failed"):
        command("doctor", "sign-in")
    client = log_in(root)
    assert "secret key has changed" in give(client, code_of(key)).text
    assert give(client, codes[0]).status_code == 302


def test_a_session_as_the_first_release_wrote_it_stays_open(owner):
    session = (client := Client()).session
    session["_auth_user_id"], session["_auth_user_hash"] = str(owner.pk), owner.get_session_auth_hash()
    session["_auth_user_backend"] = "django.contrib.auth.backends.ModelBackend"
    session.save()

    assert lands_on(client) == "/admin/"
