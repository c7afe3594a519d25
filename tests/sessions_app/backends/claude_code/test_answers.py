import json
from concurrent.futures import ThreadPoolExecutor

from sessions_app.backends.base import Usage
from tests.fakes.model import Refusal, Reply, text_of


def test_the_agents_settings_reach_the_request(session):
    session.say(
        "one",
        model="claude-sonnet-5",
        base_url=f"{session.fake.base_url}/v1/",
        max_output_tokens=3000,
        cache_ttl="1h",
        extra_headers={"X-Team": "blue", "anthropic-beta": "our-beta"},
        extra_body={"service_tier": "standard_only"},
    )

    headers = session.fake.requests[-1].headers
    assert (session.sent["model"], session.sent["max_tokens"]) == ("claude-sonnet-5", 3000)
    assert session.sent["service_tier"] == "standard_only"
    assert session.sent["system"][-1]["cache_control"]["ttl"] == "1h"
    assert headers["X-Team"] == "blue"
    assert headers["anthropic-beta"].endswith(",our-beta")


def test_an_empty_system_prompt_does_not_bring_back_the_coding_prompt(session):
    session.say("one")
    with_prompt = text_of(session.sent["system"])
    session.system = ""

    session.say("two")

    assert text_of(session.sent["system"]) == with_prompt.removesuffix("Be brief.")
    assert len(with_prompt) < 300


def test_long_and_unusual_text_passes_whole(session):
    session.system = "--help 规则\n" * 30_000
    text = "你好 🙂\u2028" * 19_000 + "end"

    session.say(text)
    session.say("two")

    assert session.sent["system"][-1]["text"].strip() == session.system.strip()
    assert session.dialogue == [text, f"re: {text}", "two"]


def test_thinking_is_reasoning_and_never_text(session):
    answer = session.answer_to(Reply("Four.", reasoning="Two and two."))

    assert (answer.text, answer.reasoning) == ("Four.", "Two and two.")


def test_an_answer_that_took_two_calls_to_write_is_whole(session):
    answer = session.answer_to(Reply("The first half, ", finish="max_tokens"), "and the second.")

    assert (answer.text, answer.usage) == ("The first half, and the second.", Usage(200, 20))
    assert not answer.cut_off


def test_an_answer_that_never_fits_the_output_limit_is_given_as_far_as_it_got(session):
    session.fake.respond = lambda body: Reply("On and ", finish="max_tokens")

    answer = session.say("one")

    assert (set(answer.text.split()), answer.cut_off) == ({"On", "and"}, True)
    assert session.answer_to("Short.").text == "Short."
    assert "API Error" not in json.dumps(session.sent)


def test_an_answer_beyond_our_own_limit_is_cut_off(session, monkeypatch):
    monkeypatch.setattr("sessions_app.backends.claude_code.turn.MAX_ANSWER_CHARACTERS", 4)
    answer = session.answer_to("Four and more.")

    assert (answer.text, answer.cut_off) == ("Four", True)


def test_a_rate_limit_keeps_its_wait(session, no_retries):
    error = session.error_from(Refusal(429, "Rate limited", headers={"Retry-After": "40"}))

    assert (error.is_rate_limit, error.retry_after) == (True, 40)


def test_a_passing_failure_is_retried(session):
    answer = session.answer_to(Refusal(529, "Overloaded"), "Here.")

    assert (answer.text, answer.usage) == ("Here.", Usage(100, 10))


def test_a_reply_that_broke_off_is_continued_and_booked(session):
    answer = session.answer_to(Reply("Half an ans", cut="hang_up"), "wer.")

    assert session.dialogue[1] == "Half an ans"
    assert (answer.text, answer.usage.input_tokens, answer.usage.estimated) == ("Half an answer.", 200, True)


def test_turns_in_several_threads_stay_apart(session):
    sessions = [session.child(f"ses_{number}") for number in range(3)]

    with ThreadPoolExecutor(3) as threads:
        answers = list(threads.map(lambda one: one.say(one.id), sessions))

    assert [answer.text for answer in answers] == ["re: ses_0", "re: ses_1", "re: ses_2"]
    assert {answer.usage for answer in answers} == {Usage(100, 10)}
