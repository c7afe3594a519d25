import asyncio
import copy
import json
import os
import tempfile
import threading
from importlib.util import find_spec

import pytest

from sessions_app.backends.base import (
    BackendError,
    ModelSettings,
    Prompt,
    PromptMessage,
    ToolResult,
    TurnBrief,
)
from sessions_app.backends.claude_code.backend import attempt, refresh
from tests.fakes.claude_api import FakeClaudeApi
from tests.fakes.model import text_of


class Session:
    """A session of the real program, which keeps its history as the service does."""

    def __init__(self, fake):
        self.fake = fake
        self.id = "ses_first"
        self.settings = {"backend": "claude_code", "base_url": fake.base_url, "api_key": fake.api_key}
        self.system = "Be brief."
        self.history = []
        self.tools = []
        self.tool_calls = []
        self.tool = lambda call: ToolResult("done")
        self.max_turns = 5
        self.is_job = False
        self.check_budget = lambda spent: None
        self.cancelled = threading.Event()

    def say(self, *texts, **settings):
        self.settings |= settings
        self.history += [PromptMessage("user", text) for text in texts]
        answer = attempt(ModelSettings(**self.settings), self._prompt(), self.cancelled)
        stored = json.loads(json.dumps(answer.replay))
        self.history.append(PromptMessage("assistant", answer.text, answer.reasoning, stored))
        return answer

    def refresh(self):
        return refresh(ModelSettings(**self.settings), self._prompt(), self.cancelled)

    def answer_to(self, *steps, **settings):
        self.fake.script(*steps)
        return self.say("hello", **settings)

    def error_from(self, *steps, **settings):
        with pytest.raises(BackendError) as caught:
            self.answer_to(*steps, **settings)
        return caught.value

    def child(self, name, inherited=None):
        child = copy.copy(self)
        child.id, child.history = name, self.history[:inherited]
        return child

    @property
    def sent(self):
        return self.fake.calls[-1]

    @property
    def dialogue(self):
        """The texts of the last request, without the program's notes."""
        return [
            text_of(message["content"]) for message in self.sent["messages"] if message["role"] != "system"
        ]

    def _prompt(self):
        brief = TurnBrief(
            "trn_1", self.id, self.max_turns, dict, self._run_tool, self.check_budget, self.is_job
        )
        return Prompt(self.system, tuple(self.history), self.tools, brief)

    def _run_tool(self, call):
        self.tool_calls.append(call)
        return self.tool(call)


@pytest.fixture
def new_worker(tmp_path_factory, monkeypatch):
    """Moves to an empty home and temporary directory, in which nothing may be left."""
    directories = []

    def new_worker():
        directories.append(tmp_path_factory.mktemp("tmp"))
        monkeypatch.setattr(tempfile, "tempdir", str(directories[-1]))
        monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))

    new_worker()
    yield new_worker
    assert [path for directory in directories for path in directory.iterdir()] == []


@pytest.fixture
def launches(monkeypatch):
    """The command and environment of each program started. None may outlive the test."""
    launches = []
    start = asyncio.create_subprocess_exec

    async def recording(*command, **options):
        process = await start(*command, **options)
        launches.append({"command": command, "env": options["env"], "pid": process.pid})
        return process

    monkeypatch.setattr(asyncio, "create_subprocess_exec", recording)
    yield launches
    for launch in launches:
        with pytest.raises(ProcessLookupError):
            os.killpg(launch["pid"], 0)


@pytest.fixture
def caches():
    return False


@pytest.fixture
def session(settings, new_worker, launches, caches):
    if not find_spec("claude_agent_sdk"):
        pytest.skip('needs claude-agent-sdk: pip install ".[claude_code]"')
    settings.THROUGHLINE_CLAUDE_CODE = True
    with FakeClaudeApi(caches=caches) as fake:
        yield Session(fake)


@pytest.fixture
def no_retries(session, monkeypatch):
    monkeypatch.setattr("sessions_app.backends.claude_code.launch.RETRIES_PER_CALL", 0)
