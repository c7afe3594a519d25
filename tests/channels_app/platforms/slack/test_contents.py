"""Each kind of content, from the webhook to the model or to a notice."""

import inspect

import pytest

from channels_app.platforms.base import Quote
from tests.channels_app.platforms.slack.contents import (
    BLOCKS,
    CARDS,
    PICTURE,
    ROWS,
    SERVICE_SUBTYPES,
    SPOKEN_SUBTYPES,
    TEXT,
    Hosted,
    blocks,
    of,
    rich,
    section,
    words,
)
from tests.channels_app.platforms.slack.support import offline_adapter, only_message, with_fields
from tests.channels_app.platforms.support import must_not_ask
from tests.support.files import files_in
from tests.support.prompts import said


def served(slack, fields):
    def file_object(file):
        if not isinstance(file, Hosted):
            return file
        whole = slack.file(file.content, **file.details)
        return {"id": whole["id"], "file_access": "check_file_info"} if file.by_id_alone else whole

    return fields | ({"files": list(map(file_object, fields["files"]))} if "files" in fields else {})


def shared(fields, author="Wen"):
    """A shared message's card, which keeps its blocks apart."""
    card = {"is_share": True, "is_msg_unfurl": True, "author_name": author, "footer": "Slack Conversation"}
    card |= {name: value for name, value in fields.items() if name not in ("blocks", "subtype")}
    return card | {"message_blocks": [{"channel": "C9", "message": {"blocks": fields.get("blocks")}}]}


def notices(bot):
    return [text for text in bot.texts() if not text.startswith("re:")]


@pytest.mark.parametrize("row", ROWS.values(), ids=ROWS)
def test_content_reaches_the_model_or_its_sender_is_told(row, bot, model, workers):
    fields = served(bot.fake, row.fields)
    payload = with_fields(bot.fake.message(""), **fields)
    bot.deliver(payload)
    workers.run()

    direct = only_message(payload)
    assert direct.text == row.text
    assert [row.told in notice for notice in notices(bot)] == ([True] if row.told else [])
    assert len(model.calls) == bool(row.text or row.file)
    for call in model.calls:
        assert row.text.strip() in said(call)[-1]
        if row.file == PICTURE:
            assert files_in(call) == [PICTURE]
        else:
            assert row.file.decode().strip() in said(call)[-1]

    forwarded = only_message(with_fields(bot.fake.message(""), attachments=[shared(fields)]))
    assert (forwarded.text, forwarded.forwards) == ("", (Quote(row.text, "", "Wen", direct.attachments),))
    reply = only_message(with_fields(bot.fake.message("Why?"), subtype="thread_broadcast", root=fields))
    assert reply.quote == Quote(row.text, attachments=direct.attachments)


def typed_objects(value):
    if isinstance(value, dict):
        yield from [value] if "type" in value else []
        value = list(value.values())
    for item in value if isinstance(value, list) else []:
        yield from typed_objects(item)


def test_the_sdk_oracle_accepts_each_block_and_knows_of_no_other():
    sdk = pytest.importorskip("slack_sdk.models.blocks")
    block_models = {model.type: model for model in sdk.Block.__subclasses__()}
    element_models = {model.type: model for model in sdk.RichTextElement.__subclasses__()}
    seen_blocks, seen_elements = set(), set()
    for row in (TEXT | BLOCKS | CARDS).values():
        holders = [row.fields, *row.fields.get("attachments", [])]
        for block in (block for holder in holders for block in holder.get("blocks", [])):
            sdk.Block.parse(block).validate_json()
            is_rich = block["type"] == "rich_text"
            seen_blocks |= {one["type"] for one in typed_objects([] if is_rich else block)} | {block["type"]}
            for element in typed_objects(block["elements"] if is_rich else []):
                fields = {name: value for name, value in element.items() if name != "type"}
                model = element_models[element["type"]]
                assert fields.keys() <= inspect.signature(model).parameters.keys()
                model(**fields).validate_json()
                seen_elements.add(element["type"])
    assert block_models.keys() - seen_blocks == set()
    assert element_models.keys() - seen_elements == set()


@pytest.mark.parametrize("subtype", SPOKEN_SUBTYPES)
def test_a_subtype_that_a_person_writes_is_read(slack, subtype):
    message = only_message(with_fields(slack.message("Hello"), subtype=subtype))
    assert (message.text, message.attachments) == ("Hello", ())


def test_service_messages_are_silent(slack):
    for subtype in SERVICE_SUBTYPES:
        payload = with_fields(slack.message("joined", mention=True), subtype=subtype)
        assert offline_adapter().parse(payload, must_not_ask) == [], subtype


def test_an_unknown_subtype_is_no_command_and_its_sender_is_told(bot, model, workers):
    bot.deliver(with_fields(bot.fake.message("/new"), subtype="voice_poll"))
    workers.run()
    assert said(model.calls[0])[-1].endswith("[voice poll: /new]")
    assert ["voice_poll" in notice for notice in notices(bot)] == [True]


def test_a_mention_in_a_canvas_brings_the_words_around_it(slack):
    around = of("section", text=of("mrkdwn", text=f"Hey <@{slack.bot_id}> check this"))
    fields = blocks(around, text=f"<@{slack.bot_id}> was mentioned in a canvas")
    message = only_message(with_fields(slack.message("", group=True), subtype="document_mention", **fields))
    assert (message.mentions_bot, "Hey check this" in message.text, message.attachments) == (True, True, ())


def test_an_image_block_of_a_slack_file_is_seen(bot, model, workers):
    file = bot.fake.file(PICTURE, mimetype="image/png")
    for stored in ({"id": file["id"]}, {"url": file["url_private_download"]}):
        bot.deliver(with_fields(bot.fake.message(""), **blocks(of("image", slack_file=stored, alt_text="a"))))
        workers.run()
    assert files_in(model.calls[-1]) == [PICTURE] * 2


def test_several_shared_messages_are_forwards_with_their_files(bot, model, workers):
    pictured = {"text": "my fern", "files": [bot.fake.file(PICTURE, name="a.png", mimetype="image/png")]}
    nested = {"text": "/new", "attachments": [shared({"text": "deeper"}, "Ola")]}
    bot.deliver(with_fields(bot.fake.message(""), attachments=[shared(nested), shared(pictured, "Bo")]))
    workers.run()
    [call] = model.calls
    for author, text in [("Wen", "/new"), ("Ola", "deeper"), ("Bo", "my fern")]:
        assert f'[forwarded from "{author}"]\n> {text}' in said(call)[-1]
    assert (files_in(call), notices(bot)) == ([PICTURE], [])


def test_a_command_from_the_editor_works_and_takes_no_preview(slack):
    typed = rich(
        section(of("user", user_id=slack.bot_id), words(" /new "), of("link", url="https://a.example"))
    )
    preview = {"from_url": "https://a.example", "title": "A"}
    message = only_message(with_fields(slack.message("", group=True), attachments=[preview], **blocks(typed)))
    assert (message.text, message.bot_mention_at) == ("/new https://a.example", 0)
