"""Every type of message and event, from the webhook to the model. wechatpy encrypts and judges each."""

from dataclasses import dataclass, field

import pytest

from sessions_app.attachments import reading
from sessions_app.attachments.decoders import program
from tests.channels_app.platforms.tencent.support import adapter_for, received
from tests.fakes.platform import Hook
from tests.fakes.tencent import as_xml
from tests.support.files import files_in, picture

wechatpy = pytest.importorskip("wechatpy")
enterprise = pytest.importorskip("wechatpy.enterprise")
xmltodict = pytest.importorskip("xmltodict")

SDKS = {"wecom": enterprise, "weixin_oa": wechatpy}
CANNOT = "I cannot receive that attachment here. Please send your message as text."
NO_VOICE = "I cannot listen to voice messages. Please send your message as text."
PLACE = {"Location_X": "23.134521", "Location_Y": "113.358803", "Scale": "20", "Label": "艺苑路 106号"}
AT_THE_PLACE = "艺苑路 106号, latitude 23.134521, longitude 113.358803]"
CODE = {"EventKey": "6", "ScanCodeInfo": {"ScanType": "qrcode", "ScanResult": "/new"}}
CHOICES = {
    "SelectedItem": [
        {"QuestionKey": "day", "OptionIds": {"OptionId": ["mon", "tue"]}},
        {"QuestionKey": "room", "OptionIds": {"OptionId": "big"}},
    ]
}


@dataclass
class Row:
    type: str
    fields: dict = field(default_factory=dict)
    model_gets: str = ""
    user_is_told: str = ""


MESSAGES = [
    Row("text", {"Content": "你好 <b>&</b>"}, "你好 <b>&</b>"),
    Row("text", {"Content": "/::) thanks"}, "/::) thanks"),  # how Weixin writes its own smileys
    Row("text", {"Content": "满意", "bizmsgmenuid": "101"}, "满意"),
    Row("text", {"Content": "【收到不支持的消息类型，暂无法显示】"}, user_is_told=CANNOT),
    Row("text", {"Content": "[Unsupported Message]"}, user_is_told=CANNOT),
    Row("text", user_is_told=CANNOT),
    Row("image", {"PicUrl": "https://pictures.example/1"}, user_is_told=f"“image”: {CANNOT}"),
    Row("voice", {"MediaId": "m", "Format": "amr", "Recognition": "明天见"}, "明天见"),
    Row("voice", {"Recognition": "后天见"}, "后天见"),
    Row("voice", {"MediaId": "m", "Format": "amr", "Recognition": ""}, user_is_told=NO_VOICE),
    Row("video", {"MediaId": "m", "ThumbMediaId": "t"}, user_is_told=CANNOT),
    Row("shortvideo", {"MediaId": "m", "ThumbMediaId": "t"}, user_is_told=CANNOT),
    Row("location", PLACE, f"[location: {AT_THE_PLACE}"),
    Row("location", {"Label": "The pier"}, "[location: The pier]"),
    Row(
        "link",
        {"Title": "/new tents", "Description": "A review", "Url": "https://news.example/a?b=1&c=2"},
        "[link: /new tents (https://news.example/a?b=1&c=2), A review]",
    ),
    Row("link", user_is_told=f"“link”: {CANNOT}"),
    Row(
        "miniprogrampage",
        {"Title": "Order 7", "AppId": "wx01", "PagePath": "pages/order?id=7", "ThumbMediaId": "t"},
        "[mini program: Order 7, wx01, pages/order?id=7]",
    ),
    Row("hologram", {"Content": "/new"}, user_is_told=f"“hologram”: {CANNOT}"),
]
EVENTS = [
    Row("CLICK", {"EventKey": "/new"}, "[menu click: /new]"),
    Row("click", user_is_told=f"“click”: {CANNOT}"),
    Row("scancode_push", CODE, "[scanned code: /new]"),
    Row("scancode_waitmsg", CODE, "[scanned code: /new]"),
    Row(
        "location_select",
        {"EventKey": "6", "SendLocationInfo": PLACE | {"Poiname": "Tea house"}},
        f"[location: Tea house, {AT_THE_PLACE}",
    ),
    # WeCom's cards are newer than wechatpy's release.
    Row("taskcard_click", {"EventKey": "yes", "TaskId": "t1"}, "[card button: yes, t1]"),
    Row(
        "template_card_event",
        {"EventKey": "vote", "TaskId": "t2", "SelectedItems": CHOICES},
        "[card button: vote, t2, day, mon, tue, room, big]",
    ),
    Row("template_card_menu_event", {"EventKey": "mute", "TaskId": "t3"}, "[card menu: mute, t3]"),
]
SILENT_EVENTS = {
    "comings and goings": """subscribe unsubscribe subscribe_scan scan enter_agent user_enter_tempsession
        location wificonnected shakearoundusershake""",
    "a page was opened": "view view_miniprogram",
    "the pictures follow as messages": "pic_sysphoto pic_photo_or_album pic_weixin",
    "the platform's reports": """masssendjobfinish templatesendjobfinish batch_job_result poi_check_notify
        wxa_media_check kf_create_session kf_close_session kf_switch_session qualification_verify_success
        qualification_verify_fail naming_verify_success naming_verify_fail annual_renew verify_expired""",
    "coupons, shops and invoices, outside the chat": """card_pass_check card_not_pass_check user_get_card
        user_gifting_card user_del_card user_consume_card user_pay_from_pay_cell user_view_card
        user_enter_session_from_card update_member_card card_sku_remind card_pay_order
        submit_membercard_user_info merchant_order user_scan_product user_scan_product_enter_session
        user_scan_product_async user_scan_product_verify_action subscribe_scan_product user_authorize_invoice
        update_invoice_status submit_invoice_title""",
    "devices": "device_text device_bind device_unbind device_subscribe_status device_unsubscribe_status",
}
SILENT = " ".join(SILENT_EVENTS.values()).split()


@pytest.fixture(params=SDKS)
def bot(request, make_bot, settings, tmp_path, monkeypatch):
    settings.MEDIA_ROOT = tmp_path
    monkeypatch.setattr(
        reading, "_decode_in_subprocess", program._decode
    )  # in this process, which is quicker
    return make_bot(request.param, access="open")


def by_the_sdk(fake, payload, name):
    """The callback as wechatpy encrypts it, once it has read the payload as the type `name`."""
    sdk, xml = SDKS[fake.platform], as_xml(payload)
    known = sdk.events.EVENT_TYPES if payload["MsgType"] == "event" else sdk.messages.MESSAGE_TYPES
    parsed = sdk.parse_message(xml)
    assert type(parsed) is known.get(name.lower(), wechatpy.messages.UnknownMessage)
    assert parsed.source == "100"
    crypto = pytest.importorskip(f"{sdk.__name__}.crypto")
    cipher = crypto.WeChatCrypto(
        fake.credentials["token"], fake.credentials["encoding_aes_key"], fake.receiver_id
    )
    envelope = cipher.encrypt_message(xml, "42", payload["CreateTime"])
    signature = xmltodict.parse(envelope)["xml"]["MsgSignature"]
    query = {"timestamp": payload["CreateTime"], "nonce": "42", "msg_signature": signature}
    return Hook(envelope.encode(), {"Content-Type": "text/xml"}, query)


def test_the_tables_have_every_type_that_the_sdk_knows():
    for sdk in SDKS.values():
        assert set(sdk.messages.MESSAGE_TYPES) <= {row.type for row in MESSAGES}
        assert set(sdk.events.EVENT_TYPES) <= {row.type for row in EVENTS} | set(SILENT)


def test_each_type_reaches_the_model_or_its_sender_is_told(bot, model, workers, clock):
    model.respond = lambda body: "Seen."
    for rows, make in ((MESSAGES, bot.fake.any_message), (EVENTS, bot.fake.event)):
        for row in rows:
            clock.advance(minutes=1)
            calls, sent = len(model.calls), len(bot.texts())
            hook = by_the_sdk(bot.fake, make(row.type, **row.fields), row.type)
            assert [bot.post_hook(hook).status_code for _ in ("first", "repeated")] == [200, 200]
            workers.run()

            asked = [call["messages"][-1]["content"] for call in model.calls[calls:]]
            assert [text.endswith(row.model_gets) for text in asked] == [True] * bool(row.model_gets), row
            assert bot.texts()[sent:] == [row.user_is_told or "Seen."], row


def test_a_picture_reaches_the_model(bot, model, workers):
    bot.post_hook(by_the_sdk(bot.fake, bot.fake.media_message("image", picture()), "image"))
    workers.run()

    assert len(files_in(model.calls[0])) == 1


def test_a_picked_location_and_the_message_that_repeats_it_get_one_answer(bot, workers):
    bot.deliver(bot.fake.event("location_select", SendLocationInfo=PLACE))
    bot.deliver(bot.fake.any_message("location", **PLACE))
    workers.run()

    assert len(bot.texts()) == 1


def test_service_events_are_silent(fake):
    for name in SILENT:
        payload = fake.event(name, EventKey="key")
        if name.startswith("device_") and fake.platform == "weixin_oa":
            payload |= {"MsgType": "device_event", "Event": name.removeprefix("device_")}
            hook = fake.hook(payload)
        else:
            hook = by_the_sdk(fake, payload, name)
        assert received(adapter_for(fake), hook) == [], name
