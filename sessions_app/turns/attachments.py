"""The first step of a turn: download, read and store its messages' attachments, within the turn's allowance.

Each result is committed before any model request includes it, and never changes, so later requests match.
"""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from django.conf import settings
from django.db import OperationalError

from sessions_app.attachments.decoders.contents import Contents
from sessions_app.attachments.decoders.sounds import container_of
from sessions_app.attachments.fetcher import fetcher
from sessions_app.attachments.limits import (
    FETCHING_SECONDS_PER_TURN,
    MAX_FILES_PER_TURN,
    MAX_MEDIA_BYTES_PER_TURN,
)
from sessions_app.attachments.reading import read_file
from sessions_app.attachments.rows import attachments_of
from sessions_app.attachments.showing import quote_fields
from sessions_app.attachments.wording import (
    cut_notice,
    cut_quote_notice,
    problems_notice,
    refused_notice,
    unread_parts_notice,
)
from sessions_app.backends.base import BackendError, Failure
from sessions_app.backends.tokens import estimate_tokens
from sessions_app.conversations import history
from sessions_app.core import storage
from sessions_app.core.database import release_connection
from sessions_app.models import Agent, Attachment, Message
from sessions_app.models.attachment import AttachmentProblem, Unusable
from sessions_app.outbound.deadline import Stopped, closed_when
from sessions_app.outbound.effort import keeping_room
from sessions_app.turns.finish import tell, was_told
from sessions_app.turns.run import LeaseLost, TurnRun
from sessions_app.turns.summarising import limits_of
from sessions_app.turns.voice import hear, try_again_on_retry, write_into_message

logger = logging.getLogger(__name__)
_TOKENS_WITH_NO_WINDOW = 100_000
_SHORTEST_USEFUL_TOKENS = 50


Kind, State = Attachment.Kind, Attachment.State
_FROM_TOOLS = (Attachment.Origin.SENT, Attachment.Origin.TOOL)  # which have limits of their own


def gather_attachments(run: TurnRun) -> None:
    """If nothing is readable and there is no text to answer, tells the sender why and raises
    `BackendError`."""
    session = run.session
    conversation = history.conversation(
        session, after=session.compaction.through if session.compaction else 0
    )
    carriers = list(conversation.exclude(attachment_ids=[]).only("turn_id", "attachment_ids"))
    give_up_at = time.monotonic() + FETCHING_SECONDS_PER_TURN
    rows = attachments_of(carriers)
    for message in carriers:
        for quote in [rows[pk] for pk in message.attachment_ids if pk in rows]:
            if quote.kind == Kind.QUOTE and quote.state == State.PENDING:
                _read_quote(run, message, quote, give_up_at)
                rows |= attachments_of([message])
    # Earlier turns count too: one that was stopped may have left a download undone.
    for turn_id, messages in groupby(carriers, lambda message: message.turn_id):
        carried = [(one.pk, rows[pk]) for one in messages for pk in one.attachment_ids if pk in rows]
        attachments = [file for _, file in carried]
        if turn_id == run.turn.pk:
            try_again_on_retry(run, attachments)
        for index, (message_id, file) in enumerate(carried):
            if file.state == State.PENDING:
                _commit(run, message_id, file, _file_outcome(run, file, attachments[:index], give_up_at))
        if turn_id == run.turn.pk:
            _require_something_to_answer(run, attachments)


@contextmanager
def _logging_errors(attachment: Attachment) -> Iterator[None]:
    try:
        yield
    except (BackendError, LeaseLost, OperationalError, Stopped):
        raise
    except Exception as error:  # its message may hold a download address, which is a secret
        logger.error("Attachment %s broke (%s).", attachment.pk, type(error).__name__)


def _read_quote(run: TurnRun, message: Message, quote: Attachment, give_up_at: float) -> None:
    """The quoted message's files join `message`, right after the quote."""
    quoted = None
    with _logging_errors(quote), closed_when(run.revoked):
        quoted = fetcher().quoted(quote) if time.monotonic() < give_up_at else None
    if quoted is None:
        is_forward = quote.origin == Attachment.Origin.FORWARDED
        problem = AttachmentProblem.FORWARD_NOT_FOUND if is_forward else AttachmentProblem.QUOTE_NOT_FOUND
        _commit(run, message.pk, quote, {"state": State.FAILED, "problem": problem})
        return
    for file in quoted.files:
        file.tenant_id, file.inbound_id, file.position = quote.tenant_id, quote.inbound_id, quote.position
    with run.commit():
        if _store(run, quote, quote_fields(quoted)) and quoted.files:
            Attachment.objects.bulk_create(quoted.files)
            ids, place = message.attachment_ids, message.attachment_ids.index(quote.pk) + 1
            with_files = [*ids[:place], *(file.pk for file in quoted.files), *ids[place:]]
            Message.objects.filter(pk=message.pk).update(attachment_ids=with_files)
    message.refresh_from_db(fields=["attachment_ids"])


def _file_outcome(
    run: TurnRun, file: Attachment, before: Sequence[Attachment], give_up_at: float
) -> dict[str, Any]:
    problem = AttachmentProblem.NOT_DOWNLOADED
    with _logging_errors(file), closed_when(run.revoked), keeping_room():
        try:
            if time.monotonic() < give_up_at:
                return _download_and_read(run, file, before)
        except Unusable as unusable:
            problem = unusable.problem
    return {"state": State.FAILED, "problem": problem, "text": ""}


def _download_and_read(run: TurnRun, attachment: Attachment, before: Sequence[Attachment]) -> dict[str, Any]:
    files = [one for one in before if one.kind != Kind.QUOTE and one.origin not in _FROM_TOOLS]
    if len(files) >= MAX_FILES_PER_TURN:
        raise Unusable(AttachmentProblem.TOO_MANY)
    content = _content_of(attachment)
    release_connection()
    if run.agent.transcriber and container_of(content):
        return hear(run, attachment, content)
    contents = read_file(content, settings.THROUGHLINE_MAX_MESSAGE_CHARS)
    content = contents.converted or content
    contents = _FileAllowance.after(files, run.agent, limits_of(run.agent).room).fit(contents, len(content))
    return {
        "state": State.READY,
        "kind": contents.kind,
        "media_type": contents.media_type,
        "text": contents.text,
        "is_cut": contents.is_cut,
        "media_tokens": contents.media_tokens,
        "has_unread_parts": contents.has_unread_parts,
        "size": len(content),
        "stored_name": storage.save(attachment.folder, content),
    }


def _content_of(attachment: Attachment) -> bytes:
    if attachment.encrypted_source:
        return fetcher().download(attachment, settings.THROUGHLINE_MAX_ATTACHMENT_BYTES)
    if uploaded := storage.read(attachment.stored_name):
        return uploaded
    raise Unusable(AttachmentProblem.NOT_DOWNLOADED)


def _commit(run: TurnRun, message_id: str, attachment: Attachment, outcome: dict[str, Any]) -> None:
    is_kept, as_it_came = False, attachment.stored_name
    try:
        with run.commit():
            is_kept = _store(run, attachment, outcome)
            if is_kept and attachment.transcript:
                write_into_message(run, message_id, attachment)
    finally:
        if not is_kept and "stored_name" in outcome:
            storage.delete(outcome["stored_name"])
    if is_kept and as_it_came and "stored_name" in outcome:
        storage.delete(as_it_came)


def _store(run: TurnRun, attachment: Attachment, outcome: dict[str, Any]) -> bool:
    """False if a session that inherited the message has fetched it meanwhile."""
    pending = Attachment.objects.filter(pk=attachment.pk, state=State.PENDING)
    is_first = bool(pending.update(encrypted_source="", **outcome))
    attachment.refresh_from_db()
    if is_first and not was_told(run.turn, notice := _notice(run, attachment)):
        tell(run.session, run.turn, run.in_reply_to, notice)
    return is_first


def _notice(run: TurnRun, attachment: Attachment) -> str:
    if attachment.problem and attachment.quotes_agent:
        return ""  # it quotes the agent, whose history probably has the text anyway
    if attachment.problem:
        return _problems_notice(run, [attachment])
    length = len(attachment.text)
    if attachment.kind == Kind.QUOTE:
        return cut_quote_notice(length) if attachment.is_cut else ""
    if attachment.is_sent_to(run.agent):
        return ""
    lines = [cut_notice(attachment.name, length)] if attachment.is_cut else []
    return "\n".join([*lines, unread_parts_notice(attachment.name)] if attachment.has_unread_parts else lines)


def _problems_notice(run: TurnRun, attachments: Sequence[Attachment]) -> str:
    problems = (("" if one.kind == Kind.QUOTE else one.name, one.problem) for one in attachments)
    return problems_notice(
        problems, can_retry=bool(run.session.chat) and "retry" not in run.agent.kind.cannot
    )


def tell_of_unseen_files(run: TurnRun, taken_for: Agent) -> None:
    """The turn's files were taken for one model, and a fallback that gets nothing of some has answered."""
    if run.agent is taken_for or was_told(run.turn, notice := refused_notice()):
        return
    files = attachments_of(list(run.turn.messages.filter(role=Message.Role.USER))).values()
    if any(one.is_sent_to(taken_for) and not (one.text or one.is_sent_to(run.agent)) for one in files):
        with run.commit():
            tell(run.session, run.turn, run.in_reply_to, notice)


def _require_something_to_answer(run: TurnRun, attachments: Sequence[Attachment]) -> None:
    if any(one.state == State.READY for one in attachments):
        return
    texts = run.turn.messages.filter(role=Message.Role.USER).values_list("content", flat=True)
    if any(text.strip() for text in texts):
        return
    if not run.turn.notice:  # it is a retry
        with run.commit():
            tell(run.session, run.turn, run.in_reply_to, _problems_notice(run, attachments))
    raise BackendError(Failure.UNREADABLE, "Nothing in the message could be read.")


@dataclass(frozen=True)
class _FileAllowance:
    """What one turn's files may add to a request."""

    accepted: frozenset[str]
    media_bytes: int
    tokens: int

    @classmethod
    def after(cls, taken: Sequence[Attachment], agent: Agent, room: int | None) -> "_FileAllowance":
        """What is left after `taken`. Files may fill half of `room`; the rest is for the question and the
        history."""
        accepted = agent.accepted_media
        tokens = sum(
            max(one.media_tokens if one.kind in accepted else 0, estimate_tokens(one.text)) for one in taken
        )
        return cls(
            accepted,
            MAX_MEDIA_BYTES_PER_TURN - sum(one.size for one in taken if one.media_tokens),
            (room // 2 if room else _TOKENS_WITH_NO_WINDOW) - tokens,
        )

    def fit(self, contents: Contents, size: int) -> Contents:
        """Raises `Unusable` if nothing of it would reach the model."""
        if contents.kind == Attachment.Kind.IMAGE:
            if contents.kind not in self.accepted:
                raise Unusable(AttachmentProblem.IMAGES_NOT_ACCEPTED)
            if size > self.media_bytes or self.tokens <= 0:
                raise Unusable(AttachmentProblem.TOO_MANY)
            return contents
        if self.tokens < _SHORTEST_USEFUL_TOKENS:
            raise Unusable(AttachmentProblem.TOO_MANY)
        if size > self.media_bytes or contents.media_tokens > self.tokens:
            contents = replace(contents, media_tokens=0)
        if not contents.text and not (contents.media_tokens and contents.kind in self.accepted):
            raise Unusable(AttachmentProblem.NO_TEXT)
        text = contents.text
        while (tokens := estimate_tokens(text)) > self.tokens:
            text = text[: len(text) * self.tokens // tokens]
        return replace(contents, text=text, is_cut=contents.is_cut or text != contents.text)
