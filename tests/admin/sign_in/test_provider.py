"""OpenID Connect, against oidc-provider-mock: Authlib's provider, on loopback."""

import base64
import hashlib
import socket
import threading
import time
from io import StringIO
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
import pytest
import requests
from allauth.socialaccount.models import SocialAccount, SocialToken
from cryptography.hazmat.primitives.asymmetric import ec
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session as LoginSession
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command

from sessions_app.models import AuditEntry
from sessions_app.retention.pruning import prune
from tests.support.admin import url, words
from tests.support.sign_in import code_of, enrol, give, lands_on, log_in, open_invitation
from tests.support.unscoped import Client

mock = pytest.importorskip("oidc_provider_mock")
flask, serving = pytest.importorskip("flask"), pytest.importorskip("werkzeug.serving")

LOGIN, CALLBACK = "/admin/login/", "http://testserver/admin/login/oidc/callback/"


@pytest.fixture(scope="module")
def server():
    app = mock.app(require_client_registration=True, require_nonce=True)
    server = serving.make_server("localhost", 0, app, threaded=True)
    server.issuer, server.forms = f"http://localhost:{server.server_port}", []
    app.before_request(lambda: server.forms.append(flask.request.form))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def provider(server, restart_with, db):
    uris = [CALLBACK, "http://127.0.0.1:8000/admin/login/oidc/callback/"]
    client = requests.post(f"{server.issuer}/oauth2/clients", json={"redirect_uris": uris}).json()
    restart_with(
        OIDC_ISSUER=f"{server.issuer}/.well-known/openid-configuration",
        OIDC_CLIENT_ID=client["client_id"],
        OIDC_CLIENT_SECRET=client["client_secret"],
        OIDC_NAME="Acme ID",
    )
    return server


def leave_for_provider(client, **form):
    return client.post("/admin/login/oidc/", form)["Location"]


def answer(address, **form):
    return requests.post(address, form, allow_redirects=False).headers["Location"]


def through(client, subject, **form):
    return client.get(answer(leave_for_provider(client, **form), sub=subject), follow=True)


def doctor():
    out = StringIO()
    try:
        call_command("doctor", "sign-in", stdout=out)
    except CommandError:
        assert "FAILED" in out.getvalue()
    return out.getvalue()


def test_a_linked_account_logs_in_with_pkce_and_no_token_is_kept(provider, owner):
    assert "Continue with Acme ID" in Client().get(LOGIN).text
    assert "You can now log in with Acme ID" in through(log_in(owner), "s1", link="").text

    address = leave_for_provider(client := Client(), next="/admin/inbox/")
    assert client.get(answer(address, sub="s1"))["Location"] == "/admin/inbox/"

    assert client.get("/admin/").context["user"] == owner
    asked, verifier = dict(parse_qsl(urlsplit(address).query)), provider.forms[-2]["code_verifier"]
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
    assert (asked["code_challenge"], asked["code_challenge_method"]) == (challenge, "S256")
    assert list(SocialAccount.objects.values_list("provider", "uid", "extra_data")) == [
        (provider.issuer, "s1", {"name": "s1"})
    ]
    assert not SocialToken.objects.exists()
    assert "eyJ" not in str([one.get_decoded() for one in LoginSession.objects.all()])
    assert through(Client(), "s1", next="https://elsewhere.example/").redirect_chain == [("/admin/", 302)]


def test_the_same_name_and_verified_address_or_another_issuers_subject_open_nothing(provider, root):
    User.objects.update(email="root@example.com")
    SocialAccount.objects.create(user=root, provider="https://earlier.example", uid="twin")
    claims = {"email": "root@example.com", "email_verified": True, "preferred_username": root.username}
    requests.put(f"{provider.issuer}/users/twin", json=claims)

    page = through(client := Client(), "twin")

    assert (page.status_code, "You have no login here" in page.text) == (403, True)
    assert (lands_on(client), User.objects.count()) == (LOGIN, 1)


def test_an_account_opens_one_login_until_that_is_deactivated_or_unlinked(provider, owner, root):
    through(log_in(owner), "s1", link="")
    superuser = log_in(root)
    assert "linked to another login" in through(superuser, "s1", link="").text
    through(client := Client(), "s1")

    User.objects.filter(pk=owner.pk).update(is_active=False)
    assert (lands_on(client), "deactivated" in through(Client(), "s1").text) == (LOGIN, True)
    User.objects.update(is_active=True)
    through(client, "s1")
    superuser.post(url(User, "unlink", owner.pk))

    assert (lands_on(client), through(Client(), "s1").status_code) == (LOGIN, 403)
    assert sorted(AuditEntry.objects.values_list("action", flat=True)) == ["link", "unlink"]


def test_the_provider_does_not_replace_the_second_factor(provider, owner, clock):
    through(first := log_in(owner), "s1", link="")
    key, _ = enrol(first)

    client = Client()
    assert through(client, "s1").request["PATH_INFO"] == "/admin/login/code/"
    assert client.post("/admin/login/oidc/", {"link": ""})["Location"] == "/admin/security/"
    give(client, code_of(key, 30))
    assert lands_on(client) == "/admin/"
    clock.advance(hours=1)
    assert "Log in again" in client.post("/admin/login/oidc/", {"link": ""}).text


def test_an_invitation_makes_a_login_without_a_password(provider, api):
    for subject, username in (("ann@one.example", "ann@acme"), ("ann@two.example", "ann2@acme")):
        open_invitation(client := Client(), api.post("/invitations").json()["url"])
        assert f"Your username is {username}" in words(through(client, subject, join=""))

    user = through(client := Client(), "ann@two.example").context["user"]
    assert (user.username, user.has_usable_password(), user.memberships.count()) == ("ann2@acme", False, 1)
    assert "only way to log in" in client.post("/admin/security/unlink/", follow=True).text
    assert through(Client(), "uninvited", join="").status_code == 410
    assert User.objects.count() == 2


def test_an_answer_counts_once_in_the_browser_that_asked_and_for_that_request(provider, owner, clock):
    through(log_in(owner), "s1", link="")
    back = answer(leave_for_provider(client := Client()), sub="s1")
    assert [one.get(back).status_code for one in (Client(), client, client)] == [400, 302, 400]

    address, _, query = leave_for_provider(client := Client()).partition("?")
    swapped = urlencode(dict(parse_qsl(query)) | {"nonce": "another"})
    assert client.get(answer(f"{address}?{swapped}", sub="s1")).status_code == 502
    assert lands_on(client) == LOGIN
    clock.advance(days=15)
    prune()
    assert not LoginSession.objects.exists()


def test_an_id_token_counts_only_if_the_provider_signed_it_for_us_and_lately(
    provider, owner, monkeypatch, settings, caplog
):
    SocialAccount.objects.create(user=owner, provider=provider.issuer, uid="s1")
    own, other = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    views, now = provider.app.view_functions, int(time.time())
    published = jwt.algorithms.ECAlgorithm.to_jwk(own.public_key(), as_dict=True)
    monkeypatch.setitem(views, "oidc-provider-mock.jwks", lambda: {"keys": [published]})
    issue = views["oidc-provider-mock.issue_token"]

    def logs_in(key=own, algorithm="ES256", **changes):
        def reissue():
            body = flask.make_response(issue()).json
            claims = jwt.decode(body["id_token"], options={"verify_signature": False}) | changes
            kept = {name: value for name, value in claims.items() if value is not None}
            return body | {"id_token": jwt.encode(kept, key, algorithm)}

        monkeypatch.setitem(views, "oidc-provider-mock.issue_token", reissue)
        caplog.clear()
        status = (client := Client()).get(answer(leave_for_provider(client), sub="s1")).status_code
        assert (status, "ID token is refused" in caplog.text) in ((302, False), (502, True))
        return "_auth_user_id" in client.session

    assert logs_in(iat=now + 30)  # its clock is a little ahead
    assert logs_in(settings.THROUGHLINE_OIDC_CLIENT_SECRET, "HS256")
    assert not logs_in(other)
    assert not logs_in(None, "none")
    assert not logs_in("another secret, of the usual length", "HS256")
    for wrong in (
        {"iss": "another"},
        {"aud": "another"},
        {"azp": "another"},
        {"exp": now - 600},
        {"exp": None},
    ):
        assert not logs_in(**wrong), wrong


def test_each_failure_has_its_page_and_its_finding(provider, restart_with, caplog):
    assert doctor().startswith("ok")
    address = leave_for_provider(client := Client())
    state = dict(parse_qsl(urlsplit(address).query))["state"]
    assert "You cancelled" in client.get(CALLBACK, {"error": "access_denied", "state": state}).text

    restart_with(OIDC_CLIENT_SECRET="mistyped-secret")
    assert "cannot be used" in through(Client(), "s1").text
    assert "invalid_client" in caplog.text
    assert "mistyped-secret" not in caplog.text + doctor()
    assert "refuses our client" in doctor()

    restart_with(OIDC_ISSUER=f"{provider.issuer}/realms/none")
    assert "404" in doctor()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        restart_with(OIDC_ISSUER=f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert "Acme ID cannot be reached" in Client().post("/admin/login/oidc/").text
        assert "Cannot use" in doctor()
    with pytest.raises(ImproperlyConfigured, match="must look like https"):
        restart_with(OIDC_ISSUER="http://id.example.com")


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"issuer": "https://other.example"}, "names its issuer"),
        ({"token_endpoint": "ftp://localhost"}, "https"),
        ({"jwks_uri": "ftp://localhost"}, "https"),
    ],
)
def test_a_provider_that_describes_another_is_not_used(provider, monkeypatch, change, why):
    views, name = provider.app.view_functions, "oidc-provider-mock.openid_config"
    monkeypatch.setitem(views, name, lambda real=views[name]: real().json | change)

    assert Client().post("/admin/login/oidc/").status_code == 502
    assert why in doctor()


def test_turning_passwords_off_ends_their_sessions_and_a_command_lets_one_back_in(
    provider, root, api, restart_with
):
    earlier = log_in(root)
    restart_with(PASSWORDS="false")

    assert lands_on(earlier) == lands_on(log_in(root)) == LOGIN
    assert 'type="password"' not in Client().get(LOGIN).text
    open_invitation(invitee := Client(), api.post("/invitations").json()["url"])
    invitee.post("/admin/join/accept/", {"username": "a", "password1": "ab" * 9, "password2": "ab" * 9})
    assert User.objects.count() == 1
    assert "no superuser is linked" in doctor()

    call_command("sign_in_link", root.username, stdout=(link := StringIO()), stderr=StringIO())
    (client := Client()).post("/admin/login/link/", {"link": link.getvalue()})
    through(client, "s1", link="")
    assert through(Client(), "s1").context["user"] == root
    assert "FAILED" not in doctor()
    with pytest.raises(ImproperlyConfigured, match="needs THROUGHLINE_OIDC_ISSUER"):
        restart_with(OIDC_ISSUER="", OIDC_CLIENT_ID="")
