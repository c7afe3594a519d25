"""Messages that their sender has edited. An edit starts no turn and does not postpone a reset."""

from channels_app.commands.registry import Invocation
from channels_app.inbound.attachments import record_attachments
from channels_app.platforms.base import IncomingMessage
from sessions_app.backends.base import Failure
from sessions_app.conversations import takeover
from sessions_app.conversations.lifecycle import title_from
from sessions_app.conversations.notes import leave_correction
from sessions_app.conversations.outbox import Kind, outbox
from sessions_app.core.text import one_line, without_brackets
from sessions_app.models import InboundMessage
from sessions_app.rules.address import Address
from sessions_app.texts.speaking import say

State = InboundMessage.State

_QUOTED_CHARS = 60


def versions_of(address: Address, edit: IncomingMessage) -> list[InboundMessage]:
    """The stored versions of the edited message, oldest first."""
    return list(
        InboundMessage.objects.filter(
            chat__key_digest=address.digest,
            external_id=edit.message_id,
            sender_external_id=edit.sender_id,
        ).order_by("pk")
    )


def changes_nothing(edit: InboundMessage, versions: list[InboundMessage]) -> bool:
    """Platforms also report a new link preview or reaction as an edit."""
    return bool(versions) and (versions[-1].text, versions[-1].files_digest) == (edit.text, edit.files_digest)


def is_new_to_the_bot(versions: list[InboundMessage]) -> bool:
    """Whether the edit counts as a new message, because the original was refused or has not arrived."""
    return _accepted_version(versions) is None


def apply_edit(
    call: Invocation, message: IncomingMessage, versions: list[InboundMessage], *, is_command: bool
) -> None:
    state, edit, original = call.state, call.inbound, _accepted_version(versions)
    assert original
    edit.state, edit.session = State.EDIT, state.open_session
    if is_command or original.state == State.COMMAND:
        edit.reply = say("command_edited")
    edit.save()
    has_new_files = versions[-1].files_digest != edit.files_digest
    if edit.reply:
        if not (state.chat.paused_at or edit.is_unprompted):
            outbox().draft(state.chat, edit.reply, Kind.COMMAND_REPLY).post(edit)
    elif original.state == State.WAITING:
        _replace(original, edit)
        if has_new_files:
            original.attachments.all().delete()
            record_attachments(original, message)
    else:
        if has_new_files:
            record_attachments(edit, message)
        leave_correction(edit, _label(edit, original))
        if state.chat.paused_at:
            takeover.show_correction(state)
            takeover.emit_paused_message(state, edit)


def _accepted_version(versions: list[InboundMessage]) -> InboundMessage | None:
    """The version that the bot acted on, or is about to."""
    acted_on = (State.WAITING, State.IN_HISTORY, State.WHILE_PAUSED, State.COMMAND)
    return next((one for one in reversed(versions) if one.state in acted_on and not _was_filtered(one)), None)


def _was_filtered(version: InboundMessage) -> bool:
    """Whether the model's content filter refused it. A correction would quote the refused words again."""
    is_in_history = version.state == State.IN_HISTORY
    return is_in_history and version.turn is not None and version.turn.error_code == Failure.CONTENT_REFUSED


def _replace(waiting: InboundMessage, edit: InboundMessage) -> None:
    if waiting.turn and waiting.text and waiting.turn.session.title == title_from(waiting.text):
        waiting.turn.session.update(title=title_from(edit.text))
    waiting.update(
        text=edit.text, label=edit.label, files_digest=edit.files_digest, unnamed_ids=edit.unnamed_ids
    )


def _label(edit: InboundMessage, original: InboundMessage) -> str:
    start = without_brackets(one_line(original.text, _QUOTED_CHARS))
    which = f"the message that began “{start}”" if start else "an earlier message"
    return "; ".join(filter(None, (edit.label, f"correction: the user edited {which}, and it now reads")))
