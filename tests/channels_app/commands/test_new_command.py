import pytest

from sessions_app.models import InboundMessage, Session, Turn
from tests.fakes.telegram import FakeTelegram
from tests.support.factories import AgentFactory
from tests.support.prompts import said

CONFIRMATION = "Session reset. Your next message starts a new one."
NOTHING_OPEN = "There is no open session to reset. Your next message starts a new one."


@pytest.mark.parametrize("command", ["/new", "/reset", "／Ｎｅｗ。"])
def test_it_archives_the_session_with_no_model_call_and_makes_none(bot, api, model, command):
    bot.say("hello")

    assert bot.say(command) == [CONFIRMATION]
    [session] = api.sessions()
    assert session["end_reason"] == "manual"
    assert api.conversation(session) == ["hello", "re: hello"]
    assert len(model.calls) == 1


def test_the_next_message_starts_and_titles_a_session_with_no_notice(bot, api, model):
    text = "Please plan a trip to Hangzhou for the spring holiday"
    bot.say("hello")
    bot.say("/new")

    assert bot.say(text) == [f"re: {text}"]
    old, new = api.sessions()
    assert new["title"] == text[:40]
    assert (new["parent_session_id"], new["link"], new["was_auto_reset"]) == (old["id"], "reset", False)
    assert said(model.calls[-1]) == [text]


def test_a_title_waits_for_the_next_session_only(telegram, api):
    for text in ("hello", "/new Trip <b>plan</b>", "first", "/new", "second"):
        telegram.say(text)

    assert [session["title"] for session in api.sessions()] == ["hello", "Trip <b>plan</b>", "second"]
    assert "“Trip <b>plan</b>”" in telegram.texts()[1]


def test_with_no_open_session_it_says_so(bot):
    assert bot.say("/new") == [NOTHING_OPEN]
    assert not Session.objects.exists()

    bot.say("hello")
    bot.say("/new")
    archived = list(Session.objects.values())
    assert bot.say("/reset") == [NOTHING_OPEN]
    assert list(Session.objects.values()) == archived


def test_it_ends_only_the_session_of_the_bot_it_was_sent_to(make_bot, agent, model):
    def persona(prompt, **fields):
        return AgentFactory(
            backend="openai",
            model="m1",
            base_url=model.base_url,
            api_key=model.api_key,
            system_prompt=prompt,
            **fields,
        )

    agents = {
        "sales": persona("You sell.", tenant=agent.tenant, slug="sales"),
        "legal": persona("You advise.", tenant=agent.tenant, slug="legal"),
        "other": persona("You compete."),
    }
    bots = {
        slug: make_bot(FakeTelegram(), agent=one, slug="sales" if slug == "other" else slug)
        for slug, one in agents.items()
    }
    bots["twin"] = make_bot(FakeTelegram(), agent=agents["sales"], slug="twin")
    person = {"chat": "5550123", "sender": "5550123"}
    for slug, bot in bots.items():
        bot.say(f"to {slug}", **person)

    bots["sales"].say("/new", **person)
    for bot in bots.values():
        bot.say("again", **person)

    assert [said(call) for call in model.calls[-4:]] == [
        ["You sell.", "again"],
        ["You advise.", "to legal", "re: to legal", "again"],
        ["You compete.", "to other", "re: to other", "again"],
        ["You sell.", "to twin", "re: to twin", "again"],
    ]


def test_a_running_turn_is_stopped_and_its_late_answer_only_booked(bot, api, slow_answer):
    bot.receive("slow question")
    finish = slow_answer("late answer")

    assert bot.say("/new") == [f"{CONFIRMATION}\nThe answer in progress was stopped."]
    assert bot.say("fresh question") == ["re: fresh question"]
    finish()

    assert len(bot.texts()) == 2
    old, new = api.sessions()
    assert (old["status"], old["total_tokens"], api.conversation(old)) == (
        "interrupted",
        110,
        ["slow question"],
    )
    assert (new["status"], new["total_tokens"]) == ("completed", 110)
    assert api.conversation(new) == ["fresh question", "re: fresh question"]
    assert bot.say("still there?") == ["re: still there?"]


def test_waiting_messages_are_cancelled_and_counted(telegram, workers, slow_answer, model):
    telegram.receive("slow question")
    finish = slow_answer()
    telegram.receive("two")
    telegram.receive("three")

    [reply] = telegram.say("/new")
    finish()
    workers.sweep()

    assert reply.endswith("2 waiting messages were cancelled.")
    assert InboundMessage.objects.filter(state="cancelled").count() == 2
    assert set(Turn.objects.values_list("status", flat=True)) == {"interrupted"}
    assert len(model.calls) == 1


def test_commands_follow_a_mention_of_a_name_with_a_space(feishu, model):
    def in_group(text):
        return feishu.say(text, chat="oc_1", group=True)

    in_group("@Desk Bot hello")
    assert in_group("@Desk Bot /new") == [CONFIRMATION]
    assert in_group("@Desk Bot/new") == [NOTHING_OPEN]
    assert len(model.calls) == 1

    in_group("@Desk Bot ask @Wen about /new")
    assert said(model.calls[-1]) == ["[100] ask @Wen about /new"]


def test_in_a_group_with_several_bots_only_the_named_one_obeys(telegram):
    group = {"chat": "-300", "group": True}
    telegram.say("hello", mention=True, **group)

    assert telegram.say("/new@other_bot", **group) == []
    assert telegram.say("/new@Desk_Bot", **group) == [CONFIRMATION]


@pytest.mark.parametrize("text", ["/newer", "/new/path", "ｔｒｙ ／new  please"])
def test_a_lookalike_is_ordinary_chat_stored_unchanged(bot, api, text):
    bot.say(text)
    assert api.conversation(api.sessions()[0])[0] == text


def test_replies_are_in_the_tenants_language(telegram, configure):
    configure(tenant={"language": "zh-CN"})
    telegram.say("你好")
    assert telegram.say("/new") == ["会话已重置。下一条消息将开启新会话。"]


def test_telling_someone_else_about_the_command_is_not_the_command(bot, api):
    group = {"chat": "-300", "group": True}
    bot.say("hello", mention=True, **group)

    [answer] = bot.say(f"@Wen /new is what you send to @{bot.fake.bot_name}", **group)
    assert answer.startswith("re: ")
    assert bot.say(f"@Wen @{bot.fake.bot_name} /new", **group) == [CONFIRMATION]
