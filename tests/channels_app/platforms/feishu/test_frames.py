import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from channels_app.platforms.base import Malformed, PlatformError
from channels_app.platforms.feishu import connection as limits
from channels_app.platforms.feishu.connection import (
    CONTROL,
    DATA,
    Frame,
    Heartbeat,
    Pieces,
    acknowledgement,
    decode,
    encode,
    ping_frame,
)
from tests.channels_app.platforms.support import PROJECT_ROOT, vector_id
from tests.fakes.feishu_frames import pack, unpack

SDK = json.loads((PROJECT_ROOT / "tests" / "vectors" / "feishu_frames.json").read_text("utf-8"))
SDK_FRAMES = [bytes.fromhex(frame) for event in SDK["events"] for frame in event["frames"]]


def piece(message_id, total, seq, payload=b"x"):
    headers = {"message_id": message_id, "sum": str(total), "seq": str(seq)}
    return Frame(method=DATA, headers=headers, payload=payload)


@pytest.mark.parametrize("vector", SDK["events"], ids=vector_id)
def test_an_event_is_read_and_acknowledged_as_the_sdk_does_it(vector):
    pieces, frames = Pieces(), [decode(bytes.fromhex(frame)) for frame in vector["frames"]]
    *unfinished, content = map(pieces.add, frames)
    assert not any(unfinished)
    assert json.loads(content) == vector["event"]
    assert encode(acknowledgement(frames[-1], 0)).hex() == vector["acknowledgement"]


def test_ping_and_pong_are_the_sdks():
    assert encode(ping_frame(SDK["service"])).hex() == SDK["ping"]
    pong = decode(bytes.fromhex(SDK["pong_with_interval_90"]))
    assert (pong.method, pong.headers, pong.payload) == (CONTROL, {"type": "pong"}, b'{"PingInterval":90}')


def test_the_fakes_codec_agrees_with_the_sdk():
    assert [pack(unpack(raw)) for raw in SDK_FRAMES] == SDK_FRAMES


def test_unknown_fields_of_every_wire_type_are_skipped():
    unknown = b"\x50\x01" + b"\x59" + bytes(8) + b"\x62\x02hi" + b"\x6d" + bytes(4)
    assert decode(unknown + SDK_FRAMES[0]) == decode(SDK_FRAMES[0])


@pytest.mark.parametrize("raw", [SDK_FRAMES[0][:-1], b"\x08", b"\x08" + b"\xff" * 11, b"\x0b", b"\x09\x00"])
def test_a_broken_frame_is_malformed(raw):
    with pytest.raises(Malformed):
        decode(raw)


@settings(max_examples=200)
@given(st.sampled_from([b"", *SDK_FRAMES]), st.integers(0, 120), st.binary(max_size=12))
def test_any_bytes_are_malformed_or_can_be_answered(raw, cut, noise):
    with suppress(Malformed):
        frame = decode(raw[:cut] + noise + raw[cut + 1 :])
        assert decode(encode(frame)) == frame
        Pieces().add(frame)


def test_events_may_interleave():
    frames = [piece("a", 2, 0, b"a"), piece("b", 2, 1, b"B"), piece("a", 2, 1, b"A"), piece("b", 2, 0, b"b")]
    assert list(map(Pieces().add, frames)) == [None, None, b"aA", b"bB"]


@pytest.mark.parametrize(
    "fields", [("a", 2, 2), ("a", 2, -1), ("a", "two", 0), ("a", 10**6, 0), ("", 2, 0), ("a" * 256, 2, 0)]
)
def test_an_impossible_piece_is_malformed(fields):
    with pytest.raises(Malformed):
        Pieces().add(piece(*fields))


@pytest.mark.parametrize(
    ("count", "size"), [(limits.MAX_UNFINISHED_EVENTS, 1), (2, limits.MAX_HELD_BYTES // 2)]
)
def test_over_a_limit_only_the_oldest_unfinished_event_is_dropped(count, size):
    pieces = Pieces()
    for number in range(count + 1):
        pieces.add(piece(str(number), 2, 0, bytes(size)))
    assert len(pieces.add(piece("1", 2, 1))) == size + 1
    assert pieces.add(piece("0", 2, 1)) is None


@pytest.mark.parametrize(
    ("given_interval", "interval"), [(90, 90), (0, 120), (-1, 120), ("9", 120), (10**9, 120)]
)
def test_pings_follow_a_usable_interval(given_interval, interval):
    heartbeat = Heartbeat()
    heartbeat.configure({"PingInterval": given_interval})
    assert [heartbeat.take_ping(now) for now in (0, interval - 1, interval)] == [True, False, True]


def test_two_unanswered_pings_end_the_connection():
    heartbeat = Heartbeat()
    heartbeat.take_ping(0)
    heartbeat.note_frame()
    assert heartbeat.take_ping(120)
    assert heartbeat.take_ping(240)
    with pytest.raises(PlatformError, match="stopped answering"):
        heartbeat.take_ping(360)
