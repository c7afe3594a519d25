import threading

import pytest
from django.db import OperationalError

from channels_app.accounts import health
from channels_app.inbound import intake
from channels_app.models import Connection
from channels_app.platforms.registry import ADAPTERS
from sessions_app.models import InboundMessage
from tests.fakes.server import wait_for
from tests.fakes.telegram import FakeTelegram
from tests.support.callers import Connector
from tests.support.factories import AgentFactory
from tests.support.fixtures import FAKES

CONNECTING = [platform for platform, kind in ADAPTERS.items() if "connect" in kind.capabilities.modes]


@pytest.fixture(params=CONNECTING)
def bot(request, make_bot):
    return make_bot(request.param, mode="connect")


@pytest.fixture
def poller(make_bot):
    return make_bot("telegram", mode="connect")


@pytest.fixture
def second():
    second = Connector()
    yield second
    second.stop()


def state(api, bot):
    return api.get(f"/channels/{bot.channel.slug}").json()["connection"]


def log(api, bot, what):
    return [one["detail"] for one in api.get(f"/channels/{bot.channel.slug}/log", what=what).json()["data"]]


@pytest.mark.parametrize("bot", [name for name in CONNECTING if FAKES[name].redelivers], indirect=True)
def test_what_could_not_be_stored_is_not_acknowledged_and_comes_again(
    bot, api, connector, clock, workers, monkeypatch
):
    admit = intake.admit

    def fail_on_the_second(channel, agent, message):
        if message.text == "two":
            raise OperationalError("the database is down")
        return admit(channel, agent, message)

    with monkeypatch.context() as patch:
        patch.setattr(intake, "admit", fail_on_the_second)
        for text in ("one", "two"):
            bot.fake.push(bot.fake.message(text))
        connector.until(lambda: log(api, bot, "disconnected"))
        assert bot.fake.unacknowledged
    connector.until(lambda: clock.advance(seconds=1) or not bot.fake.unacknowledged)

    assert list(InboundMessage.objects.order_by("pk").values_list("text", flat=True)) == ["one", "two"]


def test_a_dropped_connection_is_made_again(bot, api, connector, clock):
    bot.say("one")
    wait_for(lambda: bot.fake.listeners)
    bot.fake.drop_connections()
    bot.fake.push(bot.fake.message("two"))
    connector.until(lambda: clock.advance(seconds=1) or not bot.fake.unacknowledged)

    assert (InboundMessage.objects.count(), state(api, bot)) == (2, "connected")


def test_refused_credentials_rest_the_connector_until_the_channel_is_saved(
    bot, api, connector, configure, clock
):
    bot.fake.refuse_credentials()
    connector.until(lambda: api.get(f"/channels/{bot.channel.slug}").json()["unhealthy_since"])
    calls = len(bot.fake.requests)
    for _ in range(5):
        clock.advance(minutes=5)
        connector.reconcile()
    assert (len(bot.fake.requests), state(api, bot).startswith("not connected: ")) == (calls, True)

    bot.fake.refuse_credentials(False)
    configure(channels=[{"slug": bot.channel.slug, "messages_per_minute": 100}])
    assert bot.say("hello") == ["re: hello"]


def test_reconnects_back_off(poller, api, connector, configure, clock, monkeypatch):
    monkeypatch.setattr("random.uniform", lambda low, high: high)
    with FakeTelegram() as gone:
        configure(channels=[{"slug": "telegram", "api_base": gone.url, "credentials": gone.credentials}])
    starts = []
    for second in range(20):
        clock.advance(seconds=1)
        connector.reconcile()
        if connector.has_listener():
            starts.append(second)
            connector.until(lambda: not connector.has_listener())

    assert starts == [0, 1, 3, 7, 15]
    assert "ConnectError" in state(api, poller)


def test_one_process_has_a_channel_and_another_takes_over_when_it_goes_quiet(
    poller, api, connector, second, clock, workers
):
    assert state(api, poller) == "no connector is running"
    poller.say("one")
    for _ in range(4):
        clock.advance(seconds=15)
        connector.reconcile(), second.reconcile()
    assert not second.has_listener()

    clock.advance(seconds=31)  # the first is frozen, with its poll still open
    second.reconcile()
    poller.fake.push(poller.fake.message("two"))
    second.until(lambda: clock.advance(seconds=1) or not poller.fake.unacknowledged)
    connector.reconcile()
    workers.run()
    assert (poller.texts(), connector.has_listener()) == (["re: one", "re: two"], False)


def test_a_process_that_stops_hands_over_at_once_and_the_cursor_with_it(make_bot, connector, second, workers):
    weixin = make_bot("weixin")
    weixin.say("one")
    cursor = Connection.objects.get().cursor
    connector.stop()
    polls = len(weixin.fake.requests)
    second.until(lambda: any(one.path.endswith("getupdates") for one in weixin.fake.requests[polls:]))

    assert cursor
    assert {one.json["get_updates_buf"] for one in weixin.fake.requests[polls:] if "getupd" in one.path} == {
        cursor
    }


def test_channel_changes_apply_without_a_restart(poller, api, connector, configure, workers):
    poller.say("one")
    configure(
        agents=[{"slug": "parrot", "backend": "echo", "scheduling": False}],
        channels=[{"slug": "telegram", "agent": "parrot"}],
    )
    assert poller.say("two") == ["Echo (no model): two"]

    with FakeTelegram(bot_id=7000000002) as other:
        configure(channels=[{"slug": "telegram", "api_base": other.url, "credentials": other.credentials}])
        other.push(other.message("three", id=5))
        connector.until(lambda: not other.unacknowledged)
        workers.run()
        assert other.texts() == ["Echo (no model): three"]

        configure(channels=[{"slug": "telegram", "enabled": False}])
        connector.reconcile()
        assert (connector.has_listener(), Connection.objects.get().lease) == (False, "")


def test_an_event_that_cannot_be_read_holds_up_nothing(poller, api):
    broken = poller.fake.message("lost")
    del broken["message"]["chat"]
    poller.fake.push(broken)

    assert poller.say("hello") == ["re: hello"]
    assert log(api, poller, "not_stored") == ["message.chat must be an object."]


def test_a_connecting_channel_takes_no_webhook(poller):
    assert poller.post(poller.fake.message("hello")).status_code == 401


def test_a_poller_is_one_thread_which_ends_with_its_channel(poller, connector, configure):
    poller.say("one")
    connector.until(lambda: poller.fake.requests[-1].json.get("timeout"))
    (listener,) = [one for one in threading.enumerate() if "listener" in one.name or "poll" in one.name]

    configure(channels=[{"slug": "telegram", "enabled": False}])
    connector.reconcile()

    listener.join(10)
    assert not listener.is_alive()


def test_a_connector_starts_no_thread_beside_its_own(bot, connector, monkeypatch):
    starters, start = [], threading.Thread.start

    def note_start(thread):
        if thread.name != "deadlines":  # one for the whole process
            starters.append(threading.current_thread().name)
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", note_start)
    assert bot.say("one") == ["re: one"]
    assert f"listener {bot.channel.pk}" in [thread.name for thread in threading.enumerate()]
    assert f"listener {bot.channel.pk}" not in starters


def test_connectors_past_a_tenants_share_are_left_to_another_process(
    make_bot, connector, second, settings, caplog
):
    settings.THROUGHLINE_MAX_CONNECTIONS = 2
    for number in range(3):
        make_bot("telegram", slug=f"bot{number}", mode="connect")
    connector.reconcile()
    make_bot("telegram", slug="quiet", mode="connect", agent=AgentFactory(tenant__slug="quiet"))
    connector.reconcile()
    assert Connection.objects.get(lease="").tenant.slug == "acme"
    assert "no room for more connectors" in caplog.text

    second.reconcile()
    assert not Connection.objects.filter(lease="")


def test_bots_that_connect_at_once_take_turns_at_the_database(make_bot, connector, monkeypatch):
    inside, release = [], threading.Event()
    monkeypatch.setattr(
        health, "record_connected", lambda channel: inside.append(channel) or release.wait(30)
    )
    for number in range(10):
        make_bot("telegram", mode="connect", agent=AgentFactory(tenant__slug=f"t{number}"))
    connector.reconcile()
    try:
        wait_for(lambda: len(inside) >= 8)
        with pytest.raises(AssertionError):
            wait_for(lambda: len(inside) > 8, timeout=0.5)
    finally:
        release.set()

    assert wait_for(lambda: len(inside) == 10)
