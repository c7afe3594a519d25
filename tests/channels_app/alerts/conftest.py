import pytest

from channels_app.accounts.health import record_arrival
from config.celery import app
from tests.fakes.model import Refusal


@pytest.fixture
def pager(telegram, make_bot, configure):
    """A second bot, whose chat 900 gets Acme's alerts."""
    bot = make_bot("telegram", slug="pager")
    for one in (telegram, bot):  # or they would be failing, since this server has no public address
        record_arrival(one.channel)
    configure(alerts={"channel": "pager", "chat_id": "900"})
    return bot


@pytest.fixture
def break_model(model, telegram):
    def refuse(said="No."):
        model.script(Refusal(401, said))
        telegram.say("hello")

    return refuse


@pytest.fixture
def minutes(clock, workers):
    """Lets time pass, with the sweep that looks for alerts once a minute."""

    def wait(count):
        for _ in range(count):
            clock.advance(seconds=61)
            app.send_task("channels_app.tasks.sweep_channels")
            workers.run()

    return wait
