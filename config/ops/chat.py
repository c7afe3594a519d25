"""A chat in the terminal, on the API's channel, with its answers shown as they are written."""

import asyncio
from contextlib import suppress

from django.core.management.base import OutputWrapper
from rest_framework import serializers

from channels_app.api.messages import NewMessage, admit_api_message
from config.ops.doctor.findings import remedy_for_failure
from config.ops.terminal import terminal_safe
from sessions_app.api.common.results import notice_of, reply_with_links
from sessions_app.conversations.approvals import pending_in, turn_decided_by
from sessions_app.conversations.chains.controls import interrupt
from sessions_app.conversations.turn_queue import unfinished_turns
from sessions_app.core.database import release_connection
from sessions_app.core.errors import Problem, WrongState
from sessions_app.core.text import joined
from sessions_app.core.validation import flatten_errors
from sessions_app.events.live.deltas import AnswerSoFar, Delta, watching
from sessions_app.events.live.listening import finish_unsubscribing
from sessions_app.models import Agent, InboundMessage, Message, Turn
from sessions_app.turns.finish import answer_of
from sessions_app.turns.local import LocalTurn
from sessions_app.usage.budgets import BudgetExhausted

_POLL_SECONDS = 0.05


class Screen:
    """The agent's words go to standard output, and everything else to standard error."""

    def __init__(self, stdout: OutputWrapper, stderr: OutputWrapper) -> None:
        self._stdout, self._stderr = stdout, stderr
        self._shown = ""  # the part of the current answer that is on screen
        self._answer = AnswerSoFar()

    def add(self, delta: Delta) -> None:
        self._catch_up(self._answer.add(delta))

    def finish(self, reply: str) -> None:
        """Show the rest of the final reply, since the last deltas may not have arrived."""
        self._catch_up(reply)
        self._end_text()

    def remark(self, text: str) -> None:
        self._end_text()
        self._stderr.write(terminal_safe(text), style_func=str)

    def _catch_up(self, text: str) -> None:
        if not text.startswith(self._shown):  # the model call was retried
            self._new_line()
        self._write(text[len(self._shown) :])

    def _write(self, text: str) -> None:
        self._shown += text
        self._stdout.write(terminal_safe(text), ending="")
        self._stdout.flush()

    def _end_text(self) -> None:
        self._new_line()
        self._answer = AnswerSoFar()

    def _new_line(self) -> None:
        if self._shown and not self._shown.endswith("\n"):
            self._write("\n")
        self._shown = ""


class Conversation:
    def __init__(self, agent: Agent, chat_id: str, screen: Screen) -> None:
        self._agent, self._chat_id, self._screen = agent, chat_id, screen
        self._runner = asyncio.Runner()
        self._stopped: list[LocalTurn] = []

    def say(self, text: str) -> bool:
        """Returns whether it was answered. Ctrl-C stops the answer, and is raised again."""
        if (inbound := self._send(text)) is None:
            return False
        if inbound.notice:
            self._screen.remark(inbound.notice)
        if inbound.reply:
            self._screen.finish(inbound.reply)
        if inbound.state == InboundMessage.State.WHILE_PAUSED:
            self._screen.remark("Staff have taken this chat over, so the agent does not answer.")
            return False
        if inbound.turn:
            return self._await_answer(inbound.turn)
        return self._go_on(decided, inbound) if (decided := turn_decided_by(inbound)) else True

    def close(self) -> None:
        self._runner.run(finish_unsubscribing())
        self._runner.close()
        for local in self._stopped:
            local.wait_for_booking()

    def _send(self, text: str) -> InboundMessage | None:
        self._agent.tenant.refresh_from_db()  # it may have been suspended since the last message
        if self._agent.tenant.suspended_at:
            self._screen.remark("Not sent: The tenant is suspended.")
            return None
        body = {"chat_id": self._chat_id, "text": text, "agent": self._agent.slug}
        try:
            return admit_api_message(self._agent.tenant, NewMessage.read(body))
        except serializers.ValidationError as error:
            for path, message in flatten_errors(serializers.as_serializer_error(error), ()):
                self._screen.remark(f"Not sent: {'.'.join(map(str, path))}: {message}")
        except (Problem, BudgetExhausted) as error:
            self._screen.remark(f"Not sent: {error}")
        return None

    def _go_on(self, decided: Turn, command: InboundMessage) -> bool:
        """After /approve or /deny: the rest of that answer, and those that have waited behind it."""
        behind = list(unfinished_turns(decided.session).exclude(pk=decided.pk).order_by("created_at"))
        steps = decided.messages.filter(role=Message.Role.ASSISTANT, created_at__lt=command.created_at)
        shown = joined(steps.order_by("number").values_list("content", flat=True))
        return self._await_answer(decided, shown) and all(map(self._await_answer, behind))

    def _await_answer(self, turn: Turn, shown: str = "") -> bool:
        local = LocalTurn(turn)
        try:
            local.start()
            release_connection()
            self._runner.run(self._stream(local))
        except (KeyboardInterrupt, BrokenPipeError):
            self._stopped.append(local)
            with suppress(WrongState):  # it has just ended
                interrupt(turn.session)
            raise
        return self._show_end(local.outcome(), shown)

    async def _stream(self, local: LocalTurn) -> None:
        async with watching(local.turn.session_id, local.turn.pk) as watch:
            while local.is_alive():
                for news in await watch.read(_POLL_SECONDS):
                    if isinstance(news, Delta):
                        self._screen.add(news)

    def _show_end(self, turn: Turn, shown: str) -> bool:
        if turn.status in (Turn.Status.COMPLETED, Turn.Status.RUNNING):
            said = reply_with_links(turn) if turn.is_finished else answer_of(turn)
            self._screen.finish(said.removeprefix(shown).lstrip("\n") if shown else said)
        if notice := notice_of(turn):
            self._screen.remark(notice)
        if turn.status == Turn.Status.QUEUED and (ahead := pending_in(turn.session_id)):
            self._screen.remark(ahead.turn.notice)
        if turn.status == Turn.Status.FAILED:
            cause = f"No answer ({turn.error_code}): {turn.error}"
            self._screen.remark(f"{cause}\n{remedy_for_failure(turn.error_code)}")
        elif turn.status == Turn.Status.INTERRUPTED:
            self._screen.remark("The answer was stopped from elsewhere.")
        return turn.status == Turn.Status.COMPLETED
