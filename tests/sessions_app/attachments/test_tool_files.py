"""The pictures and files that tools return: what the chat gets, what the model sees, and when they go."""

import io
import json
import re

import pytest
from django.test import Client
from PIL import Image

from sessions_app.models import Attachment, Contact
from sessions_app.retention.pruning import prune
from sessions_app.retention.sweep import expire_some
from sessions_app.turns import files_out
from tests.fakes.anthropic import FakeAnthropic
from tests.fakes.model import Reply
from tests.fakes.openai import FakeOpenAI
from tests.fakes.openai_responses import FakeResponses
from tests.support.files import files_in, picture
from tests.support.live import arrived, file_part, giving, image_part
from tests.support.prompts import said

RED, BLUE, WIDE = picture(), picture(colour="blue"), picture((2400, 20))
TABLE = "city,total\n北京,3\n".encode()
GROUP = {"chat": "-300", "group": True, "mention": True}
pytestmark = pytest.mark.usefixtures("on_disk")


def die(*args):
    raise SystemExit


@pytest.mark.parametrize("fake", [FakeOpenAI, FakeAnthropic, FakeResponses])
def test_the_chat_gets_the_original_in_order_and_the_model_a_picture_that_fits(
    telegram, file_tools, agent, fake
):
    with fake(takes_none=False) if fake is FakeResponses else fake() as model:
        agent.backend = "anthropic" if fake is FakeAnthropic else "openai"
        agent.base_url, agent.api_key = model.base_url, model.api_key
        agent.save()
        step = giving(image_part(WIDE), text="Drawing.")
        step.tool_calls += giving(file_part("销售.csv", TABLE)).tool_calls
        model.script(step, "There.", "Welcome.")
        telegram.say("chart please")
        telegram.say("thanks")

    assert arrived(telegram) == ["Drawing.", WIDE, TABLE, "There.", "Welcome."]
    assert telegram.fake.sent[2].file.name == "销售.csv"
    before, after = (call["input" if fake is FakeResponses else "messages"] for call in model.calls[-2:])
    assert after[: len(before)] == before
    [seen] = set(files_in(before)) - {WIDE}  # which is in the call's arguments
    assert Image.open(io.BytesIO(seen)).width == 2000
    assert '[file "销售.csv" (sent to the user) that you cannot see]' in str(before)


def test_a_server_says_whom_a_picture_is_for_and_no_link_is_fetched(telegram, file_tools, model):
    link = {"type": "resource_link", "uri": f"{model.base_url}/report.pdf", "name": "report"}
    page = {"type": "resource", "resource": {"uri": "notes://a", "text": "only for the model"}}
    model.script(giving(image_part(RED, ["assistant"]), image_part(BLUE, ["user"]), link, page), "Done.")
    telegram.say("go")
    assert (arrived(telegram), files_in(model.calls[-1])) == ([BLUE, "Done."], [RED])
    assert {request.path for request in model.requests} == {"/v1/chat/completions"}


def test_a_model_that_refuses_the_picture_answers_without_it(telegram, file_tools, model):
    model.takes = ()
    model.script(giving(image_part(RED)), "There.")
    telegram.say("go")
    assert (arrived(telegram)[0], arrived(telegram)[-1]) == (RED, "There.")


def test_a_worker_that_takes_over_sends_no_file_again(telegram, file_tools, model, later, monkeypatch):
    model.script(giving(file_part("a.csv", TABLE)), "There.")
    with monkeypatch.context() as patch:
        patch.setattr("sessions_app.turns.responding._take_corrections", die)
        with pytest.raises(SystemExit):
            telegram.say("go")
    later(seconds=60)
    assert (arrived(telegram), len(file_tools.calls)) == ([TABLE, "There."], 1)


def test_a_file_that_a_dead_worker_left_is_deleted(telegram, file_tools, model, later, monkeypatch, on_disk):
    model.script(giving(file_part("a.csv", TABLE)), "It failed.")
    with monkeypatch.context() as patch:
        patch.setattr("sessions_app.turns.tools.toolbox.send_tool_files", die)
        patch.setattr("sessions_app.attachments.staging.Stage.discard_unclaimed", die)
        with pytest.raises(SystemExit):
            telegram.say("go")
    assert on_disk() == [TABLE]
    later(hours=26)
    prune()
    assert (arrived(telegram), on_disk()) == (["It failed."], [])


def test_the_model_is_told_of_files_past_a_limit(telegram, file_tools, model, settings, monkeypatch):
    settings.THROUGHLINE_MAX_ATTACHMENT_BYTES = 5
    monkeypatch.setattr(files_out, "MAX_FILES_PER_TURN", 1)
    model.script(giving(file_part("a", TABLE), file_part("b", b"b")), giving(file_part("c", b"c")), "Done.")
    telegram.say("go")
    assert arrived(telegram) == [b"b", "Done."]
    assert re.search("did not get it.*limit of 5 bytes.*a turn takes at most", str(said(model.calls[-1])))


def test_where_sends_are_rationed_files_follow_the_whole_text(make_bot, file_tools, model):
    bot = make_bot("weixin_oa")
    model.script(giving(image_part(RED), text="Drawing."), "There.")
    bot.say("go")
    assert arrived(bot) == ["Drawing.\n\nThere.", RED]


@pytest.mark.parametrize(("answer", "expected"), [("Today:", ["Today:", TABLE]), ("[SILENT]", [])])
def test_a_jobs_files_follow_its_answer(telegram, api, file_tools, model, workers, answer, expected):
    telegram.say("hi")
    origin = api.sessions()[0]["origin"]
    job = api.post("/jobs", {"origin": origin, "prompt": "report", "schedule": "every 2h"}).json()
    model.script(giving(file_part("a.csv", TABLE)), answer)
    api.post(f"/jobs/{job['id']}/run")
    workers.run()
    assert arrived(telegram)[1:] == expected


def test_a_link_gives_the_file_safely_until_it_expires(make_bot, file_tools, model, settings, clock, tenant):
    settings.THROUGHLINE_PUBLIC_URL, bot = "http://testserver", make_bot("webhook")
    bot.fake.accepts = ()
    model.script(giving(file_part('页 "1".html', b"<script>alert(1)</script>")), "There.")
    bot.say("go")
    link = bot.texts()[0].split()[-1]

    response = Client().get(link)
    assert b"".join(response.streaming_content) == b"<script>alert(1)</script>"
    assert response["Content-Disposition"] == "attachment; filename*=utf-8''%E9%A1%B5%20%221%22.html"
    assert (response["Content-Type"], response["X-Content-Type-Options"]) == (
        "application/octet-stream",
        "nosniff",
    )
    assert "sandbox" in response["Content-Security-Policy"]
    assert Client().get(link[:-2] + "00").status_code == 404
    tenant.suspended_at = tenant.created_at
    tenant.save()
    assert Client().get(link).status_code == 404
    tenant.suspended_at = None
    tenant.save()
    clock.advance(hours=23)
    assert Client().head(link).status_code == 200
    clock.advance(hours=2)
    assert b"expired" in Client().get(link).content


@pytest.mark.parametrize("where", [{}, GROUP])
def test_a_persons_files_are_exported_and_erased(
    telegram, api, rival, file_tools, model, workers, on_disk, where
):
    model.script(giving(file_part("a.csv", TABLE)), "There.")
    telegram.say("go", **where)
    if where:
        model.script(giving(file_part("b.csv", b"Bo's")), "There.")
        telegram.say("me too", sender="200", sender_name="Bo", **where)
    file = Attachment.objects.get(name="a.csv")
    person = Contact.objects.filter(placeholder_for=None).earliest("created_at")
    assert rival.get(f"/attachments/{file.pk}").status_code == 404
    assert api.get(f"/attachments/{file.pk}").status_code == 200

    exported = json.loads(b"".join(api.get(f"/contacts/{person.pk}/export").streaming_content))
    assert [one["url"] for one in exported["attachments"]] == [f"/api/v1/attachments/{file.pk}"]
    assert api.post(f"/contacts/{person.pk}/erase").status_code in (200, 202)
    assert api.get(f"/attachments/{file.pk}").status_code == 404
    workers.run()
    assert on_disk() == ([b"Bo's"] if where else [])


def test_files_go_with_their_session(telegram, file_tools, model, configure, later, on_disk, tenant):
    model.script(giving(file_part("a.csv", TABLE)), Reply("There."))
    telegram.say("go")
    telegram.say("/new")
    configure({"retention_days": 1})
    later(days=2)
    expire_some(tenant.pk)
    assert (on_disk(), Attachment.objects.count()) == ([], 0)
