"""What a sender is told about an attachment."""

from collections.abc import Iterable

from django.conf import settings

from sessions_app.attachments.limits import MAX_AUDIO_SECONDS
from sessions_app.models.attachment import AttachmentProblem
from sessions_app.texts.speaking import say


def problems_notice(problems: Iterable[tuple[str, str]], *, can_retry: bool = False) -> str:
    """For pairs of a file's name, which may be empty, and its problem."""
    lines = (about(name, _explanation(AttachmentProblem(problem), can_retry)) for name, problem in problems)
    return "\n".join(dict.fromkeys(lines))


def about(name: str, sentence: str) -> str:
    return say("file_named", name=name, problem=sentence) if name else sentence


def cut_notice(name: str, characters: int) -> str:
    return about(name, say("file_cut", count=characters))


def unread_parts_notice(name: str) -> str:
    return about(name, say("file_partly_read"))


def cut_quote_notice(characters: int) -> str:
    return say("quote_cut", count=characters)


def refused_notice() -> str:
    return say("file_refused")


def _explanation(problem: AttachmentProblem, can_retry: bool) -> str:
    match problem:
        case AttachmentProblem.TOO_LARGE:
            limit = _size(settings.THROUGHLINE_MAX_ATTACHMENT_BYTES)
            return say("file_too_large", limit=limit)
        case AttachmentProblem.TOO_MANY:
            return say("file_too_many")
        case AttachmentProblem.NOT_DOWNLOADED:
            return say("file_not_downloaded")
        case AttachmentProblem.UNSUPPORTED:
            return say("file_unsupported")
        case AttachmentProblem.UNREADABLE | AttachmentProblem.UNKNOWN_ENCODING:
            return say("file_unreadable")
        case AttachmentProblem.NO_TEXT:
            return say("file_no_text")
        case AttachmentProblem.IMAGES_NOT_ACCEPTED:
            return say("file_no_pictures")
        case AttachmentProblem.NO_TRANSCRIPT:
            return say("voice_no_transcriber")
        case AttachmentProblem.NOT_TRANSCRIBED:
            if can_retry:
                return say("voice_failed")
            return say("voice_failed_no_retry")
        case AttachmentProblem.TRANSCRIBER_UNPRICED:
            return say("voice_unpriced")
        case AttachmentProblem.NO_DECODER:
            return say("voice_no_decoder")
        case AttachmentProblem.NO_SPEECH:
            return say("voice_no_speech")
        case AttachmentProblem.TOO_LONG:
            return say("voice_too_long", count=MAX_AUDIO_SECONDS // 60)
        case AttachmentProblem.NO_FILES_HERE:
            return say("file_not_here")
        case AttachmentProblem.QUOTE_NOT_FOUND:
            return say("quote_not_found")
        case AttachmentProblem.FORWARD_NOT_FOUND:
            return say("forward_not_found")


def _size(count: int) -> str:
    for unit, size in (("MB", 1024 * 1024), ("kB", 1024)):
        if count >= size:
            return f"{round(count / size, 1):g} {unit}"
    return f"{count} B"
