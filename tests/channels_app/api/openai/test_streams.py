import re
import threading

import openai
import pytest

from config.web import gateway
from sessions_app.api.common import waiting
from sessions_app.events.live import turn_ends
from tests.fakes.model import Call, Refusal, Reply
from tests.support.server import ROOT


def content(chunks):
    return "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)


@pytest.fixture
def pause_after(model, wire, workers, monkeypatch):
    """The model's first reply waits before its end. Returns what lets it go on."""
    go_on, opening = threading.Event(), model.opening

    def paused(body, reply):
        yield from opening(body, reply)
        go_on.wait(20)

    def script(*replies):
        model.script(*replies)
        return go_on.set

    monkeypatch.setattr(model, "opening", paused)
    wire.meanwhile = workers.run_in_background
    yield script
    go_on.set()


def read_across_pause(stream, before, go_on):
    chunks = []
    while content(chunks) != before:
        chunks.append(next(stream))
    go_on()
    return [*chunks, *stream]


def test_text_arrives_while_it_is_written_and_usage_comes_last(ask, api, pause_after):
    go_on = pause_after("\n Hello, 世界\u2028😀 \n")
    stream = ask(stream=True, stream_options={"include_usage": True})

    chunks = read_across_pause(stream, "Hello, 世界\u2028😀", go_on)

    assert content(chunks) == api.conversation(api.sessions()[0])[-1]
    assert chunks[0].choices[0].delta.role == "assistant"
    assert chunks[-2].choices[0].finish_reason == "stop"
    assert (chunks[-1].choices, chunks[-1].usage.total_tokens) == ([], 110)
    assert len({chunk.id for chunk in chunks}) == 1
    assert "content-length" not in stream.response.headers


@pytest.mark.parametrize(
    ("second", "streamed", "reply"),
    [
        ("It is five.", "It is five.", None),
        ("Five.", "It is\n\nFive.", "Five."),
        ("It", "It is\n\nIt", "It"),
    ],
)
def test_a_retried_model_call_goes_on_from_what_was_sent_if_it_can(ask, pause_after, second, streamed, reply):
    go_on = pause_after(Reply("It is", cut="hang_up"), second)

    chunks = read_across_pause(ask(stream=True), "It is", go_on)

    assert (content(chunks), chunks[-1].throughline.get("reply")) == (streamed, reply)


def test_an_answer_with_no_deltas_comes_whole_and_a_repeat_streams_it_again(client, agent):
    agent.update(backend="echo")
    request = {"model": "main", "messages": [{"role": "user", "content": "hi"}]}
    answers = []
    for _ in range(2):
        with client.chat.completions.stream(**request, extra_headers={"Idempotency-Key": "k"}) as stream:
            answers.append(stream.get_final_completion())

    assert answers[0].id == answers[1].id
    assert ["hi" in one.choices[0].message.content for one in answers] == [True, True]


def test_a_failure_inside_a_stream_raises(ask, model):
    model.script(Refusal(401, "no"))

    with pytest.raises(openai.APIError) as raised:
        list(ask(stream=True, user="u"))

    assert raised.value.code == "turn_failed"


def test_a_silent_stream_is_kept_alive_past_the_limit_of_wait(ask, wire, workers, settings, monkeypatch):
    settings.THROUGHLINE_WAIT_SECONDS = 0
    monkeypatch.setattr(waiting, "KEEP_ALIVE_SECONDS", 0)
    monkeypatch.setattr(gateway, "_CHECK_SECONDS", 0.01)
    wire.meanwhile = lambda: None
    lines = ask(stream=True).response.iter_lines()

    for _ in range(2):
        assert ": keep-alive" in lines
    workers.run()
    assert "data: [DONE]" in lines


def test_an_answer_arrives_though_its_announcement_is_lost(ask, wire, workers, monkeypatch):
    monkeypatch.setattr("sessions_app.conversations.turn_queue.hint_after_commit", lambda turn_id: None)
    monkeypatch.setattr(turn_ends, "LOOK_SECONDS", 0.01)
    monkeypatch.setattr(gateway, "_CHECK_SECONDS", 0.01)
    wire.meanwhile = workers.run_in_background

    assert content(ask(stream=True)) == "re: hi"


def test_the_python_example_in_the_docs(client, monkeypatch, capsys):
    page = (ROOT / "docs/openai-api.md").read_text(encoding="utf-8")
    monkeypatch.setenv("URL", "http://localhost")
    monkeypatch.setenv("KEY", client.api_key)
    monkeypatch.setattr(openai, "OpenAI", client.with_options)

    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})

    assert capsys.readouterr().out == "re: My name is Ada.\nre: What is my name?"


@pytest.mark.parametrize("last", ["Enjoy!", "Bake it. Enjoy!", "Bake it."])
def test_text_beside_a_tool_call_is_streamed_once_and_in_order(ask, pause_after, last):
    go_on = pause_after(Reply("Bake it.", tool_calls=[Call("schedule", {"action": "list"})]), last)

    chunks = read_across_pause(ask(stream=True), "Bake it.", go_on)

    assert content(chunks) == ("Bake it." if last == "Bake it." else f"Bake it.\n\n{last}")
    assert "reply" not in chunks[-1].throughline


def test_a_cut_answer_ends_with_the_reason_length(ask, model):
    model.script(*[Reply("It was a dark and", finish="length")] * 2)

    assert ask().choices[0].finish_reason == "length"
    assert list(ask(stream=True))[-1].choices[0].finish_reason == "length"
