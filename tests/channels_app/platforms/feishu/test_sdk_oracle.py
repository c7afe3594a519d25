"""The codec, the committed frames and the fake, each against Feishu's official SDK."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from channels_app.markup import Part
from channels_app.platforms import base
from channels_app.platforms.feishu.connection import Frame, decode, encode
from tests.channels_app.platforms.support import DM, PROJECT_ROOT, adapter_for, outgoing
from tests.fakes.server import wait_for

pytestmark = pytest.mark.skipif(
    find_spec("lark_channel") is None,
    reason="lark-channel-sdk is not installed; see .ci/oracles.txt",
)

# In a process of its own, because the client takes over an event loop and cannot be stopped.
CLIENT = """
import sys
from lark_channel import EventDispatcherHandler, LogLevel
from lark_channel.event.callback.model.p2_card_action_trigger import P2CardActionTriggerResponse
from lark_channel.ws import Client

def show(data):
    print(data.event.message.content, flush=True)

def show_press(data):
    press = data.event
    print(press.operator.open_id, press.context.open_message_id, *press.action.value, flush=True)
    return P2CardActionTriggerResponse()

def show_reaction(data):
    print(data.event.user_id.open_id, data.event.message_id, data.event.reaction_type.emoji_type, flush=True)

handler = (
    EventDispatcherHandler.builder("", "")
    .register_p2_im_message_receive_v1(show)
    .register_p2_card_action_trigger(show_press)
    .register_p2_im_message_reaction_created_v1(show_reaction)
    .register_p2_im_message_reaction_deleted_v1(show_reaction)
    .build()
)
Client(*sys.argv[1:3], LogLevel.ERROR, handler, domain=sys.argv[3], auto_reconnect=False).start()
"""

uint64, int32, words = st.integers(0, 2**64 - 1), st.integers(0, 2**31 - 1), st.text(max_size=8)
strings = words.map(str.encode)
frames = st.builds(
    Frame, uint64, uint64, int32, int32, st.dictionaries(words, words), strings, strings, st.binary(), strings
)


@settings(max_examples=100)
@given(frames)
def test_each_side_reads_what_the_other_writes(ours):
    from lark_channel.ws.pb.pbbp2_pb2 import Frame as SdkFrame

    optional = {
        "payload_encoding": ours.payload_encoding.decode(),
        "payload_type": ours.payload_type.decode(),
        "payload": ours.payload,
        "LogIDNew": ours.log_id_new.decode(),
    }
    theirs = SdkFrame(SeqID=ours.seq_id, LogID=ours.log_id, service=ours.service, method=ours.method)
    theirs.MergeFrom(SdkFrame(**{name: value for name, value in optional.items() if value}))
    for key, value in ours.headers.items():
        theirs.headers.add(key=key, value=value)
    assert decode(theirs.SerializeToString()) == ours
    assert SdkFrame.FromString(encode(ours)) == theirs


def test_the_committed_frames_are_what_the_sdk_makes():
    vectors = PROJECT_ROOT / "tests" / "vectors"
    made = subprocess.check_output(
        [sys.executable, "-X", "utf8", vectors / "make_feishu_frames.py"], timeout=60
    )
    assert made == (vectors / "feishu_frames.json").read_bytes()


def test_the_sdks_client_is_at_home_with_the_fake(feishu):
    feishu.sockets.piece_bytes, feishu.sockets.ping_interval = 200, 1
    adapter_for(feishu).send(replace(outgoing(), buttons=(base.Button("Deny", "/deny"),)))
    (sent,) = feishu.sent
    feishu.push(feishu.message("Hello"))
    feishu.push(feishu.press(sent, "Deny"))
    feishu.push(feishu.reaction(sent, "up"))
    feishu.push(feishu.reaction(sent, "down", removed=True))
    command = [sys.executable, "-c", CLIENT, feishu.app_id, feishu.credentials["app_secret"], feishu.url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as client:
        try:
            wait_for(lambda: not feishu.unacknowledged and len(feishu.sockets.pings) >= 2)
        finally:
            client.kill()
        about_the_card = [f"100 {sent.id} {what}" for what in ("throughline", "THUMBSUP", "ThumbsDown")]
        assert sorted(client.stdout.read().splitlines()) == sorted(['{"text": "Hello"}', *about_the_card])


def test_our_calls_to_cardkit_are_the_sdks(feishu):
    from lark_channel.core.json import JSON

    def sdk_class(name):
        module = re.sub("(?<=.)(?=[A-Z])", "_", name).lower()
        return getattr(import_module(f"lark_channel.api.cardkit.v1.model.{module}"), name)

    adapter = adapter_for(feishu)
    preview = adapter.open_preview(DM, "key")
    feishu.expire_previews()
    preview.show(base.Frame("Hi", "", Part("Hi", "Hi")))
    adapter.replace_preview(base.PreviewId("key", preview.handle), outgoing())

    names = ["CreateCard", "ContentCardElement", "SettingsCard", "ContentCardElement", "UpdateCard"]
    for name, ours in zip(names, (one for one in feishu.requests if "cardkit" in one.path), strict=True):
        theirs = sdk_class(f"{name}Request").builder().build()
        path = theirs.uri.replace(":card_id", preview.handle["card_id"]).replace(":element_id", "answer")
        body = sdk_class(f"{name}RequestBody")(ours.json)  # it keeps only the fields that it knows
        assert (ours.method, ours.path) == (theirs.http_method.name, path)
        assert ours.json == json.loads(JSON.marshal(body))


def test_our_listing_of_a_topic_is_the_sdks(feishu):
    from lark_channel.api.im.v1.model.list_message_request import ListMessageRequest
    from lark_channel.api.im.v1.model.list_message_response_body import ListMessageResponseBody

    feishu.message("Hello", thread="omt_1")
    (said,) = adapter_for(feishu).read_thread("100", "omt_1", "", None).messages

    ours, builder = feishu.requests[-1], ListMessageRequest.builder()
    theirs = builder.container_id_type("thread").container_id("omt_1").sort_type("ByCreateTimeDesc")
    theirs = theirs.page_size(50).build()
    assert (ours.method, ours.path) == (theirs.http_method.name, theirs.uri)
    assert dict(theirs.queries).items() <= ours.query.items()
    (item,) = ListMessageResponseBody(feishu.handle(ours).body["data"]).items
    assert (said.message_id, said.sender_id) == (item.message_id, item.sender.id)
