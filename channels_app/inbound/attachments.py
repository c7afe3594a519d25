"""What a message carries beside its text: files, voice, and messages that it quotes or forwards.

This runs inside the admit transaction, so it trusts what the platform says about a file. The turn's worker
downloads the file and checks its content.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from django.conf import settings
from django.utils.translation import gettext as _

from channels_app.models.channel import API_SERVER
from channels_app.platforms.base import Attachment as Offered
from channels_app.platforms.base import IncomingMessage, Quote
from channels_app.platforms.registry import ADAPTERS, is_hosted
from sessions_app.attachments.fetcher import Quoted
from sessions_app.attachments.limits import MAX_FILES_PER_MESSAGE
from sessions_app.attachments.showing import as_forwarded, clean_name, file_name, quote_fields
from sessions_app.attachments.staging import TO_BE_READ, claim, lock_uploads
from sessions_app.attachments.wording import cut_quote_notice, problems_notice
from sessions_app.conversations.lifecycle import title_from
from sessions_app.conversations.model_choice import agent_in
from sessions_app.conversations.outbox import Kind, outbox
from sessions_app.models import Attachment, Chat, InboundMessage
from sessions_app.models.attachment import AttachmentProblem
from sessions_app.rules.address import key_digest
from sessions_app.texts.speaking import say

Origin = Attachment.Origin
_KINDS = {"image": Attachment.Kind.IMAGE, "voice": Attachment.Kind.AUDIO}
_UNSEEN = "attachment that you cannot see: "


@dataclass(frozen=True)
class _File:
    offered: Offered
    origin: Origin
    problem: AttachmentProblem | None


def as_offered(upload_ids: Iterable[str]) -> tuple[Offered, ...]:
    """Uploads, for a message on the API's own channel."""
    return tuple(Offered("file", pk) for pk in upload_ids)


def whole_text(message: IncomingMessage) -> str:
    """The forwarded messages, marked as forwarded, and then the sender's own words."""
    if not message.forwards:
        return message.text
    forwarded = (
        as_forwarded(one.text, one.sender_name) for one in message.forwards if not _is_only_an_id(one)
    )
    return "\n\n".join(filter(str.strip, [*forwarded, message.text]))


def files_digest(message: IncomingMessage) -> str:
    """A platform may give the same file a new reference each time, so `ref` is used only without a size."""
    files = [(one.kind, one.name, one.size or one.ref) for one in message.attachments]
    return key_digest(json.dumps(files))[:16] if files else ""


def label_parts(chat: Chat, message: IncomingMessage) -> list[str]:
    """Notes on the attachments, for the label that the model sees before the text."""
    is_spoken = any(_is_transcribed(one, message) for one in message.attachments)
    parts = ["voice message, transcribed"] if is_spoken else []
    if kinds := sorted({file.offered.kind for file in _files(chat, message) if file.problem}):
        parts.append(f"{_UNSEEN}{', '.join(kinds)}")
    return parts


def unseen_kinds(label: str) -> list[str]:
    """The kinds of attachment that `label_parts` said the model cannot see."""
    return label.rpartition(_UNSEEN)[2].partition(";")[0].split(", ") if _UNSEEN in label else []


def nothing_to_answer(chat: Chat, message: IncomingMessage) -> str | None:
    """The reply to send if nothing in the message can be passed to the model, or else None."""
    files = _files(chat, message)
    has_words = message.text.strip() or any(
        one.text.strip() or _is_only_an_id(one) for one in message.forwards
    )
    if has_words or any(not file.problem for file in files):
        return None
    quote = _quote_of(message)
    if files and not (quote and quote.text.strip() and all(file.origin == Origin.QUOTED for file in files)):
        return _notice(files)
    return None if quote else say("message_empty")


def record_attachments(inbound: InboundMessage, message: IncomingMessage) -> None:
    """Store an accepted message's files and quotes, and tell the sender of any that cannot be used."""
    if _takes_uploads(inbound.chat):
        rows = lock_uploads([one.ref for one in message.attachments])
        claim(rows, inbound=inbound, **TO_BE_READ)
    else:
        rows = _record_from_platform(inbound, message)
    if rows and inbound.turn and not inbound.turn.session.title:
        inbound.turn.session.update(title=title_from(_title(rows[-1])))


def _takes_uploads(chat: Chat) -> bool:
    return chat.platform == API_SERVER or is_hosted(chat.platform)


def _record_from_platform(inbound: InboundMessage, message: IncomingMessage) -> list[Attachment]:
    files, quote = _files(inbound.chat, message), _quote_of(message)
    rows = [_quote_row(quote, Origin.QUOTED, message.replies_to_bot)] if quote else []
    rows += (_quote_row(one, Origin.FORWARDED) for one in message.forwards if _is_only_an_id(one))
    rows += (file_row(file.offered, file.origin) for file in files if not file.problem)
    if inbound.chat.paused_at:
        rows += (
            _for_staff_only(file)
            for file in files[:MAX_FILES_PER_MESSAGE]
            if file.problem == AttachmentProblem.IMAGES_NOT_ACCEPTED
        )
    notices = [_notice(files), *(cut_quote_notice(len(row.text)) for row in rows if row.is_cut)]
    if any(notices) and not (inbound.chat.paused_at or inbound.is_unprompted):
        outbox().draft(inbound.chat, "\n".join(filter(None, notices)), Kind.NOTICE).post(
            inbound, inbound.turn
        )
    for position, row in enumerate(rows):
        row.tenant_id, row.inbound, row.position = inbound.tenant_id, inbound, position
    return Attachment.objects.bulk_create(rows) if rows else []


def problem_with(offered: Offered, chat: Chat) -> AttachmentProblem | None:
    if _takes_uploads(chat):
        return None  # an upload, which the turn's worker judges
    can = ADAPTERS[chat.platform].capabilities if chat.platform in ADAPTERS else None
    if offered.kind == "voice":
        if not (can and can.voice_audio and chat.agent.transcriber):
            return AttachmentProblem.NO_TRANSCRIPT
    elif offered.kind not in ("image", "file"):
        return AttachmentProblem.UNSUPPORTED if can and can.files else AttachmentProblem.NO_FILES_HERE
    elif not can or not (can.images if offered.kind == "image" else can.files):
        return AttachmentProblem.NO_FILES_HERE
    if offered.kind == "image" and "image" not in agent_in(chat).accepted_media:
        return AttachmentProblem.IMAGES_NOT_ACCEPTED
    return (
        AttachmentProblem.TOO_LARGE
        if (offered.size or 0) > settings.THROUGHLINE_MAX_ATTACHMENT_BYTES
        else None
    )


def untranscribed(holder: IncomingMessage | Quote) -> list[Offered]:
    return [one for one in holder.attachments if not _is_transcribed(one, holder)]


def file_row(offered: Offered, origin: str) -> Attachment:
    kind = _KINDS.get(offered.kind, Attachment.Kind.FILE)
    row = Attachment(kind=kind, origin=origin, name=file_name(offered.name))
    row.source = vars(offered) | {"locator": dict(offered.locator)}
    return row


def _for_staff_only(file: _File) -> Attachment:
    row = file_row(file.offered, file.origin)
    row.update(state=Attachment.State.FAILED, problem=file.problem)
    return row


def quoted_text(quote: Quote) -> str:
    """The quote's text or, if it has none, placeholders for its files, such as "[image]"."""
    kinds = (
        clean_name(one.name) if one.kind == "other" and one.name else one.kind for one in quote.attachments
    )
    return quote.text.strip() or " ".join(f"[{kind}]" for kind in dict.fromkeys(kinds))


def _files(chat: Chat, message: IncomingMessage) -> list[_File]:
    files: list[_File] = []
    room = MAX_FILES_PER_MESSAGE
    for offered, origin in _offered(message):
        problem = problem_with(offered, chat) or (None if room else AttachmentProblem.TOO_MANY)
        room -= problem is None
        files.append(_File(offered, origin, problem))
    return sorted(files, key=lambda file: file.origin != Origin.QUOTED)  # quoted files come first


def _offered(message: IncomingMessage) -> Iterator[tuple[Offered, Origin]]:
    yield from ((one, Origin.OWN) for one in untranscribed(message))
    yield from ((one, Origin.FORWARDED) for forward in message.forwards for one in untranscribed(forward))
    if message.quote:
        yield from ((one, Origin.QUOTED) for one in untranscribed(message.quote))


def _is_transcribed(offered: Offered, holder: IncomingMessage | Quote) -> bool:
    return offered.transcribed and bool(holder.text.strip())


def _notice(files: list[_File]) -> str:
    problems = [(file_name(file.offered.name), file.problem) for file in files if file.problem]
    return problems_notice(problems[:MAX_FILES_PER_MESSAGE])


def _is_only_an_id(quote: Quote) -> bool:
    return bool(quote.message_id) and not quoted_text(quote)


def _quote_of(message: IncomingMessage) -> Quote | None:
    quote = message.quote
    return quote if quote and (quoted_text(quote) or quote.message_id) else None


def _quote_row(quote: Quote, origin: Origin, is_agents: bool = False) -> Attachment:
    row = Attachment(kind=Attachment.Kind.QUOTE, origin=origin)
    if _is_only_an_id(quote):
        row.update(name=clean_name(quote.sender_name), quotes_agent=is_agents)
        row.source = {"message_id": quote.message_id}
    else:
        row.update(**quote_fields(Quoted(quoted_text(quote), quote.sender_name, is_agents)))
    return row


def _title(row: Attachment) -> str:
    if row.kind == Attachment.Kind.QUOTE:
        return row.text or _("Quoted message")
    if row.kind == Attachment.Kind.AUDIO:
        return _("Voice message")  # until it is transcribed
    return row.name or (_("Picture") if row.kind == Attachment.Kind.IMAGE else _("File"))
