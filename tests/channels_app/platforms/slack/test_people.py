"""Who wrote a message, what they are called, and their edits and slash commands."""

from urllib.parse import parse_qsl

import pytest

from channels_app.models import Route
from channels_app.platforms.base import PlatformError
from tests.channels_app.platforms.slack.support import adapter_for, with_fields
from tests.support.prompts import said

GROUP = {"chat": "C1", "group": True, "sender": "U0ADA"}
THROUGH_AN_APP = {
    "bot_id": "B9",
    "app_id": "A9",
    "bot_profile": {"id": "B9", "app_id": "A9", "name": "Relay"},
}


@pytest.fixture
def heard(bot, model, workers):
    """Delivers a payload, and returns what is new in each request that it brings about."""

    def deliver(*payloads):
        before = len(model.calls)
        for payload in payloads:
            bot.deliver(payload)
        workers.run()
        return [said(call)[-1] for call in model.calls[before:]]

    return deliver


def mention_of_wen(slack):
    slack.add_user("U0WEN", "Wen Li")
    payload = slack.message("", **GROUP)
    return with_fields(payload, text=f"<@{slack.bot_id}> ask <@U0WEN> or <@U0GONE>")


def test_the_model_sees_names(bot, heard):
    [text] = heard(mention_of_wen(bot.fake))
    assert text.startswith("[Ada")
    assert text.endswith("ask @Wen Li or @U0GONE")


def test_without_the_scope_it_sees_ids(bot, heard):
    bot.fake.scopes.remove("users:read")
    [text] = heard(mention_of_wen(bot.fake))
    assert text.startswith("[U0ADA")
    assert text.endswith("ask @U0WEN or @U0GONE")


def test_a_display_name_comes_first_and_a_missing_scope_is_named(slack):
    slack.add_user("U1", "Wen Li")
    slack.users["U1"]["profile"]["display_name"] = "wen"
    assert adapter_for(slack).name_of("U1", "C1") == "wen"
    slack.scopes.remove("users:read")
    with pytest.raises(PlatformError, match="users:read"):
        adapter_for(slack).name_of("U1", "C1")


def test_we_ask_for_a_user_as_the_sdk_oracle_does(slack):
    sdk = pytest.importorskip("slack_sdk")
    slack.add_user("U1", "Wen Li")
    client = sdk.WebClient(slack.credentials["bot_token"], f"{slack.url}/api/")
    assert client.users_info(user="U1")["user"]["real_name"] == adapter_for(slack).name_of("U1", "C1")
    theirs, ours = (
        (one.path, one.headers["Authorization"], one.query | dict(parse_qsl(one.body.decode())))
        for one in slack.requests
    )
    assert ours == theirs


def test_a_slash_command_does_not_rename_its_sender(bot, heard):
    heard(bot.fake.slash_command("help", **GROUP))
    assert heard(bot.fake.message("hi", mention=True, **GROUP))[0].startswith("[Ada")


@pytest.mark.parametrize("place", [{}, GROUP], ids=["direct", "channel"])
def test_a_person_who_posts_through_an_app_is_answered(bot, heard, place):
    assert len(heard(with_fields(bot.fake.message("hi", mention=True, **place), **THROUGH_AN_APP))) == 1


def test_bots_are_not_answered_nor_is_anyone_who_may_be_one(bot, heard):
    def post(sender, place):
        payload = bot.fake.message("hi", mention=True, **place | {"sender": sender})
        bot.fake.add_user(sender, "Someone", is_bot=sender != "U0ADA")
        return with_fields(payload, **THROUGH_AN_APP)

    own = post(bot.fake.bot_id, {})
    assert heard(post("U0ROBOT", GROUP), own, own | {"authorizations": None}) == []
    bot.fake.scopes.remove("users:read")
    assert heard(post("U0ADA", GROUP)) == []


def test_slack_is_asked_about_an_apps_post_only_if_it_addresses_the_bot(bot, heard):
    assert heard(with_fields(bot.fake.message("hi", **GROUP), **THROUGH_AN_APP)) == []
    assert bot.fake.requests == []


def test_a_post_through_an_app_is_not_acknowledged_while_slack_cannot_say_whose_it_is(bot, heard):
    payload = with_fields(bot.fake.message("hi", mention=True, **GROUP), **THROUGH_AN_APP)
    bot.fake.users_are_unavailable = True
    assert bot.post(payload).status_code == 503
    bot.fake.users_are_unavailable = False
    assert len(heard(payload)) == 1


def test_edits_replace_a_message_that_still_waits(bot, heard):
    first = bot.fake.message("one tent")
    second = bot.fake.changed(first, text="two tents")
    third = bot.fake.changed(second, text="three tents")
    [text] = heard(first, second, third, second)
    assert text.endswith("three tents")
    assert "one tent" not in text


def test_a_later_edit_reaches_the_model_with_the_next_message(bot, heard, model):
    first = bot.fake.message("one tent", mention=True, **GROUP)
    heard(first)
    # It has had a reply since, and so names itself as its thread.
    edit = bot.fake.changed(first, text=f"<@{bot.fake.bot_id}> two tents", thread_ts=first["event"]["ts"])
    assert heard(edit) == []
    heard(bot.fake.message("well?", mention=True, **GROUP))
    assert "two tents" in "".join(said(model.calls[-1]))


def test_a_mention_that_is_edited_in_is_answered_once(bot, heard):
    edit = bot.fake.changed(bot.fake.message("hi", **GROUP), text=f"<@{bot.fake.bot_id}> hi")
    again = edit | {"event": edit["event"]["message"] | {"type": "app_mention", "channel": "C1"}}
    assert len(heard(edit) + heard(again)) == 1


@pytest.mark.parametrize("was_edited_before", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        {"attachments": [{"from_url": "https://example.com", "title": "Ferns"}]},
        {"reply_count": 2, "latest_reply": "2.2"},
        {"files": [{"id": "F1", "mode": "tombstone"}]},
    ],
    ids=["preview", "reply", "deleted file"],
)
def test_what_slack_changes_by_itself_is_no_edit(slack, change, was_edited_before):
    payload = slack.message("see https://example.com")
    payload = slack.changed(payload, text="see it") if was_edited_before else payload
    assert adapter_for(slack).parse(slack.changed(payload, edited=False, **change), None) == []


def test_a_transcript_that_comes_late_is_answered(bot, heard):
    clip = bot.fake.voice_message("")
    assert heard(clip) == []
    done = {"status": "complete", "preview": {"content": "Call me", "has_more": False}}
    file = clip["event"]["files"][0] | {"transcription": done}
    assert heard(bot.fake.changed(clip, edited=False, files=[file]))[0].endswith("Call me")


@pytest.mark.parametrize("group", [True, False])
def test_quick_slash_commands_where_the_bot_is_no_member_each_get_their_own_reply(bot, heard, group):
    bot.fake.chats_without_the_bot |= {"C1", "100"}
    commands = [bot.fake.slash_command(name, chat="C1", group=group) for name in ("help", "status", "new")]
    heard(*commands)
    used = [bot.fake.url + one.path for one in bot.fake.requests if one.path.startswith("/commands/")]
    assert used == [one["response_url"] for one in commands]
    assert len({one.text for one in bot.fake.ephemeral}) == 3
    assert "/commands/" not in Route.objects.get().encrypted_values
