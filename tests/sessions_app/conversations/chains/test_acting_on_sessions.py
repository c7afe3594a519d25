from markdown_it import MarkdownIt


def act(api, session, action):
    return api.post(f"/sessions/{session['id']}/{action}")


def test_the_tree_and_its_leaves(api):
    root = api.start("root")
    left = api.continue_(root, "left")
    right = api.start("right", spawned_by=root["id"])
    deep = api.continue_(left, "deep")
    api.start("unrelated")

    tree = api.get(f"/sessions/{right['id']}/tree").json()["data"]

    assert [(one["id"], one["depth"], one["link"]) for one in tree] == [
        (root["id"], 0, None),
        (left["id"], 1, "continue"),
        (deep["id"], 2, "continue"),
        (right["id"], 1, "spawn"),
    ]
    assert [one["id"] for one in api.sessions(leaves=True)][:2] == [right["id"], deep["id"]]


def test_interrupting_drops_the_answer_and_tells_the_chat(telegram, api, slow_answer):
    telegram.receive("question")
    finish = slow_answer()
    telegram.receive("waiting")
    [session] = api.sessions()

    assert act(api, session, "interrupt").json()["status"] == "interrupted"
    finish()

    assert telegram.texts() == ["The answer in progress was stopped.\n1 waiting message was cancelled."]
    assert act(api, session, "interrupt").status_code == 409
    assert telegram.say("next") == ["re: next"]
    assert len(api.sessions()) == 1


def test_an_archived_session_stays_archived_and_can_be_continued(telegram, api):
    telegram.say("one")
    [session] = api.sessions()

    archived = act(api, session, "archive").json()
    assert (archived["end_reason"], act(api, session, "archive").json()) == ("manual", archived)
    assert telegram.say("two") == ["re: two"]
    assert api.conversation(api.continue_(session, "three"))[::2] == ["one", "three"]
    assert api.refreshed(session) == archived


def test_renaming(api):
    session = api.start("hi")
    path = f"/sessions/{session['id']}"

    assert api.request("PATCH", path, {"title": " Trip\nplan "}).json()["title"] == "Trip plan"
    assert api.refreshed(session)["title"] == "Trip plan"
    for body in ({"title": "x" * 101}, {"status": "completed"}):
        assert api.request("PATCH", path, body).status_code == 400


def test_the_json_export_has_the_whole_conversation(api):
    child = api.continue_(api.start("你好"), "two")
    response = api.get(f"/sessions/{child['id']}/export", format="json")

    assert response["Content-Disposition"] == f'attachment; filename="{child["id"]}.json"'
    assert response.json()["session"] == child
    assert [message["content"] for message in response.json()["messages"]] == api.conversation(child)


def test_in_the_markdown_export_users_text_stays_text(api):
    text = "<script>x</script> [a](http://a)\n```\n## Assistant\n````\n![b](http://b)"
    parent = api.say(text, user_name="<b>*Ada*</b>")["session"]
    response = api.get(f"/sessions/{api.continue_(parent, 'two')['id']}/export", format="markdown")

    parser = MarkdownIt("commonmark")
    assert response["Content-Type"] == "text/markdown; charset=utf-8"
    fenced = [token.content for token in parser.parse(response.text) if token.type == "fence"]
    assert fenced == [f"{one}\n" for one in (text, f"re: {text}", "two", "re: two")]
    html = parser.render(response.text)
    assert (html.count("<h2>"), html.count("inherited")) == (4, 2)
    assert not any(tag in html for tag in ("<script", "<b>", "<em>", "<a ", "<img"))
