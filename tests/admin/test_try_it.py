"""What Try it shows when it is loaded."""

import pytest

from sessions_app.admin.common.display import page_url
from sessions_app.api.socket_access import trial_chat_id
from sessions_app.models import Chat
from tests.fakes.model import Refusal
from tests.support.admin import logged_in, press, words
from tests.support.factories import make_staff


@pytest.fixture
def user(tenant, clock):
    return make_staff(tenant, role="operator", reads_transcripts=False)


@pytest.fixture
def say(api, user, clock):
    def say(text):
        clock.advance(seconds=1)
        api.say(text, trial_chat_id(user))
        clock.advance(seconds=1)

    return say


def test_a_reload_keeps_everything_in_its_order(say, api, user, staff, clock, workers):
    api.say("another's words")
    say("hello")
    say("/remind in 20m stretch")
    clock.advance(minutes=21)
    workers.sweep()
    chat = Chat.objects.get(external_id=trial_chat_id(user))
    press(staff, chat, "take_over")
    press(staff, chat, "answer", text="A person here")
    press(staff, chat, "hand_back")

    for last in ("A person here", "re: "):  # before a turn has taken the notes, and after
        page = logged_in(user).get("/admin/try/")
        texts = [one.text for one in page.context["bubbles"]]
        assert texts[:3] == ["hello", "re: hello", "/remind in 20m stretch"]
        assert (texts[4:6], texts[-1].startswith(last)) == (["stretch", "A person here"], True)
        assert page_url(chat.sessions.get()) in page.text
        assert "another" not in words(page)
        say("thanks")


def test_a_failure_shows_its_cause_and_what_to_do(say, user, model):
    model.script(Refusal(401, "The key of zebra is wrong"))
    say("hello")
    shown = words(logged_in(user).get("/admin/try/?live"), "trial-said")

    assert "Sorry, I could not answer that." in shown
    assert "401" in shown
    assert "Give the agent a valid API key" in shown
    assert "zebra" not in shown
