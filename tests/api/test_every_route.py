"""What holds for every route in the URL map."""

import json
import re

import pytest
import yaml
from django.apps import apps
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from sessions_app.rules.permissions import Scope, covers
from tests.api.world import call, operations
from tests.support.factories import make_api_key
from tests.support.server import ROOT
from tests.support.unscoped import Client

# For each operation that needs a body, or whose body can name a row. `{name}` is one of the world's ids.
BODIES = {
    "/sessions": [{"query": "hi", "spawned_by": "{spawned_by}"}, {"query": "hi", "agent": "{agent}"}],
    "/sessions/register": [{"agent": "own", "spawned_by": "{spawned_by}"}, {"agent": "{agent}"}],
    "/sessions/resolve": [
        {"origin": {"agent": "{agent}", "chat_id": "1"}},
        {"origin": {"agent": "own", "channel": "{channel}", "chat_id": "1"}},
    ],
    "/sessions/{session_id}/continue": [{"query": "hi"}],
    "/sessions/{session_id}/messages": [
        {"messages": [{"role": "user", "content": "hi"}], "turn_id": "{turn_id}"}
    ],
    "/chats/{chat_id}/resume": [{"session_id": "{session_id}"}],
    "/chats/{chat_id}/send": [{"text": "hi"}],
    "/contacts/{contact_id}/merge": [{"contact_id": "{contact_id}"}],
    "/contacts/{contact_id}/memories": [{"text": "hi", "agent": "{agent}"}],
    "/messages": [{"chat_id": "1", "text": "hi", "agent": "{agent}"}],
    "/socket-tickets": [{"chat_id": "1", "agent": "{agent}"}],
    "/channels": [{"platform": "weixin", "agent": "{agent}"}],
    "/channels/{channel_id}": [{"agent": "{agent}"}],
    "/channels/{channel_id}/send": [{"chat_id": "1", "text": "hi", "agent": "{agent}"}],
    "/v1/chat/completions": [{"model": "{agent}", "messages": [{"role": "user", "content": "hi"}]}],
    **{
        path: [
            {"schedule": "@daily", "text": "hi", **naming}
            for naming in (
                {"session_id": "{session_id}"},
                {"session_key": "{session_key}"},
                {"origin": {"channel": "{channel}", "chat_id": "100"}},
            )
        ]
        for path in ("/jobs", "/jobs/{job_id}")
    },
}
NAMING_FIELDS = {"session_id", "turn_id", "spawned_by", "session_key", "agent", "origin", "contact_id"}


def tenants_operations():
    return [one for one in operations() if not one.is_operators]


def bodies_of(operation):
    return (
        BODIES.get(operation.path.removeprefix("/api/v1"), [{}])
        if operation.method in ("POST", "PATCH")
        else [{}]
    )


def schema():
    return Client().get("/api/schema").json()


def described(document, operation):
    return document["paths"][operation.path][operation.method.lower()]


def rows_of(tenant):
    models = [model for model in apps.get_models() if hasattr(model, "tenant_id")]
    return {model: list(model.objects.filter(tenant=tenant).order_by("pk").values()) for model in models}


def test_the_schema_is_valid_and_has_every_operation_and_its_page_needs_no_cdn(install, tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")
    in_schema = {(method.upper(), path) for path, methods in schema()["paths"].items() for method in methods}
    assert in_schema == {(one.method, one.path) for one in operations()}
    assert len(in_schema) > 100

    page = Client().get("/api/docs").text
    assets = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert "//" not in "".join(assets)
    assert {Client().get(asset).status_code for asset in assets} == {200}


@pytest.mark.skipif(connection.vendor != "sqlite", reason="scripts/schema writes it on SQLite")
def test_the_committed_schema_is_the_served_one(install):
    committed = yaml.load((ROOT / "docs/openapi.yaml").read_bytes(), yaml.CSafeLoader)

    assert schema() == committed, "Run scripts/schema, and check that no client would break."


def test_every_route_refuses_a_missing_key_the_wrong_kind_and_one_without_its_scope(world, operator):
    lacking = {
        scope: make_api_key(
            world.tenant, f"not {scope}", scopes=[one for one in Scope if not covers([one], scope)]
        )
        for scope in Scope
    }
    keys_only = make_api_key(world.tenant, "keys only", scopes=["keys:write"])
    before = rows_of(world.tenant)
    for operation in operations():
        other_kind = world.api.key if operation.is_operators else operator.key
        keys = [None, "tl_made_up", other_kind]
        if operation.scope:  # a ticket and an upload are for a key with any of several scopes
            keys.append(
                keys_only
                if operation.path.endswith(("socket-tickets", "attachments"))
                else lacking[operation.scope]
            )
        statuses = [call(key, operation.method, world.path(operation)).status_code for key in keys]

        assert statuses == [401, 401, 403, 403][: len(keys)], operation
    assert rows_of(world.tenant) == before


def test_another_tenants_ids_look_like_missing_ones_in_paths_filters_and_bodies(world, rival):
    document, own = schema(), own_rows(rival)
    missing = {name: value[:-4] + "0000" for name, value in world.ids.items()}
    missing["session_key"] = "agent:main:tele0000:dm:100"
    world.api.events()  # numbers them
    before = rows_of(world.tenant)

    def outcome(ids, operation, path, body, query):
        def filled(value):
            return re.sub(r"{(\w+)}", lambda found: ids[found[1]], value)

        asked = {name: filled(value) for name, value in query.items()}
        response = call(rival.key, operation.method, filled(path), filled(json.dumps(body)), **asked)
        text = response.text
        for name in ("agent", "channel"):  # an error may repeat a slug
            text = text.replace(f"'{ids[name]}'", "it")
        return response.status_code, text

    def check(operation, path, body, query, statuses):
        foreign = outcome(world.ids, operation, path, body, query)
        assert foreign == outcome(missing, operation, path, body, query), (operation, body, query)
        assert foreign[0] in statuses, (operation, body, query, foreign)

    for operation in tenants_operations():
        if operation.parameters:
            check(operation, operation.path, bodies_of(operation)[0], {}, [404])
        if not set(operation.parameters) <= own.keys():
            continue
        path, details = operation.path.format(**own), described(document, operation)
        for body in bodies_of(operation):
            if '"{' in json.dumps(body):
                check(operation, path, body, {}, [400, 404])
        for name in (one["name"] for one in details.get("parameters", ()) if one["in"] == "query"):
            for value in world.ids if name == "after" else {name} & world.ids.keys():
                if name != "after" or value in operation.path.replace("-", "_") + "session_id event_id":
                    check(operation, path, {}, {name: f"{{{value}}}"}, [200, 400])
    assert rows_of(world.tenant) == before


def own_rows(rival):
    rival.post("/agents", {"slug": "own", "backend": "external"})
    rival.say("hello")
    return {
        "contact_id": rival.get("/contacts", is_placeholder=False).json()["data"][0]["id"],
        "session_id": rival.post("/sessions/register", {"agent": "own"}).json()["session"]["id"],
        "chat_id": rival.get("/chats").json()["data"][0]["id"],
        "channel_id": "api_server",
        "job_id": rival.post("/jobs", {"schedule": "@daily", "text": "hi", "deliver": "local"}).json()["id"],
        "webhook_id": rival.post(
            "/webhooks", {"url": "https://crm.example", "event_types": ["budget.warning"]}
        ).json()["id"],
    }


def test_every_body_field_that_names_a_row_is_tried_above(install):
    document = schema()
    for operation in tenants_operations():
        body = (
            described(document, operation)
            .get("requestBody", {})
            .get("content", {})
            .get("application/json", {})
        )
        name = body.get("schema", {}).get("$ref", "").rpartition("/")[2]
        naming = NAMING_FIELDS & document["components"]["schemas"].get(name, {}).get("properties", {}).keys()
        tried = {field for example in bodies_of(operation) for field in example}

        assert naming - tried <= ({"agent"} if operation.path == "/api/v1/jobs" else set()), operation


def test_no_lists_query_count_grows_with_its_rows(world, operator):
    def measure():
        counts, rows = {}, {}
        for operation in (one for one in operations() if one.method == "GET" and "/erasure" not in one.path):
            key = operator.key if operation.is_operators else world.api.key
            call(key, "GET", world.path(operation)) if operation.path.endswith("/events") else None
            query = {"q": "hello"} if operation.path.endswith("/recall") else {}
            with CaptureQueriesContext(connection) as queries:
                response = call(key, "GET", world.path(operation), **query)
            assert response.status_code == 200, operation
            if not response.streaming and "data" in (body := response.json()):
                counts[operation.path], rows[operation.path] = len(queries), len(body["data"])
        return counts, rows

    counts, rows = measure()
    for number in range(2):
        world.add()
        operator.post("/operator/apply", {"tenant": {"slug": f"other{number}"}})
    later_counts, later_rows = measure()

    assert later_counts == counts
    # These add up their rows, already fill a page, or leave out the open session.
    no_longer = {path.rpartition("/")[2] for path in rows if later_rows[path] <= rows[path]}
    assert no_longer <= {"usage", "ledger", "recall", "texts"}
