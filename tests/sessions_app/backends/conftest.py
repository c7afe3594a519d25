import threading

import pytest

from sessions_app.backends import retries
from sessions_app.backends.base import BackendError, ModelSettings, Prompt, PromptMessage
from tests.fakes.anthropic import FakeAnthropic
from tests.fakes.openai import FakeOpenAI

FAKES = {"openai": FakeOpenAI, "anthropic": FakeAnthropic}


class Chat:
    """A session with a fake model, which keeps its history as the service does."""

    def __init__(self, backend, fake):
        self.fake = fake
        self.settings = {
            "backend": backend,
            "model": "m1",
            "base_url": fake.base_url,
            "api_key": fake.api_key,
        }
        self.system = "Be brief."
        self.history = []
        self.cancelled = threading.Event()

    def say(self, *texts, max_retries=0, **settings):
        self.settings |= settings
        self.history += [PromptMessage("user", text) for text in texts]
        prompt = Prompt(self.system, tuple(self.history))
        answer = retries.complete(
            ModelSettings(**self.settings), prompt, self.cancelled, max_retries=max_retries
        )
        self.history.append(PromptMessage("assistant", answer.text, answer.reasoning, answer.replay))
        return answer

    def answer_to(self, *steps, **options):
        self.fake.script(*steps)
        return self.say("hello", **options)

    def error_from(self, *steps, **options):
        with pytest.raises(BackendError) as caught:
            self.answer_to(*steps, **options)
        return caught.value

    @property
    def sent(self):
        return self.fake.calls[-1]

    @property
    def refusals(self):
        return len(self.fake.requests) - len(self.fake.calls)


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_RETRY_SECONDS", 0)


@pytest.fixture
def open_chat(request):
    def open_chat(backend, **options):
        fake = FAKES[backend](**options).__enter__()
        request.addfinalizer(fake.__exit__)
        return Chat(backend, fake)

    return open_chat


@pytest.fixture(params=FAKES)
def backend(request):
    return request.param


@pytest.fixture
def chat(open_chat, backend):
    return open_chat(backend)
