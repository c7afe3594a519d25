"""The example as a real process, called through the real back end."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from sessions_app.backends.base import Failure
from tests.fakes.http_agent import SIGNING_SECRET
from tests.fakes.server import FakeServer, Response

EXAMPLE = Path(__file__).parents[3] / "examples" / "langgraph_agent.py"

pytestmark = pytest.mark.skipif(not find_spec("langgraph"), reason="needs the `examples` extra (langgraph)")


class Outside(FakeServer):
    """Stands for the tracing service and, as the proxy, for every other host."""

    def handle(self, request):
        return Response({}, 403)


@pytest.fixture
def example_url(tmp_path):
    with Outside() as outside:
        environment = {
            "HOME": str(tmp_path),
            "SIGNING_SECRET": SIGNING_SECRET,
            "LANGSMITH_TRACING": "true",
            "LANGSMITH_API_KEY": "fake",
            **dict.fromkeys(("LANGSMITH_ENDPOINT", "HTTP_PROXY", "HTTPS_PROXY"), outside.url),
        }
        command = [sys.executable, EXAMPLE, "0"]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process.stdout.readline().split()[-1]
            finally:
                process.kill()
        assert not outside.requests


def test_the_example_keeps_its_list_in_state_and_checks_the_signature(agent_chat, example_url):
    chat = agent_chat
    assert chat.say("add milk", "Add 茶", base_url=example_url).text == "On your list: milk, 茶."
    branch_point = list(chat.history)
    assert chat.say("add eggs").text == "On your list: milk, 茶, eggs."

    chat.history = branch_point
    assert chat.say("what do I need?").text == "On your list: milk, 茶."

    chat.history = []
    assert chat.say("what do I need?").text.startswith("Your list is empty")

    assert chat.error_from(signing_secret="whsec_" + "A" * 32).failure is Failure.BAD_KEY
