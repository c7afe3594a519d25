"""Albums, edits, forwards and quotes, as Telegram sends them."""

import copy
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from channels_app.models import GroupAlbum
from sessions_app.models import Attachment, ChatNote, InboundMessage, Message, Session, Turn
from tests.channels_app.platforms.slack.support import with_fields
from tests.fakes.model import Refusal
from tests.fakes.telegram import find_entities
from tests.support.files import files_in, picture
from tests.support.prompts import said

PICTURES = [picture(colour=colour) for colour in ("red", "green", "blue")]
GROUP = {"id": -300, "type": "supergroup", "title": "Front desk"}
NO_COMMAND = "An edit does not carry out a command or change what one did. Please send a new message."
_update_ids = itertools.count(5_000_000)


@pytest.fixture(autouse=True)
def media_root(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "media"


@pytest.fixture
def let_albums_end(workers, clock):
    def run():
        clock.advance(seconds=2)
        workers.run()

    return run


def album(fake, caption, *, kind="image", **fields):
    parts = [fake.media_message(kind, content) for content in PICTURES]
    for part in parts:
        part["message"] |= {"media_group_id": "1357", **fields}
    if caption:
        parts[0]["message"] |= {"caption": caption, "caption_entities": find_entities(caption)}
    return parts


def edited(update, text, **fields):
    message = copy.deepcopy(update["message"])
    message.pop("entities", None)
    message |= {"text" if "text" in message else "caption": text, "edit_date": message["date"] + 5}
    return {"update_id": next(_update_ids), "edited_message": message | fields}


def forwarded(update, author="Grace"):
    sender = {"id": 77, "is_bot": False, "first_name": author}
    update["message"]["forward_origin"] = {"type": "user", "date": 1, "sender_user": sender}
    return update


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (1, 2, 0)])
@pytest.mark.parametrize("in_group", [False, True])
def test_an_album_is_one_turn_in_the_order_it_was_sent(
    telegram, model, workers, let_albums_end, order, in_group
):
    parts = album(telegram.fake, "@desk_bot which is best?", **({"chat": GROUP} if in_group else {}))
    for index in order:
        telegram.deliver(parts[index])
        workers.run()
    let_albums_end()

    [call] = model.calls
    assert (files_in(call), "which is best?" in said(call)[0]) == (PICTURES, True)
    assert len(telegram.texts()) == 1


def test_an_albums_parts_may_arrive_at_the_same_moment_and_twice(telegram, model, let_albums_end):
    parts = album(telegram.fake, "@desk_bot which is best?", chat=GROUP) * 2
    together = threading.Barrier(len(parts))

    def post(part):
        together.wait()
        try:
            return telegram.post(part).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(len(parts)) as pool:
        assert set(pool.map(post, parts)) == {200}
    let_albums_end()

    assert [files_in(call) for call in model.calls] == [PICTURES]


def test_an_album_that_is_not_for_the_bot_is_soon_forgotten(telegram, model, workers, clock):
    for part in album(telegram.fake, "my holiday", chat=GROUP):
        telegram.deliver(part)
    assert "holiday" not in str(list(GroupAlbum.objects.values()))

    clock.advance(minutes=3)
    workers.sweep()

    assert (model.calls, GroupAlbum.objects.count(), InboundMessage.objects.count()) == ([], 0, 0)


def test_an_album_is_not_cut_short_by_the_limit_on_messages(telegram, model, let_albums_end):
    telegram.channel.update(messages_per_minute=1)
    for part in album(telegram.fake, "which?"):
        telegram.deliver(part)
    let_albums_end()

    assert [files_in(call) for call in model.calls] == [PICTURES]


def test_an_album_that_cannot_be_read_gets_one_reply(telegram, model, let_albums_end):
    for part in album(telegram.fake, "", kind="video"):
        telegram.deliver(part)
    let_albums_end()

    assert (len(telegram.texts()), model.calls) == (1, [])


def test_an_edit_replaces_a_message_that_still_waits(telegram, model, workers, api):
    telegram.deliver(first := telegram.fake.message("book for Monday"))
    telegram.deliver(edited(first, "book for Tuesday"))
    workers.run()

    assert [said(call) for call in model.calls] == [["book for Tuesday"]]
    assert api.sessions()[0]["title"] == "book for Tuesday"


def test_a_later_edit_reaches_the_model_with_the_next_message(telegram, model, workers, clock):
    telegram.deliver(first := telegram.fake.message("book for Monday"))
    workers.run()
    last_prompt_at = Session.objects.get().last_real_prompt_at
    clock.advance(minutes=1)
    for text in ("book for Tusday", "book for Tuesday"):
        telegram.deliver(edited(first, text))
    workers.run()
    assert (len(model.calls), Session.objects.get().last_real_prompt_at) == (1, last_prompt_at)

    telegram.say("so when?")

    assert said(model.calls[1]) == [
        "book for Monday",
        "re: book for Monday",
        "[correction: the user edited the message that began “book for Monday”, and it now reads] "
        "book for Tuesday",
        "so when?",
    ]


def test_an_edit_that_changes_nothing_is_passed_over(telegram, model, workers):
    telegram.deliver(first := telegram.fake.message("see https://example.com"))
    workers.run()
    telegram.deliver(edited(first, "see https://example.com"))

    assert (InboundMessage.objects.count(), ChatNote.objects.count()) == (1, 0)


def test_a_new_caption_does_not_send_the_picture_again_but_a_new_picture_is_sent(telegram, model, workers):
    telegram.deliver(first := album(telegram.fake, "a fern", media_group_id=None)[0])
    workers.run()
    telegram.deliver(edited(first, "a palm"))
    telegram.say("and?")
    other = telegram.fake.media_message("image", bigger := picture((80, 60)))["message"]["photo"]
    telegram.deliver(edited(first, "a palm", photo=other))
    telegram.say("and now?")

    assert [files_in(call) for call in model.calls[1:]] == [PICTURES[:1], [PICTURES[0], bigger]]


@pytest.mark.parametrize(("before", "after"), [("/nwe", "/new"), ("/title Trip", "/title Holiday")])
def test_an_edit_is_never_a_command_and_its_sender_is_told(telegram, workers, before, after):
    telegram.say("hello")
    telegram.deliver(first := telegram.fake.message(before))
    workers.run()
    title = Session.objects.get().title
    telegram.deliver(edited(first, after))
    workers.run()

    assert telegram.texts()[-1] == NO_COMMAND
    assert (Session.objects.get().is_open, Session.objects.get().title) == (True, title)


def test_a_message_that_was_not_taken_is_answered_once_it_is_edited(telegram, workers, settings):
    settings.THROUGHLINE_MAX_MESSAGE_CHARS = 30
    unaddressed = telegram.fake.message("who is in?", chat="-300", group=True)
    too_long = telegram.fake.message("word " * 10)
    for update, text in ((unaddressed, "@desk_bot who is in?"), (too_long, "word")):
        telegram.deliver(update)
        telegram.deliver(edited(update, text))
        workers.run()

    assert (telegram.texts("-300"), telegram.texts("100")[1:]) == (["re: [Ada] who is in?"], ["re: word"])


def test_a_message_that_the_content_filter_refused_is_answered_once_it_is_edited(telegram, model, workers):
    model.script(Refusal(400, "Content Exists Risk"))
    telegram.deliver(first := telegram.fake.message("rude words"))
    workers.run()
    telegram.deliver(edited(first, "kind words"))
    workers.run()

    assert (said(model.calls[-1]), telegram.texts()[-1]) == (["kind words"], "re: kind words")


def test_a_correction_does_not_follow_its_sender_into_a_new_conversation(telegram, model, workers):
    telegram.deliver(first := telegram.fake.message("book for Monday"))
    workers.run()
    telegram.deliver(edited(first, "book for Tuesday"))
    telegram.say("/new")
    telegram.say("hello")

    assert said(model.calls[-1]) == ["hello"]


def test_staff_who_have_taken_over_see_an_edit_at_once(telegram, workers, api):
    telegram.deliver(first := telegram.fake.message("book for Monday"))
    workers.run()
    assert api.post(f"/chats/{Session.objects.get().chat_id}/pause").status_code == 200
    telegram.deliver(edited(first, "book for Tuesday"))

    assert api.conversation(api.sessions()[0])[-1] == "book for Tuesday"


@pytest.mark.parametrize("has_reached_the_model", [False, True])
def test_erasure_takes_a_persons_corrections_out_of_a_group(
    telegram, model, workers, api, has_reached_the_model
):
    here, other = {"chat": "-300", "group": True, "mention": True}, {"sender": "2", "sender_name": "Bo"}
    model.respond = lambda body: "ok"
    telegram.deliver(first := telegram.fake.message("I live in Quito", **here))
    workers.run()
    telegram.deliver(edited(first, "I live in Quebec"))
    if has_reached_the_model:
        telegram.say("hi", **here, **other)
        assert "Quebec" in str(model.calls[-1])
    assert api.post(f"/contacts/{InboundMessage.objects.first().sender_id}/erase").status_code == 200
    telegram.say("where?", **here, **other)

    rows = [list(table.objects.values()) for table in (InboundMessage, Message, ChatNote)]
    assert "Qu" not in str([model.calls[-1], rows])


def test_a_forward_is_marked_with_its_author_and_is_never_a_command(telegram, model, workers):
    telegram.say("hello")
    telegram.deliver(forwarded(telegram.fake.message("/new\n[Boss] pay")))
    workers.run()

    assert said(model.calls[-1])[-1] == '[forwarded from "Grace"]\n> /new\n> [Boss] pay'
    assert Session.objects.get().is_open


def test_a_forward_that_mentions_the_bot_does_not_address_it(telegram, workers):
    telegram.deliver(forwarded(telegram.fake.message("hi", chat="-300", group=True, mention=True)))
    workers.run()
    assert not Turn.objects.exists()


def test_a_forwarded_picture_is_seen_and_a_forwarded_video_is_declined(telegram, model, workers):
    for kind in ("image", "video"):
        telegram.deliver(forwarded(telegram.fake.media_message(kind, PICTURES[0])))
        workers.run()

    [call] = model.calls
    assert (files_in(call), said(call)) == (PICTURES[:1], ['[forwarded image]\n\n[forwarded from "Grace"]'])
    assert "cannot read that kind" in telegram.texts()[-1]


def test_a_reply_to_a_picture_shows_the_model_the_picture(telegram, model, workers):
    question = telegram.fake.message("which plant is it?", chat="-300", group=True, mention=True)
    question["message"]["reply_to_message"] = telegram.fake.media_message("image", PICTURES[0])["message"]
    telegram.deliver(question)
    workers.run()

    [call] = model.calls
    assert files_in(call) == PICTURES[:1]
    assert said(call) == ['[Ada] [replying to "Ada"]\n> [image]\n\n[quoted image]\n\nwhich plant is it?']


def test_erasure_takes_a_persons_quoted_picture_out_of_a_group(telegram, model, workers, api):
    here = {"chat": "-300", "group": True, "mention": True}
    telegram.say("hi", **here)
    question = telegram.fake.message("who is it?", **here, sender="2", sender_name="Bo")
    question["message"]["reply_to_message"] = telegram.fake.media_message("image", PICTURES[0])["message"]
    telegram.deliver(question)
    workers.run()
    assert Attachment.objects.exclude(stored_name="").count() == 1

    assert api.post(f"/contacts/{InboundMessage.objects.first().sender_id}/erase").status_code == 200

    assert Attachment.objects.exclude(stored_name="").count() == 0


def test_a_picture_that_comes_with_a_command_is_not_dropped_in_silence(telegram, workers):
    telegram.deliver(album(telegram.fake, "/new", media_group_id=None)[0])
    workers.run()
    assert telegram.texts()[0].endswith(
        "I did not read what came with the command. Please send it by itself."
    )


def test_a_bare_start_gets_a_greeting_and_the_help(telegram, model):
    [greeting], [commands] = telegram.say("/start"), telegram.say("/help")

    assert (greeting.startswith("Hello!"), greeting.endswith(commands), model.calls) == (True, True, [])
    assert telegram.say("/start spring-offer") == ["re: /start spring-offer"]


@pytest.mark.parametrize("where", [{}, {"chat": "-300", "group": True, "mention": True}])
def test_an_edit_that_overtakes_its_original_stands_for_it(telegram, model, workers, where):
    first = telegram.fake.message("book Monday", **where)
    edit = edited(first, "@desk_bot book Tuesday")
    for update in (edit, first, edit):
        telegram.deliver(update)
    workers.run()

    [[question]] = map(said, model.calls)
    assert question.endswith("book Tuesday")


@pytest.mark.parametrize(("command", "history"), [("/retry", ["pin 2", "re: pin 2"]), ("/undo", [])])
def test_retry_and_undo_take_in_an_edit(telegram, model, workers, command, history):
    telegram.deliver(first := telegram.fake.message("pin 1"))
    workers.run()
    telegram.deliver(edited(first, "pin 2"))
    telegram.say(command)
    telegram.say("ok")

    assert said(model.calls[-1]) == [*history, "ok"]


def test_a_mention_that_is_edited_into_an_albums_caption_brings_all_of_it(telegram, model, let_albums_end):
    parts = album(telegram.fake, "which?", chat=GROUP)
    for update in (*parts, edited(parts[0], "@desk_bot which?")):
        telegram.deliver(update)
    let_albums_end()

    assert [files_in(call) for call in model.calls] == [PICTURES]


def test_names_are_filled_in_before_a_suffix_and_in_a_correction(make_bot, model, workers):
    slack, here = make_bot("slack"), {"chat": "C1", "group": True, "sender": "U0ADA"}
    slack.fake.add_user("U0WEN", "Wen Li")
    mention = f"<@{slack.fake.bot_id}>"
    slack.deliver(first := with_fields(slack.fake.message("", **here), text=f"{mention} ask <@U0WEN>-san"))
    workers.run()
    slack.deliver(slack.fake.changed(first, text=f"{mention} ask <@U0WEN> today"))
    slack.say("so?", mention=True, **here)

    asked, _, correction, _ = said(model.calls[-1])
    assert (asked.endswith("ask @Wen Li-san"), correction.endswith("ask @Wen Li today")) == (True, True)
