import pytest

from tests.support.callers import Api
from tests.support.unscoped import Client


def titles(sessions):
    return [session["title"] for session in sessions]


@pytest.mark.parametrize(
    "path", ["/sessions", "/sessions/ses_1", "/sessions/ses_1/conversation", "/messages"]
)
@pytest.mark.parametrize("key", ["", "wrong", "é"])
def test_a_missing_or_wrong_key_is_a_401_problem(install, path, key):
    response = Api(key, None).get(path)
    assert (response.status_code, response["WWW-Authenticate"]) == (401, "Bearer")
    assert response["Content-Type"] == "application/problem+json"
    assert response.json().keys() == {"type", "title", "status", "code", "detail"}


def test_a_session_shows_its_origin_and_key(api):
    api.say("hello", chat_id="a:b%c", chat_type="group", thread_id="T:1")

    [session] = api.sessions()
    assert session["id"].startswith("ses_")
    assert session["session_key"] == "agent:main:api_server:group:a%3Ab%25c:T%3A1"
    assert session["origin"] == {
        "agent": "main",
        "channel": "api_server",
        "platform": "api_server",
        "chat_type": "group",
        "chat_id": "a:b%c",
        "thread_id": "T:1",
        "member_id": None,
    }
    assert session["created_at"].startswith("2027-01-11T10:00")
    assert session["created_at"].endswith("Z")
    assert api.get(f"/sessions/{session['id']}/").json() == session


def test_ids_that_differ_only_in_case_or_separators_are_different_chats(api):
    for chat_id, thread_id in [("a:b", ""), ("a", "b"), ("A", "b"), ("a%3Ab", ""), ("a ", "b")]:
        api.say("hi", chat_id=chat_id, thread_id=thread_id)
    assert len({session["session_key"] for session in api.sessions()}) == 5


def test_filters(api):
    for text in ("Old topic", "/new", "new topic", "with 100% 旅行"):
        api.say(text)
    api.say("elsewhere", chat_id="c2")

    assert titles(api.sessions(session_key="agent:main:api_server:dm:c1")) == ["Old topic", "new topic"]
    assert titles(api.sessions(session_key="nonsense")) == []
    assert titles(api.sessions(archived="true")) == ["Old topic"]
    assert titles(api.sessions(archived="false")) == ["new topic", "elsewhere"]
    assert titles(api.sessions(leaves="true")) == ["new topic", "elsewhere"]
    assert titles(api.sessions(q="OLD")) == ["Old topic"]
    assert titles(api.sessions(q="% 旅行")) == ["new topic"]


@pytest.mark.parametrize(("order", "expected"), [("asc", "01234"), ("desc", "43210")])
def test_paging_skips_and_repeats_nothing(api, order, expected):
    for number in "01234":
        api.say(number, chat_id=number)

    seen, query = [], {"limit": 2, "order": order}
    while (page := api.get("/sessions", **query).json())["has_more"]:
        seen += titles(page["data"])
        query["after"] = page["last_id"]
    assert seen + titles(page["data"]) == list(expected)


def test_a_conversation_pages_oldest_first(api):
    api.say("one")
    session = api.say("two")["session"]
    path = f"/sessions/{session['id']}/conversation"

    first = api.get(path, limit=3).json()
    rest = api.get(path, after=first["last_id"]).json()

    assert [(one["role"], one["content"]) for one in first["data"] + rest["data"]] == [
        ("user", "one"),
        ("assistant", "re: one"),
        ("user", "two"),
        ("assistant", "re: two"),
    ]
    assert (first["has_more"], rest["has_more"]) == (True, False)
    assert rest["data"][0]["session_id"] == session["id"]


@pytest.mark.parametrize(
    "query",
    [{"limit": 101}, {"limit": 0}, {"order": "up"}, {"archived": "maybe"}, {"q": "\x00"}, {"archive": "1"}],
)
def test_a_bad_query_names_its_parameter(api, query):
    response = api.get("/sessions", **query)
    assert response.status_code == 400
    assert [error["pointer"] for error in response.json()["errors"]] == [f"/{name}" for name in query]


def test_another_tenants_id_looks_like_a_missing_one(api, rival):
    theirs = rival.say("secret")["session"]["id"]

    assert (
        api.sessions()
        == api.sessions(q="secret")
        == api.sessions(session_key="agent:main:api_server:dm:c1")
        == []
    )
    for ask, status in [
        (lambda id_: api.get(f"/sessions/{id_}"), 404),
        (lambda id_: api.get(f"/sessions/{id_}/conversation"), 404),
        (lambda id_: api.get("/sessions", after=id_), 400),
    ]:
        foreign, missing = ask(theirs), ask("ses_missing")
        assert (foreign.status_code, foreign.content) == (status, missing.content)


def test_listing_takes_the_same_queries_for_any_number_of_rows(api, django_assert_num_queries):
    for number in range(5):
        api.say("hi", chat_id=str(number))
    with django_assert_num_queries(2):
        assert len(api.sessions()) == 5


def test_unknown_routes_and_methods_are_problems(api):
    assert api.post("/nothing").json()["code"] == "not_found"
    assert api.request("DELETE", "/sessions").json()["code"] == "method_not_allowed"


def test_health_needs_no_key():
    assert Client().get("/healthz").json() == {"status": "ok"}
