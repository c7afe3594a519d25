import json

import pytest
from django.db import IntegrityError, connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from sessions_app.conversations import history
from sessions_app.conversations.chains.children import continuation_of
from sessions_app.models import Message, Session
from tests.fakes.model import Refusal, Reply
from tests.support.factories import AgentFactory
from tests.support.prompts import said

NO_SERVERS = {"mcpServers": {}}


def try_continue(api, parent, **fields):
    return api.post(f"/sessions/{parent['id']}/continue", {"query": "more", **fields})


def test_a_free_standing_session_has_no_chat_and_never_resets(api, clock, workers):
    response = api.post("/sessions", {"query": "/new is only text here"})
    assert (response.status_code, response.json()["turn"]["status"]) == (201, "queued")
    clock.advance(days=30)
    workers.sweep()
    workers.sweep()

    [session] = api.sessions()
    assert (session["origin"], session["session_key"], session["archived_at"]) == (None, None, None)
    assert (session["title"], session["status"]) == ("/new is only text here", "completed")
    assert api.conversation(session) == ["/new is only text here", "re: /new is only text here"]


def test_a_spawned_session_is_linked_and_inherits_nothing(api, model, tenant):
    AgentFactory(tenant=tenant, slug="parrot")
    parent = api.start("plan", system_prompt="You plan.")
    child = api.start("research", spawned_by=parent["id"])

    assert (child["parent_session_id"], child["link"], child["system_prompt"]) == (
        parent["id"],
        "spawn",
        None,
    )
    assert said(model.calls[-1]) == ["research"]
    assert api.continue_(api.start("hi", agent="parrot"), "again")["agent"] == "parrot"


def test_a_conversation_includes_its_ancestors_and_the_model_sees_the_same(api, model):
    grandparent = api.start("one")
    parent = api.continue_(grandparent, "two")
    child = api.continue_(parent, "three")

    assert api.conversation(child) == ["one", "re: one", "two", "re: two", "three", "re: three"]
    assert said(model.calls[-1]) == api.conversation(child)[:-1]
    assert (child["parent_session_id"], child["link"], child["title"]) == (parent["id"], "continue", "one")
    assert api.refreshed(grandparent) == grandparent
    page = api.get(f"/sessions/{child['id']}/conversation", limit=3).json()
    rest = api.get(f"/sessions/{child['id']}/conversation", after=page["last_id"]).json()
    assert [one["session_id"] for one in rest["data"]] == [parent["id"], child["id"], child["id"]]


def test_siblings_see_nothing_of_each_other(api, model):
    parent = api.start("root")
    left, right = api.continue_(parent, "left"), api.continue_(parent, "right")

    assert api.conversation(left)[2:] == ["left", "re: left"]
    assert said(model.calls[-1]) == api.conversation(right)[:-1] == ["root", "re: root", "right"]


def test_continuing_a_chats_session_leaves_the_chat_alone(telegram, api, model):
    telegram.say("one")
    [parent] = api.sessions()
    child = api.continue_(parent, "aside")
    telegram.say("two")

    assert telegram.texts() == ["re: one", "re: two"]
    assert said(model.calls[-1]) == ["one", "re: one", "two"]
    assert api.conversation(child) == ["one", "re: one", "aside", "re: aside"]
    assert (child["origin"], child["owner"]) == (None, parent["owner"])


def test_a_running_parent_cannot_be_continued(api):
    parent = api.post("/sessions", {"query": "hi"}).json()["session"]
    for fields in ({}, {"allow_unfinished": True}):
        response = try_continue(api, parent, **fields)
        assert response.status_code == 409
        assert response.json()["detail"] == "cannot continue session with status running (must be completed)"
    assert len(api.sessions()) == 1


@pytest.mark.parametrize("status", ["failed", "interrupted"])
def test_an_unfinished_parent_needs_asking_for(api, model, workers, status):
    model.script(Refusal(400, "no"))
    parent = api.post("/sessions", {"query": "hi"}).json()["session"]
    if status == "interrupted":
        api.post(f"/sessions/{parent['id']}/interrupt")
    workers.run()

    assert f"with status {status} " in try_continue(api, parent).json()["detail"]
    assert try_continue(api, parent, allow_unfinished=True).status_code == 201


def test_overrides_are_stored_reach_the_model_are_inherited_and_can_be_cleared(api, agent, model):
    agent.update(system_prompt="Agent's.")
    root = api.start(
        "a", system_prompt="Ours.", custom_instructions="Be brief.", max_turns=3, mcp_config=NO_SERVERS
    )
    continuation = api.continue_(root, "b")
    changed = api.continue_(continuation, "c", custom_instructions="In French.", max_turns=5)
    cleared = api.continue_(changed, "d", system_prompt=None, custom_instructions=None, mcp_config=None)
    api.continue_(cleared, "e", system_prompt="")

    assert [said(call)[0] for call in model.calls] == [
        "Ours.\n\nBe brief.",
        "Ours.\n\nBe brief.",
        "Ours.\n\nIn French.",
        "Agent's.",
        "a",
    ]
    settings = ("system_prompt", "custom_instructions", "max_turns", "mcp_servers", "model")
    assert [[session[name] for name in settings] for session in (root, continuation, changed, cleared)] == [
        ["Ours.", "Be brief.", 3, [], "m1"],
        ["Ours.", "Be brief.", None, [], "m1"],
        ["Ours.", "In French.", 5, [], "m1"],
        [None, None, None, None, "m1"],
    ]


def test_a_failed_launch_leaves_a_failed_child_with_the_cause(api, model):
    config = {"mcpServers": {"files": {"command": "not-listed", "env": {"TOKEN": "s3cret"}}}}
    child = api.continue_(api.start("hi"), "more", mcp_config=json.dumps(config))

    assert (child["status"], child["error_code"], child["mcp_servers"]) == (
        "failed",
        "launch_failed",
        ["files"],
    )
    assert "THROUGHLINE_MCP_COMMANDS" in child["error"]
    assert len(model.calls) == 1
    assert "s3cret" not in str(child) + str(list(Session.objects.values()))


@pytest.mark.parametrize(
    "fields",
    [
        {"query": ""},
        {"max_turns": 0},
        {"mcp_config": "{not json"},
        {"mcp_config": {"mcpServers": {"a": {}}}},
        {"mcp_config": []},
        {"system_prompt": 5},
        {"agent": "main"},
    ],
    ids=str,
)
def test_bad_input_makes_no_child(api, fields):
    response = try_continue(api, api.start("hi"), **fields)

    assert response.status_code == 400
    assert {error["pointer"] for error in response.json()["errors"]} == {f"/{name}" for name in fields}
    assert len(api.sessions()) == 1


def test_another_tenants_session_is_missing_on_every_route(api, rival):
    theirs = rival.start("secret")["id"]
    routes = [("POST", "/continue"), ("POST", "/interrupt"), ("POST", "/archive"), ("PATCH", "")]
    for method, route in [*routes, ("GET", "/tree"), ("GET", "/export")]:
        foreign, missing = (api.request(method, f"/sessions/{id_}{route}", {}) for id_ in (theirs, "ses_0"))
        assert (foreign.status_code, foreign.content) == (404, missing.content)
    foreign, missing = (api.post("/sessions", {"query": "a", "spawned_by": id_}) for id_ in (theirs, "ses_0"))
    assert (foreign.status_code, foreign.content) == (400, missing.content)


def deep_chain(api, depth):
    session = Session.objects.get(pk=api.start("0")["id"])
    with transaction.atomic():
        for number in range(1, depth):
            session = continuation_of(session, timezone.now())
            session.status = "completed"
            session.save()
            history.append(
                session, [Message(role=role, content=str(number)) for role in ("user", "assistant")]
            )
    return {"id": session.pk}


def test_a_chain_a_thousand_deep_takes_as_many_queries_as_a_short_one(api, model):
    counts = []
    model.respond = lambda call: Reply("okay", usage=False)
    for depth in (2, 1000):
        leaf = deep_chain(api, depth)
        with CaptureQueriesContext(connection) as queries:
            newest = api.get(f"/sessions/{leaf['id']}/conversation", order="desc").json()["data"][0]
            exported = api.get(f"/sessions/{leaf['id']}/export").json()["messages"]
            tree = api.get(f"/sessions/{leaf['id']}/tree").json()["data"]
            api.continue_(leaf, "last")
        counts.append(len(queries))
        assert (newest["content"], len(exported), tree[-1]["depth"]) == (str(depth - 1), 2 * depth, depth - 1)
        assert said(model.calls[-1])[::2] == [*map(str, range(depth)), "last"]
    assert counts[0] == counts[1] > 0


def test_a_cycle_cannot_be_stored_even_when_the_clock_runs_backwards(api, clock):
    root = api.start("one")
    clock.advance(hours=-5)
    leaf = api.continue_(api.continue_(root, "two"), "three")

    for parent in (leaf, root):
        with pytest.raises(IntegrityError), transaction.atomic():
            Session.objects.filter(pk=root["id"]).update(parent_id=parent["id"])
