import pytest

from channels_app.platforms.registry import ADAPTERS
from channels_app.platforms.telegram.adapter import TelegramAdapter
from tests.fakes.telegram import FakeTelegram

DM_KEY = "agent:main:telegram:dm:100"


class Jobs:
    def __init__(self, api, clock, workers):
        self._api, self._clock, self._workers = api, clock, workers

    def post(self, **fields):
        content = {} if "prompt" in fields else {"text": "stretch"}
        return self._api.post("/jobs", {"schedule": "in 20m", **content, **fields})

    def make(self, **fields):
        where = {} if fields.keys() & {"origin", "session_id", "deliver"} else {"session_key": DM_KEY}
        response = self.post(**where | fields)
        assert response.status_code == 201, response.content
        return response.json()

    def all(self):
        return self._api.get("/jobs", order="asc").json()["data"]

    def runs(self, job, *names):
        runs = self._api.get(f"/jobs/{job['id']}/runs", order="asc").json()["data"]
        return [tuple(run[name] for name in names) for run in runs]

    def later(self, **amount):
        self._clock.advance(**amount)
        self._workers.sweep()


@pytest.fixture
def jobs(api, agent, clock, workers):
    agent.update(scheduling=True)
    return Jobs(api, clock, workers)


@pytest.fixture
def other_platform(make_bot, monkeypatch):
    """A platform that the product does not know, speaking Telegram's protocol under another name."""

    def make(platform, **fields):
        monkeypatch.setitem(
            ADAPTERS, platform, type("TestAdapter", (TelegramAdapter,), {"platform": platform})
        )
        return make_bot(FakeTelegram(), platform=platform, **fields)

    return make
