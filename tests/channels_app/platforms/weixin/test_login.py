import time
from dataclasses import replace

import pytest
import time_machine

from channels_app.platforms.weixin import login
from channels_app.platforms.weixin.api import API_BASE
from channels_app.platforms.weixin.login import Grant, State, advance, begin
from tests.fakes.server import Response


def after(weixin, *answers):
    result = begin(weixin.url)
    for answer in answers:
        weixin.login_answers.append(answer)
        result = advance(result)
    return result


@pytest.mark.parametrize(
    ("answer", "state"),
    [
        ({"status": "wait"}, State.WAITING),
        ({"status": "scaned"}, State.SCANNED),
        ({"status": "scaned_but_redirect"}, State.SCANNED),
        ({"status": "scaned_but_redirect", "redirect_host": "127.0.0.1:1"}, State.FAILED),
        ({"status": "need_verifycode"}, State.NEEDS_CODE),
        ({"status": "verify_code_blocked"}, State.BLOCKED),
        ({"status": "binded_redirect"}, State.ALREADY_BOUND),
        ({"status": "expired"}, State.EXPIRED),
        ({"status": "confirmed"}, State.FAILED),
    ],
)
def test_statuses(weixin, answer, state):
    assert after(weixin, answer).state is state


def test_a_redirect_moves_the_polling(weixin):
    at_tencent = replace(begin(weixin.url), api_base=API_BASE)  # this one request still goes to the fake
    weixin.login_answers.append({"status": "scaned_but_redirect", "redirect_host": "idc-2.weixin.qq.com"})
    assert advance(at_tencent).poll_base == "https://idc-2.weixin.qq.com"
    own = {"status": "scaned_but_redirect", "redirect_host": f"127.0.0.1:{weixin.port}"}
    assert after(weixin, own, weixin.confirmation()) == Grant(weixin.credentials, "100")


def test_a_foreign_base_url_is_refused(weixin):
    assert after(weixin, weixin.confirmation(baseurl="http://127.0.0.1:1")).state is State.FAILED


@pytest.mark.parametrize("answer", [Response(b"", 502), {"status": "new"}, {"status": []}, {"ret": -1}])
def test_a_bad_answer_is_shown_and_the_login_goes_on(weixin, answer):
    troubled = after(weixin, answer)
    assert (troubled.state, bool(troubled.problem)) == (State.WAITING, True)
    assert after(weixin, answer, {"status": "wait"}).problem == ""


def test_a_held_request_is_given_up_and_keeps_the_verify_code(weixin, monkeypatch):
    monkeypatch.setattr(login, "STATUS_TIMEOUT_SECONDS", 0.05)
    weixin.hold_seconds = 60
    checking = begin(weixin.url).with_code("4711")
    assert advance(checking) == checking


def test_a_login_expires_by_itself_but_a_late_confirmation_counts(weixin):
    waiting = begin(weixin.url)
    weixin.login_answers.extend([{"status": "wait"}, weixin.confirmation()])
    with time_machine.travel(time.time() + login.LIFETIME_SECONDS + 1):
        assert advance(waiting).state is State.EXPIRED
        assert isinstance(advance(waiting), Grant)


@pytest.mark.parametrize("body", [b"<html>", {}, {"qrcode": "q", "qrcode_img_content": "x" * 9000}])
def test_no_usable_code(weixin, monkeypatch, body):
    monkeypatch.setattr(weixin, "handle", lambda request: Response(body))
    assert begin(weixin.url).state is State.FAILED
