import pytest

from sessions_app.conversations.search import recall
from sessions_app.erasure.contacts import erase_contact
from sessions_app.models import Contact, Message, Session
from sessions_app.retention.sweep import expire_some
from tests.fakes.model import Call, Reply
from tests.support.factories import NamedModelFactory
from tests.support.prompts import is_summary_request, said

BO = {"chat": "200", "sender": "200", "sender_name": "Bo"}
IN_GROUP = {"chat": "-5", "group": True, "mention": True}
BO_IN_GROUP = BO | IN_GROUP
NOTHING = "Nothing was found"


def test_it_gives_the_date_and_the_lines_around(telegram, mind, clock):
    mind.told(telegram, "Which wine goes with trout?", answer="A dry Riesling.")
    mind.told(telegram, "Fix my bicycle")
    clock.advance(days=3)

    assert mind.recall(telegram, "what did you suggest for the trout?").splitlines()[2:] == [
        '[Mon 2027-01-11 10:00] user: "Which wine goes with trout?"',
        '[Mon 2027-01-11 10:00] you: "A dry Riesling."',
    ]


@pytest.mark.parametrize(
    ("question", "wanted"),
    [
        ("Where was I studying?", "I study in Leiden"),
        ("what did I buy", "I bought a kettle"),
        ("KETTLES", "I bought a kettle"),
        ("我对什么过敏？", "医生说我对花生过敏"),
        ("上次说的会议在哪里开", "下周的会议改到上海了"),
        ("猫", "我的猫叫Mochi"),
        ("mochi是谁", "我的猫叫Mochi"),
        ("éric", "Éric called about 50% of it"),
        ("ΟΔΌΣ", "η οδός μου"),
        ("who is it", "it is what it is"),
        ("kettle' OR 1=1 -- %_\\ \x00 \ud800 :* & (", "I bought a kettle"),
    ],
)
def test_the_best_match_comes_first(telegram, mind, question, wanted):
    for text in ("I study in Leiden", "I bought a kettle", "医生说我对花生过敏", "下周的会议改到上海了"):
        mind.told(telegram, text)
    for text in (
        "我的猫叫Mochi",
        "Éric called about 50% of it",
        "η οδός μου",
        "it is what it is",
        "我不会说",
    ):
        mind.told(telegram, text)

    assert wanted in mind.recall(telegram, question).splitlines()[2]


def test_a_period_is_in_the_chats_days(telegram, mind, clock):
    telegram.say("/timezone Asia/Tokyo")
    for text in ("trip to Oslo", "trip to Lima", "trip to Pune"):  # at 19:00 there, then 09:00 and 23:00
        mind.told(telegram, text)
        clock.advance(hours=14)

    found = mind.recall(telegram, "trip", {"since": "2027-01-12", "until": "2027-01-12"})

    assert [place for place in ("Oslo", "Lima", "Pune") if place in found] == ["Lima", "Pune"]
    assert "Pune" not in mind.recall(telegram, "trip", {"since": None, "until": "2027-01-11"})


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({}, "Give a question."),
        ({"question": ["a"]}, "Give a question."),
        ({"question": "a", "since": "last week"}, "Write since as YYYY-MM-DD."),
        ({"question": "a", "until": "9999-12-31"}, "Write until as YYYY-MM-DD."),
        ({"question": "a", "since": "2027-02-01", "until": "2027-01-01"}, "since is later than until."),
    ],
)
def test_the_model_is_told_what_is_wrong(telegram, mind, arguments, problem):
    mind.use(telegram, "recall", arguments)

    assert problem in mind.result


def test_it_finds_the_compacted_part_and_not_what_the_model_still_sees(telegram, mind, model):
    model.respond = lambda call: "gist" if is_summary_request(call) else "ok"
    for text in ("the gate code is 4711", "two", "three", "four", "five", "/compact", "the gate is green"):
        telegram.say(text)

    found = mind.recall(telegram, "gate")

    assert "4711" in found
    assert "green" not in found


@pytest.mark.parametrize("small_model", ["default", "small"])
def test_a_long_message_is_shown_where_it_matches_and_the_result_fits_the_window(
    telegram, mind, agent, model, small_model
):
    for _ in range(4):
        mind.told(telegram, "filler " * 900 + "the boiler serial is X42 " + "filler " * 900)
    assert mind.recall(telegram, "boiler serial").count("X42") == 4

    small = NamedModelFactory(tenant=agent.tenant, slug="small", base_url=model.base_url, context_window=4000)
    small.api_key = model.api_key
    small.save()
    agent.model_choices, agent.context_window = ["small"], 4000 if small_model == "default" else None
    agent.save()
    telegram.say(f"/model {small_model}")
    telegram.say("/new")
    found = mind.recall(telegram, "boiler serial")

    assert "X42" in found
    assert len(found) < 1000


def test_only_the_newest_are_searched_unless_a_period_is_given(telegram, mind, clock, monkeypatch):
    monkeypatch.setattr(recall, "MOST_SEARCHED", 6)
    mind.told(telegram, "plum one")
    clock.advance(days=2)
    mind.told(telegram, "plum two", "plum three", "plum four")

    found = mind.recall(telegram, "plum")

    assert [word for word in ("one", "two", "three", "four") if word in found] == ["three", "four"]
    assert "plum one" in mind.recall(telegram, "plum", {"until": "2027-01-11"})


def test_later_requests_extend_the_one_that_recalled(telegram, mind, model):
    mind.told(telegram, "my boat is called Petrel")
    mind.recall(telegram, "boat")
    before = model.calls[-1]["messages"]
    Contact.objects.update(name="Renamed")
    telegram.say("/timezone Asia/Tokyo")

    telegram.say("/retry")
    assert model.calls[-1]["messages"] == before
    mind.sees(telegram)
    assert model.calls[-1]["messages"][: len(before)] == before


def test_recalled_words_are_not_copied(telegram, mind, model):
    mind.told(telegram, "my boat is called Petrel")
    mind.recall(telegram, "boat")
    model.respond = lambda call: "gist"
    for text in ("two", "three", "four", "/compact"):
        telegram.say(text)

    assert is_summary_request(model.calls[-1])
    assert "Petrel" not in mind.request
    assert Message.objects.filter(content__contains="Petrel").count() == 1


class TestWhoseWords:
    def test_a_direct_chat_sees_no_other_person_group_agent_or_tenant(self, telegram, make_bot, mind, agent):
        mind.told(telegram, "secret of Bo", **BO)
        mind.told(telegram, "secret of the group", **IN_GROUP)
        mind.told(make_bot("telegram", slug="second"), "secret on another bot")

        asked = {"question": "secret", "chat_id": "200", "contact": Contact.objects.first().pk}
        mind.use(telegram, "recall", asked)

        assert mind.result.startswith(NOTHING)

    def test_a_group_sees_itself_alone(self, telegram, mind):
        mind.told(telegram, "secret of Ada")
        mind.told(telegram, "secret of the group", **BO_IN_GROUP)
        mind.told(telegram, "secret of another group", **IN_GROUP | {"chat": "-6"})

        found = mind.recall(telegram, "secret", **IN_GROUP)

        assert found.count("secret") == 1
        assert 'user (Bo): "secret of the group"' in found

    def test_a_thread_sees_its_group_and_nothing_sees_into_a_thread(self, telegram, mind):
        mind.told(telegram, "secret of the group", **IN_GROUP)
        mind.told(telegram, "secret of seven", thread="7", **IN_GROUP)

        for who in (IN_GROUP | {"thread": "8"}, IN_GROUP):
            found = mind.recall(telegram, "secret", **who)
            assert ("of the group" in found, "of seven" in found) == (True, False)

    def test_a_members_own_sessions_are_theirs(self, make_bot, mind):
        bot = make_bot("telegram", group_sessions="per_member")
        mind.told(bot, "secret of Bo", **BO_IN_GROUP)

        assert mind.recall(bot, "secret", **IN_GROUP).startswith(NOTHING)
        assert "secret of Bo" in mind.recall(bot, "secret", **BO_IN_GROUP)

    @pytest.mark.parametrize("thread", [None, "7"])
    def test_a_direct_chat_with_a_second_writer_counts_as_a_group(self, make_bot, mind, thread):
        bot = make_bot("webhook")
        mind.told(bot, "secret of her own chat", chat="own")
        mind.remember(bot, "Has a heron", chat="own")
        assert "own chat" in mind.recall(bot, "secret", chat="both")
        assert "heron" in mind.request

        mind.sees(bot, chat="both", sender="200", thread=thread)

        seen = mind.sees(bot, chat="both")
        assert ("own chat" in seen, "heron" in seen) == (False, False)
        assert "own chat" not in mind.recall(bot, "secret", chat="both")
        assert bot.say("/memory", chat="both") == ["I have kept no facts here."]

    def test_an_api_chat_sees_itself_alone(self, api, model, mind):
        def send(chat_id, text):
            api.say(text, chat_id, user_id="ada")

        for chat_id in ("one", "two"):
            model.script(Reply(tool_calls=[Call("remember", {"text": f"fact of {chat_id}"})]), "ok")
            send(chat_id, f"secret of {chat_id}")
            send(chat_id, "/new")
        model.script(Reply(tool_calls=[Call("recall", {"question": "secret"})]), "ok")
        send("two", "go on")

        assert ("secret of two" in mind.request, "fact of two" in mind.request) == (True, True)
        assert "of one" not in mind.request

    def test_the_tools_need_a_chat_and_the_setting(self, api, telegram, model, agent, mind):
        def offered():
            return {"recall", "remember"} & {
                one["function"]["name"] for one in model.calls[-1].get("tools", [])
            }

        telegram.say("hello")
        assert len(offered()) == 2
        api.launch("/sessions", "hello")
        assert said(model.calls[-1]) == ["hello"]
        assert not offered()
        agent.memory = False
        agent.save()
        telegram.say("again")
        assert not offered()

    def test_never_what_was_undone_or_tried_again(self, telegram, mind, model):
        model.script("ok", "ok", "ok", "plum first try", "plum second try")
        for text in (
            "plum kept",
            "plum wrong",
            "plum worse",
            "/undo",
            "/undo",
            "plum asked",
            "/retry",
            "/new",
        ):
            telegram.say(text)

        found = mind.recall(telegram, "plum")

        words = ("kept", "wrong", "worse", "asked", "first try", "second try")
        assert [found.count(word) for word in words] == [1, 0, 0, 1, 0, 1]

    def test_what_is_erased_leaves_a_result_that_showed_it(self, telegram, mind, workers):
        mind.told(telegram, "my salary is 4711", **BO_IN_GROUP)
        in_thread = IN_GROUP | {"thread": "7"}
        assert "4711" in mind.recall(telegram, "salary", **in_thread)

        erase_contact(Contact.objects.get(name="Bo"))

        assert "4711" not in mind.sees(telegram, **in_thread)
        assert "no longer available" in mind.request

    def test_what_has_expired_is_not_found_and_leaves_a_result(self, telegram, mind, tenant, clock):
        tenant.retention_days = 2
        tenant.save()
        mind.told(telegram, "my salary is 4711")
        clock.advance(hours=40)
        assert "4711" in mind.recall(telegram, "salary")
        clock.advance(hours=10)

        assert mind.recall(telegram, "salary").startswith(NOTHING)
        assert "4711" not in mind.request
        expire_some(tenant.pk)
        assert Session.objects.count() == 1
        assert "4711" not in mind.sees(telegram)
