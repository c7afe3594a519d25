"""The interface for sending to a chat. `channels_app` registers the implementation, since this app may not
import it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from django.db import models

from sessions_app.models import Attachment, Chat, InboundMessage, Turn


class Kind(models.TextChoices):
    ANSWER = "answer"  # the agent's words, in Markdown, as is a job's answer; the other kinds are literal
    JOB_ANSWER = "job_answer"
    JOB_TEXT = "job_text"
    STAFF = "staff"
    OUTREACH = "outreach"  # the tenant's program wrote it, in Markdown if it said so
    NOTICE = "notice"
    COMMAND_REPLY = "command_reply"
    REFUSAL = "refusal"
    APOLOGY = "apology"
    APPROVAL = "approval"
    ALERT = "alert"  # to the tenant's own staff, about its bots


class OutgoingText(Protocol):
    def post(self, in_reply_to: InboundMessage | None, turn: Turn | None = None) -> None:
        """Queue it for delivery. The caller's transaction must hold the chat's lock."""

    def post_for_this_thread(
        self, in_reply_to: InboundMessage | None, turn: Turn
    ) -> Callable[[], None] | None:
        """As `post`, but may return a function that makes the first send attempt. Call it after
        committing."""


class LiveAnswer:
    """Shows a chat its answer while it is written. This one shows nothing."""

    def follow(self, read: Callable[[], str]) -> None:
        """`read` gives the text so far, on any thread."""

    def show_tool(self, title: str) -> None:
        """Empty when the tool has returned."""

    def end_with(self, text: OutgoingText) -> OutgoingText:
        """Returns the text so that, once posted, it takes the place of what was shown. What follows is shown
        afresh. It may wait briefly, so call it before taking any lock."""
        return text


class Outbox(Protocol):
    def draft(self, chat: Chat, text: str, kind: Kind, files: Sequence[Attachment] = ()) -> OutgoingText:
        """Render and split. For a long text, do this before taking any lock. The files follow the text."""

    def draft_unasked_notice(self, chat: Chat, text: str) -> OutgoingText:
        """One that is in no message's result, so that a chat on the API's channel must be sent it too."""

    def draft_question(
        self, chat: Chat, text: str, how_to_answer: str, commands: Sequence[tuple[str, str]]
    ) -> OutgoingText:
        """A request for an approval. Each of `commands` has a label first, for the platform's buttons."""

    def withdraw(self, chat: Chat, *, also_jobs: bool) -> int:
        """Take the rest of a long answer out of the locked chat's line. Returns the number of parts."""

    def let_replies_pass(self, chat: Chat) -> None:
        """What jobs and staff have waiting in the locked chat goes after what was just posted."""

    def is_open(self, chat: Chat) -> bool:
        """Whether its channel still takes messages."""

    def rations_sends(self, chat: Chat) -> bool:
        """Whether its platform takes only a few messages for each of the user's."""

    def typing(self, chat: Chat, in_reply_to: InboundMessage | None) -> AbstractContextManager[None]:
        """Shows that an answer is coming. Once made, it does not use the database."""

    def previewing(
        self, chat: Chat, in_reply_to: InboundMessage | None, turn: Turn
    ) -> AbstractContextManager[LiveAnswer]:
        """For as long as the turn keeps its present lease."""


_registered: Outbox


def register_outbox(implementation: Outbox) -> None:
    global _registered
    _registered = implementation


def outbox() -> Outbox:
    return _registered
