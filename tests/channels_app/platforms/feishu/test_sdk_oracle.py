"""The codec, the committed frames and the fake, each against Feishu's official SDK."""

import subprocess
import sys
from importlib.util import find_spec

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from channels_app.platforms.feishu.connection import Frame, decode, encode
from tests.channels_app.platforms.support import PROJECT_ROOT
from tests.fakes.server import wait_for

pytestmark = pytest.mark.skipif(
    find_spec("lark_channel") is None,
    reason="lark-channel-sdk is not installed; see docs/platforms/feishu.md",
)

# In a process of its own, because the client takes over an event loop and cannot be stopped.
CLIENT = """
import sys
from lark_channel import EventDispatcherHandler, LogLevel
from lark_channel.ws import Client

def show(data):
    print(data.event.message.content, flush=True)

handler = EventDispatcherHandler.builder("", "").register_p2_im_message_receive_v1(show).build()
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
    feishu.push(feishu.message("Hello"))
    command = [sys.executable, "-c", CLIENT, feishu.app_id, feishu.credentials["app_secret"], feishu.url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as client:
        try:
            wait_for(lambda: not feishu.unacknowledged and len(feishu.sockets.pings) >= 2)
        finally:
            client.kill()
        assert client.stdout.read() == '{"text": "Hello"}\n'
