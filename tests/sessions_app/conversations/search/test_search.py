import random

import pytest
from django.core.management import call_command
from django.db import connection

from sessions_app.conversations import history, search
from sessions_app.conversations.chains.launching import new_session
from sessions_app.conversations.search.terms import has_word, words_in
from sessions_app.models import Message, Session
from sessions_app.tasks import prune_old_records


@pytest.fixture
def store(agent):
    def add(title, *texts, role="user"):
        session = new_session(agent, title)
        session.save()
        history.append(session, [Message(role=role, content=text) for text in texts])

    return add


@pytest.fixture
def found(api):
    return lambda words: [session["title"] for session in api.sessions(q=words)]


@pytest.fixture(params=["rare", "common"])
def either_plan(request, monkeypatch):
    if request.param == "common":
        monkeypatch.setattr(search, "COMMON_FROM", 1)


def test_what_a_query_finds(store, found, rival, either_plan):
    store("Billing", "Two REFUNDS, 100% please", "ÜBER die Straße, ΟΔΟΣ, Привет")
    store("trip", "我想去北京旅行, 用iPhone订票 🙂", "東京タワー สวัสดีครับ", role="assistant")
    store("signs", 'it\'s a "quote" OR -minus c:\\dir (x*) 100 apples 京北')
    store("hidden", "refund 北京", role="tool")
    store("hidden", "refund 北京", role="note")
    expected = {
        "Billing": ["please refund", "billing über", "οδοσ ПРИВЕТ", "100%", "%"],
        "trip": ["北京", "旅", "订票 北京旅行", "iphone", "用IPHONE订", "🙂", "タワ", "ครับ"],
        "signs": ["it's", '"quote"', '"', "OR", "-minus", "c:\\dir", "(x*)", "京北"],
        None: [
            "funds",
            "refund 北京",
            "refund OR trip",
            "ref*",
            "-refund",
            "_",
            "北旅",
            "title:trip",
            "'&|!",
        ],
    }
    for title, queries in expected.items():
        for words in queries:
            assert found(words) == ([title] if title else []), words
    assert len(found(" ")) == 5
    assert rival.sessions(q="refund") == []


def test_the_database_cuts_and_folds_as_python_does(store, agent):
    draw = random.Random(0)
    pool = "abAB1 \n\u3000\xa0İıẞßΣςǅÉe\u0301ＡЖ北한ก،ع'\"\\:*-_%🙂\U00010400\U000f0025"
    texts = ["".join(draw.choices(pool, k=12)) for _ in range(60)] + ["a" * 5000, "x " * 150_000 + "late"]
    for text in texts:
        store("", text)
    sessions = Session.objects.filter(agent=agent)
    for query in [text[start : start + 3] for text in texts for start in (0, 5)] + ["a" * 70, "late"]:
        wanted = {text for text in texts if all(has_word(text, word) for word in words_in(query))}
        found = Message.objects.filter(session__in=search.sessions_saying(sessions, query))
        assert set(found.values_list("content", flat=True)) == wanted, query


def test_the_index_follows_updates_and_deletes(store, found, agent):
    store("zebra", "quokka", "wombat")
    Message.objects.filter(content="quokka").update(content="numbat")
    Message.objects.filter(content="wombat").delete()
    Session.objects.update(title="kept")
    prune_old_records()

    assert [found(word) for word in ("zebra", "quokka", "wombat", "numbat kept")] == [[], [], [], ["kept"]]
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {table}")
            rows = repr(cursor.fetchall())
            assert not any(gone in rows for gone in ("ebra", "uokka", "ombat")), table


def test_migrating_mends_the_index_after_a_table_was_altered(store, found):
    store("before", "quokka")
    with connection.schema_editor() as editor:
        if connection.vendor == "sqlite":
            editor._remake_table(Message)
        else:
            editor.execute("ALTER TABLE sessions_app_message DROP COLUMN search_terms")
    store("during", "quokka")
    call_command("migrate", verbosity=0)
    store("after", "quokka")
    assert found("quokka") == ["before", "during", "after"]


def test_a_query_of_too_many_words_is_refused(api):
    assert "up to 10 words" in api.get("/sessions", q=" ".join("abcdefghijk")).json()["detail"]
