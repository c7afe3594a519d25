import pytest
from django.core.management import CommandError

from sessions_app.api.common import rate_limits
from tests.support.factories import make_api_key

TOMORROW, NEXT_WEEK = "2027-01-12T10:00:00Z", "2027-01-18T10:00:00Z"


def make(api, name="made", **fields):
    return api.post("/api-keys", {"name": name, **fields})


def test_a_key_is_shown_once_and_does_only_what_its_scopes_say(api):
    created = make(api, scopes=["jobs:write", "Sessions:Read"]).json()
    limited = api.with_key(created["key"])

    assert [limited.get(path).status_code for path in ("/jobs", "/sessions", "/agents")] == [200, 200, 403]
    assert "lacks the scope sessions:write" in limited.post("/sessions", {"query": "hi"}).json()["detail"]
    assert created["key"] not in api.get("/api-keys").text + api.get(f"/api-keys/{created['id']}").text


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({}, 201),
        ({"scopes": ["jobs:read", "keys:read"]}, 201),
        ({"scopes": ["*"]}, 403),
        ({"scopes": ["sessions:write"]}, 403),
        ({"expires_at": NEXT_WEEK}, 403),
        ({"expires_at": "2020-01-01T00:00:00Z"}, 400),
        ({"scopes": []}, 400),
        ({"scopes": ["everything"]}, 400),
        ({"key": "one-that-i-chose"}, 400),
    ],
)
def test_no_key_makes_a_stronger_one(api, fields, status):
    scopes = ["keys:write", "jobs:write", "sessions:read"]
    maker = api.with_key(make(api, "maker", scopes=scopes, expires_at=TOMORROW).json()["key"])
    response = make(maker, **fields)

    assert response.status_code == status
    if status == 201:
        assert (response.json()["expires_at"], response.json()["scopes"]) == (
            TOMORROW,
            fields.get("scopes", scopes),
        )


def test_a_key_cannot_take_over_or_revoke_a_stronger_one(api):
    strong = api.get("/api-keys").json()["data"][0]
    weak = api.with_key(make(api, scopes=["keys:write"]).json()["key"])

    assert make(weak, strong["name"]).status_code == 409
    assert weak.delete(f"/api-keys/{strong['id']}").status_code == 403


def test_expiry_and_revocation(api, clock):
    expiring, revoked = make(api, "a", expires_at=TOMORROW).json(), make(api, "b").json()
    assert api.delete(f"/api-keys/{revoked['id']}").status_code == 204
    assert api.with_key(expiring["key"]).get("/jobs").status_code == 200
    clock.advance(days=1)

    assert api.with_key(expiring["key"]).get("/jobs").json()["detail"] == "The API key has expired."
    assert api.with_key(revoked["key"]).get("/jobs").json()["detail"] == "The API key was revoked."
    assert [key["name"] for key in api.get("/api-keys", revoked=True).json()["data"]] == ["b"]
    assert make(api, "b").status_code == 201


def test_a_tenant_file_sets_scopes_and_does_not_revive_a_revoked_key(api, configure):
    entry = {"name": "ci", "key": "a-key-that-is-long-enough-to-be-safe", "scopes": "usage:read, jobs:read"}
    configure(api_keys=[entry])
    stored = api.get("/api-keys").json()["data"][0]
    assert stored["scopes"] == ["usage:read", "jobs:read"]

    api.delete(f"/api-keys/{stored['id']}")
    with pytest.raises(CommandError, match="This key was revoked"):
        configure(api_keys=[entry])


def test_the_rate_limit_is_the_tenants_whichever_key_is_used(api, rival, tenant, configure, clock):
    configure({"requests_per_minute": 3})
    clock.advance(seconds=20)
    other = api.with_key(make_api_key(tenant, "other"))
    responses = [caller.get("/jobs") for caller in (api, other, api, other, rival)]

    assert [response.status_code for response in responses] == [200, 200, 200, 429, 200]
    assert responses[3].json()["code"] == "too_many_requests"
    clock.advance(seconds=int(responses[3]["Retry-After"]) - 2)
    assert api.get("/jobs").status_code == 429
    clock.advance(seconds=2)
    assert api.get("/jobs").status_code == 200


def test_the_rate_limit_holds_while_redis_is_down(api, configure, clock, monkeypatch):
    configure({"requests_per_minute": 2})
    monkeypatch.setattr(rate_limits, "cache", None)  # every use of it raises

    assert [api.get("/jobs").status_code for _ in range(3)] == [200, 200, 429]


def test_a_tenant_file_does_not_widen_a_key_that_took_its_name(api, configure):
    squatter = api.with_key(make(api, "backend", scopes=["keys:write"]).json()["key"])
    with pytest.raises(CommandError, match="made through the API"):
        configure(api_keys=[{"name": "backend", "scopes": ["*"]}])

    assert squatter.get("/sessions").status_code == 403


def test_setting_a_retention_period_needs_the_scope_that_deletes_sessions(api):
    settings_only = api.with_key(make(api, scopes=["config:write"]).json()["key"])

    assert settings_only.patch("/tenant", {"retention_days": 1}).json()["code"] == "missing_scope"
