import base64

import pytest

from channels_app.platforms.telegram.adapter import TelegramAdapter
from sessions_app.conversations.context import media
from sessions_app.models import Message
from tests.fakes.anthropic import FakeAnthropic
from tests.fakes.model import Refusal, Reply
from tests.fakes.prompt_cache import blocks_in
from tests.support.files import files_in, pdf, picture
from tests.support.prompts import is_summary_request, said

PHOTO, INVOICE = picture(noisy=True), pdf("Total: 12")
WITHOUT_IT = "The model would not take a picture or file, so I am answering without it."


def parts(call):
    """A request's messages, apart from cache markers and the ids of stored messages."""
    messages = call.get("messages") or call["conversation"] + call["new_messages"]
    return [
        ({name: value for name, value in block.items() if name != "cache_control"}, one.get("attachments"))
        for one in messages
        if one.get("role") != "system"
        for block in blocks_in(one["content"])
    ]


def extends(later, earlier):
    return repr(parts(later)[: len(parts(earlier))]) == repr(parts(earlier))


def test_every_back_end_gets_the_files_and_later_requests_repeat_them(
    backend, send, telegram, stored_files, agent
):
    send("image", PHOTO, run=False)
    send("file", b"Monday", name="day.txt", run=False)
    assert send("file", INVOICE, "check these") == ["seen"]
    telegram.say("and now?")
    first, second = backend.calls

    agent.refresh_from_db()
    takes_pdf = agent.backend != "openai"
    assert files_in(first) == [PHOTO, INVOICE][: 1 + takes_pdf]
    assert ("Total: 12" in str(first)) != takes_pdf
    assert "Monday" in str(first)
    assert extends(second, first)
    assert base64.b64encode(PHOTO).decode()[:200] not in str(list(Message.objects.values_list("replay")))

    for path in stored_files():
        path.unlink()
    assert telegram.say("still there?") == ["seen"]
    assert files_in(backend.calls[-1]) == []


@pytest.mark.parametrize("backend", ["claude_code"], indirect=True)
def test_claude_code_repeats_a_heavy_photo_and_stores_no_copy_of_it(backend, send, telegram):
    send("image", picture((1100, 900), "JPEG", noisy=True, quality=80))
    telegram.say("and now?")

    assert len(files_in(backend.calls[0])) == 1
    assert extends(*reversed(backend.calls))
    assert len(str(list(Message.objects.values_list("replay")))) < 20_000


def test_the_echo_agent_names_the_picture(send, configure):
    configure(agents=[{"backend": "echo"}])
    assert send("image", PHOTO, "hi") == ["Echo (no model): [image]\n\nhi"]


def test_a_picture_survives_a_dead_worker_and_every_rewind(
    send, telegram, model, workers, crash, clock, monkeypatch
):
    send("image", PHOTO, "look", run=False)
    crash()
    monkeypatch.delattr(TelegramAdapter, "download")
    clock.advance(seconds=31)
    workers.sweep()
    for text in ("/retry", "two", "/undo", "/new", "/resume 1", "three"):
        telegram.say(text)

    assert [files_in(call) for call in model.calls] == [[PHOTO]] * 4
    assert all(extends(call, model.calls[0]) for call in model.calls)


def test_a_download_that_a_stopped_turn_left_is_done_by_the_next(
    send, telegram, model, monkeypatch, stored_files
):
    download = TelegramAdapter.download

    def stopped_meanwhile(*arguments):
        telegram.receive("/stop")
        return download(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(TelegramAdapter, "download", stopped_meanwhile)
        send("image", PHOTO)
    assert (model.calls, stored_files()) == ([], [])

    telegram.say("what was that?")
    assert files_in(model.calls[0]) == [PHOTO]


def test_a_keep_warm_refresh_repeats_the_picture(send, configure, clock, workers):
    with FakeAnthropic(caches=True) as claude:
        fields = {"backend": "anthropic", "base_url": claude.base_url, "api_key": claude.api_key}
        configure(agents=[fields | {"keep_warm": {"default": True, "cache_ttl": "1h"}}])
        claude.script("seen")
        send("image", picture((200, 200), noisy=True))
        clock.advance(minutes=55, seconds=30)
        workers.sweep()

        asked, refresh = claude.calls
        assert refresh["messages"] == asked["messages"]
        assert claude.usages[-1]["cache_read_input_tokens"] > 20_000


def test_an_agent_that_takes_no_pictures_says_so_without_a_call(send, model, configure):
    configure(agents=[{"accepts_images": False}])
    told = "I cannot see pictures. Please describe it in words."

    assert send("image", PHOTO) == send("file", PHOTO) == [told]
    assert model.calls == []
    assert send("image", PHOTO, "why?") == [told, "re: [attachment that you cannot see: image] why?"]


def test_a_text_only_model_still_answers_the_question_and_is_not_asked_twice(
    send, telegram, model, configure
):
    model.takes = ()
    assert send("image", PHOTO, "why?") == [WITHOUT_IT, "re: [image that you cannot see]\n\nwhy?"]
    assert telegram.say("next") == ["re: next"]
    assert len(model.requests) == 3
    assert extends(*reversed(model.calls))

    model.takes = ("image_url",)
    configure(agents=[{"model": "m2-vision"}])
    telegram.say("and now?")
    assert files_in(model.calls[-1]) == [PHOTO]


@pytest.mark.parametrize(
    "refusal",
    [
        Refusal(500, "image input is not supported"),
        Refusal(404, "No endpoints found"),
        Refusal(413, "Request Entity Too Large"),
    ],
    ids=lambda refusal: refusal.status,
)
def test_a_refused_picture_from_earlier_does_not_wedge_the_session(send, telegram, model, refusal):
    send("image", PHOTO, "remember 42")
    model.respond = lambda body: refusal if files_in(body) else None

    assert telegram.say("next") == [WITHOUT_IT, "re: next"]
    assert "remember 42" in said(model.calls[-1])[0]


def test_a_picture_is_not_given_up_for_a_fault_that_lies_elsewhere(send, telegram, model):
    model.script(Refusal(400, "bad day"), Refusal(400, "bad day"))
    assert send("image", PHOTO) == ["Sorry, I could not answer that. Please try again."]
    telegram.say("again")
    assert files_in(model.calls[-1]) == [PHOTO]


def test_a_refused_pdf_goes_as_text_and_the_picture_beside_it_stays(send, model, configure):
    configure(agents=[{"accepts_pdf": True}])
    model.takes = ("image_url",)
    send("image", PHOTO, run=False)

    [answer] = send("file", INVOICE)
    assert "Total: 12" in answer
    assert files_in(model.calls[0]) == [PHOTO]


def test_a_scan_is_read_only_by_a_model_that_takes_pdfs(send, model, configure):
    assert send("file", pdf(""), name="scan.pdf") == ["“scan.pdf”: I found no text in that file."]
    configure(agents=[{"accepts_pdf": True}])
    send("file", pdf(""))
    assert [files_in(call) for call in model.calls] == [[pdf("")]]


def test_a_picture_and_its_question_are_joined_for_a_server_that_wants_turns(send, telegram, model):
    model.alternating_roles = True
    send("image", PHOTO, run=False)
    telegram.say("what is it?")

    [message] = model.calls[0]["messages"]
    assert [part["type"] for part in message["content"]] == ["image_url", "text", "text"]


def test_pictures_count_towards_compaction(send, model, configure):
    configure(agents=[{"context_window": 5000}])
    model.respond = lambda body: Reply("seen", usage=False)
    for _ in range(4):
        send("image", picture((1100, 1100), mode="1", colour=0))

    assert any(map(is_summary_request, model.calls))
    assert max(len(files_in(call)) for call in model.calls) == 2


def test_the_oldest_pictures_leave_a_full_request_half_at_a_time(send, model, monkeypatch):
    monkeypatch.setattr(media, "MAX_MEDIA_BYTES_PER_REQUEST", 4 * len(PHOTO))
    for _ in range(7):
        send("image", PHOTO)

    assert [len(files_in(call)) for call in model.calls] == [1, 2, 3, 4, 2, 3, 4]
    assert extends(model.calls[6], model.calls[4])
