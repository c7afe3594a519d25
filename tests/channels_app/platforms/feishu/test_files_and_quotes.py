import pytest

from channels_app.platforms.base import PlatformError, Quote, TooLarge
from tests.channels_app.platforms.support import adapter_for, must_not_ask, outgoing


def read(feishu, payload):
    (message,) = adapter_for(feishu).parse(payload, must_not_ask)
    return message


def id_of(payload):
    return payload["event"]["message"]["message_id"]


@pytest.mark.parametrize(("kind", "name"), [("image", ""), ("file", "报告.pdf"), ("video", "clip.mp4")])
def test_a_resource_is_named_and_downloaded(feishu, kind, name):
    (attachment,) = read(feishu, feishu.media_message(kind, b"\x00\xff", name=name)).attachments
    assert (attachment.kind, attachment.name) == (kind, name)
    assert adapter_for(feishu).download(attachment, 2) == b"\x00\xff"


def test_a_file_that_looks_like_an_error_is_still_the_file(feishu):
    content = b'{"code": 99991663, "msg": "Invalid access token"}'
    (attachment,) = read(feishu, feishu.media_message("file", content, name="log.json")).attachments
    assert adapter_for(feishu).download(attachment, 100) == content


def test_a_download_renews_an_expired_token_however_small_its_limit(feishu):
    adapter = adapter_for(feishu)
    (attachment,) = read(feishu, feishu.media_message("image", b"png")).attachments
    adapter.identify()
    feishu.expire_token()
    assert adapter.download(attachment, 3) == b"png"


@pytest.mark.parametrize("limit", [10, 100_000])
def test_a_download_stops_at_its_limit(feishu, limit):
    (attachment,) = read(feishu, feishu.media_message("file", bytes(limit + 1))).attachments
    with pytest.raises(TooLarge):
        adapter_for(feishu).download(attachment, limit)


def test_a_missing_resource_gives_feishus_code(feishu):
    (attachment,) = read(feishu, feishu.message_of_type("image", {"image_key": "img_gone"})).attachments
    with pytest.raises(PlatformError, match="234003"):
        adapter_for(feishu).download(attachment, 100)


def test_a_quote_is_fetched_with_every_mention_by_name(feishu):
    quote = read(feishu, feishu.quoting_message("Why?", "@Desk Bot ask @Wen")).quote
    assert quote.text == ""
    assert adapter_for(feishu).read_quoted(quote.message_id).text == "@Desk Bot ask @Wen"


def test_the_bots_own_post_can_be_read_back(feishu):
    adapter = adapter_for(feishu)
    assert adapter.read_quoted(adapter.send(outgoing("**Yes**", formatted=True)).message_id).text == "**Yes**"


def test_in_a_topic_only_a_parent_other_than_its_first_message_is_a_quote(feishu):
    payload = feishu.message("Hello", group=True, thread="42")
    assert read(feishu, payload).quote is None
    payload["event"]["message"]["parent_id"] = "om_later"
    assert read(feishu, payload).quote == Quote(message_id="om_later")


def test_a_quoted_image_has_no_text(feishu):
    assert adapter_for(feishu).read_quoted(id_of(feishu.media_message("image"))).text == ""


def test_a_quote_that_is_recalled_or_unreadable_is_a_platform_error(feishu):
    feishu.recall(recalled := id_of(feishu.message("Oops")))
    for message_id in (recalled, id_of(feishu.message_of_type("text", {"text": 1}))):
        with pytest.raises(PlatformError):
            adapter_for(feishu).read_quoted(message_id)
