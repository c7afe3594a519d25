"""`rotate_secrets` beside a working install. test_data.py runs it as a process."""

from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from channels_app.models import Channel, Connection
from config.ops.data import rotating
from config.ops.data.tables import fields_of, secret_columns, stored_models
from sessions_app.models import Agent
from tests.fakes.anthropic import FakeAnthropic


def rotate(**streams):
    call_command("rotate_secrets", stdout=(output := StringIO()), **streams)
    return output.getvalue()


def change_key(settings, key):
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = key, [settings.SECRET_KEY]


def test_a_warm_cache_and_a_channel_outlast_two_rotations(telegram, api, configure, clock, workers, settings):
    with FakeAnthropic(caches=True) as claude:
        claude.respond = lambda body: "noted"
        agent = {"backend": "anthropic", "base_url": claude.base_url, "api_key": claude.api_key}
        configure(agents=[agent | {"keep_warm": {"default": True, "cache_ttl": "1h"}}])
        telegram.say("word " * 19_000)
        account = Channel.objects.get(slug="telegram").account_digest
        for key in ("second", "third"):
            change_key(settings, key)
            assert "encrypted_api_key: 1 encrypted again" in rotate()
            settings.SECRET_KEY_FALLBACKS = []
        assert "encrypted again" not in rotate()
        clock.advance(minutes=56)
        workers.sweep()
        assert api.keep_warm(api.sessions()[0])["nudges"] == 1
        telegram.say("more")

    assert telegram.texts() == ["noted", "noted"]
    assert Channel.objects.get(slug="telegram").account_digest == account


def test_a_key_that_was_not_replaced_is_no_success(install, settings):
    change_key(settings, settings.SECRET_KEY)

    with pytest.raises(CommandError, match="has not been replaced"):
        rotate()


def test_a_poller_goes_on_from_its_cursor(make_bot, connector, settings):
    bot = make_bot("weixin", mode="connect")
    bot.say("one")
    connector.stop()
    cursor, earlier = Connection.objects.get().cursor, len(bot.fake.requests)
    change_key(settings, "second")
    rotate()
    settings.SECRET_KEY_FALLBACKS = []

    def cursors():
        return [
            one.json["get_updates_buf"] for one in bot.fake.requests[earlier:] if "getupdates" in one.path
        ]

    connector.until(cursors)

    assert cursors()[0] == cursor != ""


def test_an_unreadable_secret_is_named_and_kept_and_the_rest_are_rotated(telegram, configure, settings):
    first, settings.SECRET_KEY = settings.SECRET_KEY, "second"
    configure(agents=[{"api_key": "newer"}])
    change_key(settings, "third")

    with pytest.raises(CommandError, match="left as they are: 1"):
        rotate(stderr=(warnings := StringIO()))

    assert f"encrypted_credentials of {telegram.channel.pk}" in warnings.getvalue()
    settings.SECRET_KEY_FALLBACKS = [first]
    assert "Every secret" in rotate()


def test_a_secret_that_is_set_meanwhile_wins(agent, configure, settings, monkeypatch):
    change_key(settings, "second")
    renew = rotating.under_current_key
    monkeypatch.setattr(
        rotating,
        "under_current_key",
        lambda token: [configure(agents=[{"api_key": "newer"}]), renew(token)][1],
    )

    rotate()

    assert Agent.objects.get().api_key == "newer"


def test_no_encrypted_column_is_overlooked():
    columns = [(model, field.column) for model in stored_models() for field in fields_of(model)]
    assert secret_columns() == [one for one in columns if "encrypted" in one[1]]
