"""The agent's words go to standard output, and everything else to standard error."""

from django.core.management.base import OutputWrapper

from config.terminal import inert
from sessions_app.live.deltas import AnswerSoFar, Delta


class Screen:
    def __init__(self, stdout: OutputWrapper, stderr: OutputWrapper) -> None:
        self._stdout, self._stderr = stdout, stderr
        self._shown = ""  # of the text that is being written
        self._answer = AnswerSoFar()

    def add(self, delta: Delta) -> None:
        self._catch_up(self._answer.add(delta))

    def finish(self, reply: str) -> None:
        """Deltas are only a preview, whose end may be missing."""
        self._catch_up(reply)
        self._end_text()

    def remark(self, text: str) -> None:
        self._end_text()
        self._stderr.write(inert(text), style_func=str)

    def _catch_up(self, text: str) -> None:
        if not text.startswith(self._shown):  # the call was tried again
            self._new_line()
        self._write(text[len(self._shown) :])

    def _write(self, text: str) -> None:
        self._shown += text
        self._stdout.write(inert(text), ending="")
        self._stdout.flush()

    def _end_text(self) -> None:
        self._new_line()
        self._answer = AnswerSoFar()

    def _new_line(self) -> None:
        if self._shown and not self._shown.endswith("\n"):
            self._write("\n")
        self._shown = ""
