import subprocess
import sys
import threading

from sessions_app.backends.base import ModelSettings, Prompt, PromptMessage
from sessions_app.backends.retries import complete


def test_echo_repeats_what_is_unanswered():
    said = [("user", "old"), ("assistant", "seen"), ("user", "a"), ("user", "b")]
    prompt = Prompt("system", [PromptMessage(*message) for message in said])
    answer = complete(ModelSettings("echo"), prompt, threading.Event(), max_retries=0)
    assert answer.text == "Echo (no model): a\nb"
    assert answer.usage.estimated
    assert min(answer.usage.input_tokens, answer.usage.output_tokens) > 0


def test_echo_loads_no_sdk(pytestconfig):
    code = "import sys, sessions_app.backends.retries as r; r.get_backend('echo'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=pytestconfig.rootpath, text=True)
    assert not {"openai", "anthropic"} & set(loaded.split())
