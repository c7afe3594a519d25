"""From `init` to the first answer, with real processes outside the checkout.

With INSTALLED_THROUGHLINE set to an installed `throughline` program, it checks that install.
"""

import os
import re

import httpx2

from tests.fakes.openai import FakeOpenAI
from tests.fakes.server import wait_for
from tests.fakes.telegram import FakeTelegram
from tests.support.prompts import said
from tests.support.server import new_install


def test_from_init_to_the_first_answer(tmp_path):
    with new_install(tmp_path, migrated=False) as server, FakeTelegram() as telegram, FakeOpenAI() as model:
        server.leave_checkout(os.environ.get("INSTALLED_THROUGHLINE"))
        del server.environment["THROUGHLINE_PRIVATE_HOSTS"]
        server.environment |= {"TZ": "Asia/Shanghai", "OPENAI_API_KEY": "sk-of-this-machine"}
        model.models, token = ["m1"], telegram.credentials["bot_token"]
        model.script("OK", "Hello, Ada.")

        init = server.manage(
            *("init", "--bot-token", token, "--model-key", model.api_key, "--language", "zh"),
            *("--api-base", telegram.url, "--base-url", model.url),
        )
        assert (init.returncode, init.stderr) == (0, "")
        assert "The time zone is Asia/Shanghai." in init.stdout
        code = re.search(r"https://t\.me/desk_bot\?start=(\S+)", init.stdout)[1]

        telegram.push(telegram.message("/start", chat="666", sender="666"))
        server.start()
        for text in (f"/start {code}", "hello"):
            telegram.push(telegram.message(text))
        wait_for(lambda: len(telegram.sent) == 3, timeout=40)

        assert telegram.texts("100") == [
            "你已成为这个机器人的所有者。请发送消息，或发送 /help 查看命令。",
            "Hello, Ada.",
        ]
        assert "配对码" in telegram.texts("666")[0]
        _, (_, question) = map(said, model.calls)  # the check, then the system prompt and one message
        assert question.endswith("hello")

        with httpx2.Client(
            base_url=server.url, trust_env=False, follow_redirects=True, timeout=30
        ) as browser:
            login = browser.get("/admin/")
            form = {"username": "admin", "password": re.search(r"Password +(\S+)", server.output)[1]}
            home = browser.post(login.url, data=form | {"csrfmiddlewaretoken": browser.cookies["csrftoken"]})
            assert (login.status_code, "tl-charts" in home.text) == (200, True)  # from our own template
            assert ".tl-charts" in browser.get("/static/throughline/admin.css").text

        doctor = server.manage("doctor")
        assert doctor.returncode == 0, doctor.stdout
        assert [line.partition(":")[0].split(None, 1) for line in doctor.stdout.splitlines()] == [
            ["ok", subject]
            for subject in (
                "database",
                "broker",
                "beat",
                "worker",
                "agent default/main",
                "channel default/telegram",
            )
        ]
        assert server.manage("chat", "still there?").stdout.endswith("still there?\n")

        assert server.stop() == 0
        assert not re.search("Traceback|WARNING|ERROR", server.output), server.output
        for secret in (token, model.api_key):
            assert secret not in init.stdout + doctor.stdout + server.output
