import json
import logging
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.apps import apps
from django.db import OperationalError, connection

from channels_app.models import ChannelUser, LogEntry
from sessions_app.models import InboundMessage, Session, Turn
from tests.fakes.feishu import FakeFeishu
from tests.fakes.telegram import FakeTelegram
from tests.support.prompts import said
from tests.support.unscoped import Client


def row_counts():
    return {
        model: model.objects.count() for model in apps.get_models() if model._meta.app_label.endswith("_app")
    }


def test_a_direct_message_is_answered_in_its_chat(bot, api):
    assert bot.say("hello", chat="42", sender="42") == ["re: hello"]

    assert bot.fake.sent[0].chat == "42"
    [session] = api.sessions()
    assert session["session_key"] == f"agent:main:{bot.fake.platform}:dm:42"
    assert api.conversation(session) == ["hello", "re: hello"]


def test_the_message_is_stored_and_acknowledged_before_any_model_call(bot, model):
    bot.receive("hello")

    assert InboundMessage.objects.get().text == "hello"
    assert model.calls == []


def test_the_url_works_with_a_closing_slash(bot):
    bot.path += "/"
    assert bot.say("hello") == ["re: hello"]


def test_feishu_handshake_is_answered(feishu):
    response = feishu.post_raw(feishu.fake.signed(feishu.fake.handshake("c-123"))[0], {})
    assert (response.status_code, response.json()) == (200, {"challenge": "c-123"})


def test_every_unverified_request_gets_one_refusal_and_stores_nothing(telegram, feishu, make_bot):
    disabled = make_bot(FakeTelegram(), slug="off", enabled=False)
    impostors = {telegram: FakeTelegram(secret_token="wrong"), feishu: FakeFeishu(app_id="cli_other")}
    before = row_counts()

    responses = [disabled.post(disabled.fake.message("hi"))]
    for bot, impostor in impostors.items():
        with impostor:
            responses.append(bot.post_raw(*impostor.signed(impostor.message("hi"))))
        body, headers = bot.fake.signed(bot.fake.message("hi"))
        responses += [
            bot.post_raw(body, {}),
            bot.post_raw(b"\xff{", {}),
            bot.post_raw(body, dict.fromkeys(headers, "é")),
            Client().get(bot.path),
        ]
    for path in ("/hooks/nobody/telegram", "/hooks/acme/nothing", "/hooks/acme/api_server"):
        telegram.path = path
        responses.append(telegram.post(telegram.fake.message("hi")))

    assert len({(response.status_code, response.content) for response in responses}) == 1
    assert responses[0].status_code == 401
    assert row_counts() == before | {LogEntry: 3}  # one for each channel


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"[]",
        b"\xff\xfe\xfd",
        b'{"update_id": 1, "message": 5}',
        b'{"a":' * 5000,
        b'{"update_id": NaN}',
    ],
    ids=lambda body: repr(body[:30]),
)
def test_a_malformed_body_is_a_400(telegram, body):
    _, headers = telegram.fake.signed({})
    response = telegram.post_raw(body, headers)
    assert (response.status_code, response.json()["code"]) == (400, "malformed_event")
    assert not InboundMessage.objects.exists()


def test_deep_json_is_refused_with_the_limit(telegram):
    _, headers = telegram.fake.signed({})
    assert "64" in telegram.post_raw(b'{"a":' * 65 + b"1" + b"}" * 65, headers).json()["detail"]


def test_an_oversized_body_is_a_413_that_names_the_limit(bot):
    response = bot.post(bot.fake.message("x" * 1_100_000))
    assert response.status_code == 413
    assert "1,048,576" in response.json()["detail"]


@pytest.mark.parametrize("chat", ["c" * 256, "a\x00b"], ids=["long", "nul"])
def test_an_unstorable_id_is_a_400(feishu, chat):
    response = feishu.post(feishu.fake.message("hi", chat=chat))
    assert response.status_code == 400
    assert "chat_id" in response.json()["detail"]


def test_a_message_over_the_length_limit_is_refused_in_the_chat(feishu, model):
    [reply] = feishu.say("x" * 100_001)
    assert "100000 characters" in reply
    assert model.calls == []


def test_nul_and_lone_surrogates_do_not_lose_a_message(telegram, workers, model):
    payload = telegram.fake.message("placeholder")
    payload["message"]["text"] = "a\x00b\ud83dc"
    payload["message"]["from"]["first_name"] = "A\x00\udc00"
    telegram.post_raw(json.dumps(payload).encode(), telegram.fake.signed({})[1])
    workers.run()

    assert said(model.calls[0]) == ["a\ufffdb\ufffdc"]
    assert telegram.texts() == ["re: a\ufffdb\ufffdc"]
    assert ChannelUser.objects.get().name == "A\ufffd\ufffd"


def test_repeated_posts_make_one_turn_and_one_answer(bot, workers, slow_answer, model):
    message = bot.fake.message("hello", id=801)

    def post(_):
        try:
            return bot.post(message).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(post, range(4))) == [200] * 4
    finish = slow_answer()
    assert bot.post(message).status_code == 200
    finish()
    workers.sweep()

    assert bot.texts() == ["slow answer"]
    assert (Turn.objects.count(), len(model.calls)) == (1, 1)


def test_a_repeated_new_runs_once(bot, workers):
    bot.say("hello")
    new = bot.fake.message("/new")
    bot.post(new)
    bot.say("again")
    bot.post(new)
    workers.run()

    assert len(bot.texts()) == 3
    assert Session.objects.filter(archived_at=None).count() == 1


def test_the_same_text_twice_is_two_messages(bot):
    assert bot.say("yes") + bot.say("yes") == ["re: yes", "re: yes"]


def test_one_person_writing_in_many_chats_at_once_is_one_user(telegram):
    def post(chat):
        try:
            telegram.receive("hi", chat=f"-{chat}", sender="7", group=True, mention=True)
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(post, range(1, 5)))

    assert (ChannelUser.objects.count(), Session.objects.count()) == (1, 4)


def test_a_message_that_cannot_be_stored_is_not_acknowledged(telegram, workers, monkeypatch):
    message = telegram.fake.message("hello")

    def fail(*args, **kwargs):
        raise OperationalError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(InboundMessage, "insert", fail)
        assert telegram.post(message).status_code == 503
    assert not Session.objects.exists()

    telegram.post(message)
    workers.run()
    assert telegram.texts() == ["re: hello"]


def test_a_message_is_acknowledged_and_answered_when_the_broker_is_down(telegram, workers, monkeypatch):
    def fail(*args, **kwargs):
        raise ConnectionError

    with monkeypatch.context() as patch:
        patch.setattr("kombu.Producer.publish", fail)
        telegram.receive("hello")
    workers.sweep()

    assert telegram.texts() == ["re: hello"]


def test_a_message_with_no_text_gets_a_short_reply(telegram, workers, model):
    payload = telegram.fake.message("")
    del payload["message"]["text"]
    payload["message"]["voice"] = {"file_id": "f1", "duration": 3}
    telegram.post(payload)
    workers.run()

    assert telegram.texts() == ["I cannot listen to voice messages. Please send your message as text."]
    assert model.calls == []


def test_a_caption_is_answered_and_the_model_knows_of_the_video(telegram, workers, model):
    payload = telegram.fake.message("what is this?")
    payload["message"] |= {"caption": payload["message"].pop("text"), "video": {"file_id": "f1"}}
    telegram.post(payload)
    workers.run()

    assert said(model.calls[0]) == ["[attachment that you cannot see: video] what is this?"]


def test_no_secret_reaches_the_log_or_the_database(bot, model, caplog):
    caplog.set_level(logging.DEBUG)
    bot.say("hello", group=True, mention=True)
    bot.post_raw(b"{}", {})

    with connection.cursor() as cursor:
        dump = ""
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            dump += repr(cursor.fetchall())
    assert "re: " in dump
    secrets = [value for name, value in bot.fake.credentials.items() if name != "app_id"]
    for secret in (model.api_key, *secrets):
        assert secret not in dump + caplog.text


def test_a_redelivery_is_known_after_the_channel_has_changed(telegram, workers, configure):
    message = telegram.fake.message("hello", chat="-300", group=True, mention=True)
    telegram.post(message)
    configure(channels=[{"slug": "telegram", "group_sessions": "per_member"}])
    telegram.post(message)
    workers.run()
    assert len(telegram.texts()) == 1
