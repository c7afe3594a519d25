import hashlib
import json

import pytest

from channels_app.platforms.base import PlatformError
from config.celery import app
from sessions_app.texts.menu import descriptions
from tests.channels_app.platforms.support import adapter_for
from tests.channels_app.platforms.telegram.support import WANTED

URL = "https://bots.example.com/hooks/acme/telegram"


def test_the_webhook_is_set_with_its_secret(telegram):
    adapter_for(telegram).set_webhook(URL)
    secret = telegram.credentials["secret_token"]
    assert telegram.webhook == {"url": URL, "secret_token": secret, "allowed_updates": WANTED}


def test_no_webhook_is_set_without_a_secret(telegram):
    with pytest.raises(PlatformError, match="no secret_token"):
        adapter_for(telegram, secret_token="").set_webhook(URL)
    assert telegram.requests == []


def test_telegrams_reason_for_refusing_a_url_is_passed_on(telegram):
    with pytest.raises(PlatformError) as refusal:
        adapter_for(telegram).set_webhook(URL.replace("https", "http"))
    assert "An HTTPS URL must be provided" in refusal.value.in_full


def test_check_without_a_webhook(telegram):
    assert adapter_for(telegram).check() == "The bot is desk_bot. It has no webhook."


@pytest.mark.parametrize(("date", "when"), [(1790000000, ", at 2026-09-21 14:13 UTC"), (10**30, "")])
def test_check_reports_the_webhooks_host_and_last_error_without_secrets(telegram, date, when):
    telegram.webhook = {"url": "https://user:password@other.example.com:8443/its-secret?key=1"}
    telegram.webhook_error = (date, f"404 for {telegram.credentials['bot_token']}")
    telegram.push(telegram.message("Hello"))
    assert adapter_for(telegram).check() == (
        "The bot is desk_bot. Its webhook is at other.example.com:8443. Updates waiting: 1. "
        f"Telegram's last error{when}: 404 for [redacted]"
    )


def test_a_webhook_that_was_set_without_edits_is_set_again_by_itself(bot, workers, settings):
    settings.THROUGHLINE_PUBLIC_URL = "https://bots.example.com"
    bot.fake.webhook = {"url": URL, "allowed_updates": ["message"]}
    as_released = json.dumps([descriptions(bot.channel.tenant), URL, bot.channel.account_digest])
    bot.channel.update(set_up_digest=hashlib.sha256(as_released.encode()).hexdigest(), due_at=None)
    app.send_task("channels_app.tasks.review_channels")
    workers.run(), workers.sweep()
    assert bot.fake.webhook["allowed_updates"] == WANTED
