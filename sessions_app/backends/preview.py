"""The part of an unfinished reply that may be shown: no reasoning, no tool call, and nothing that could
become either."""

import re
from collections import deque

from sessions_app.backends.base import ModelSettings
from sessions_app.backends.inline_reasoning import answer_so_far, starts_inside_reasoning
from sessions_app.backends.partial_reply import MAX_ANSWER_CHARACTERS, PartialReply

# These models' chat templates write the opening tag, so their reasoning looks like an answer until it ends.
_KNOWN_TO_START_INSIDE = re.compile(r"deepseek-r1|qwq|thinking|thinker|minimax-m|nemotron", re.IGNORECASE)
_seen_to_start_inside: deque[tuple[str, str]] = deque(maxlen=1000)


class Preview:
    """Returns the answer so far. Called from another thread while the reply arrives."""

    def __init__(self, reply: PartialReply, settings: ModelSettings) -> None:
        self._reply, self._model = reply, (settings.base_url, settings.model)
        self._is_suspect = self._model in _seen_to_start_inside or bool(
            _KNOWN_TO_START_INSIDE.search(settings.model)
        )
        self._characters, self._text = 0, ""

    def __call__(self) -> str:
        if (characters := self._reply.characters) != self._characters:
            content, may_start_inside = self._reply.content()
            text = answer_so_far(content, may_start_inside=may_start_inside, is_suspect=self._is_suspect)
            # The other half of a surrogate pair may follow.
            self._characters, self._text = characters, text.rstrip("\ufffd").strip()[:MAX_ANSWER_CHARACTERS]
        return self._text

    def learn(self) -> None:
        """Remembers, from a finished reply, that this model starts inside its reasoning."""
        content, may_start_inside = self._reply.content()
        if may_start_inside and not self._is_suspect and starts_inside_reasoning(content):
            _seen_to_start_inside.append(self._model)
