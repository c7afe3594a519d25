"""A back end with no model, for trying out everything else."""

import threading
from itertools import takewhile

from sessions_app.backends.base import Completion, ModelSettings, Prompt, Usage
from sessions_app.backends.tokens import estimate_prompt_tokens, estimate_tokens


def attempt(settings: ModelSettings, prompt: Prompt, cancelled: threading.Event) -> Completion:
    unanswered = list(takewhile(lambda message: message.role == "user", reversed(prompt.messages)))
    text = "Echo (no model): " + "\n".join(message.content for message in reversed(unanswered))
    return Completion(text, Usage(estimate_prompt_tokens(prompt), estimate_tokens(text), estimated=True))
