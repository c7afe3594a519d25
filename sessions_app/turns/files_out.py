"""The files that a turn's tools and its agent hand over. Each is committed together with its message and its
delivery, so a worker that takes over neither loses one nor sends it again."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from django.conf import settings

from sessions_app.attachments.limits import MAX_FILES_PER_TURN
from sessions_app.attachments.reading import read_file
from sessions_app.attachments.staging import Stage, attach, lock_uploads, unused_uploads
from sessions_app.backends.base import File, LeftOut
from sessions_app.backends.loose_json import as_object, as_text
from sessions_app.backends.media import decoded
from sessions_app.conversations.outbox import Kind, outbox
from sessions_app.core import storage
from sessions_app.core.database import release_connection
from sessions_app.core.text import storable, with_lines
from sessions_app.models import Attachment, Message
from sessions_app.models.attachment import Unusable
from sessions_app.texts.speaking import say
from sessions_app.turns.finish import tell
from sessions_app.turns.run import TurnRun

Origin = Attachment.Origin
_TOO_MANY = f"a turn takes at most {MAX_FILES_PER_TURN} files"


def refusal_of(file: File, taken: int) -> str:
    """Why the turn cannot take one more file, if so."""
    if taken >= MAX_FILES_PER_TURN:
        return _TOO_MANY
    if len(file.content) > (limit := settings.THROUGHLINE_MAX_ATTACHMENT_BYTES):
        return f"it is larger than the limit of {limit:,} bytes"
    return "" if file.content else "it is empty"


def stage_tool_files(run: TurnRun, stage: Stage, files: Sequence[File]) -> list[str]:
    """Returns a line for the model about each file that is left out."""
    left_out = []
    for file in files:
        if why := refusal_of(file, run.turn.file_count + len(stage.rows)):
            left_out.append(f"[a file was left out, and the user did not get it: {why}]")
            continue
        row = stage.add(file, Origin.SENT if file.is_for_user else Origin.TOOL)
        can_see = Attachment.Kind.IMAGE in run.agent.accepted_media and not run.agent.kind.self_contained
        if file.is_for_model and can_see and row.media_type.startswith("image/"):
            _prepare_for_model(row, file.content)
    return left_out


def _prepare_for_model(row: Attachment, content: bytes) -> None:
    """The user gets the picture as it came, and the model one that every vendor takes."""
    release_connection()
    with suppress(Unusable):
        contents = read_file(content, 0)
        if contents.kind != Attachment.Kind.IMAGE:
            return
        copy = contents.converted
        row.update(
            kind=Attachment.Kind.IMAGE,
            media_tokens=contents.media_tokens,
            model_copy={
                "stored_name": storage.save(row.folder, copy) if copy else row.stored_name,
                "media_type": contents.media_type,
                "size": len(copy or content),
            },
        )


def send_tool_files(run: TurnRun, rows: Sequence[Attachment]) -> None:
    """Inside a commit. Where the platform rations sends, they wait for the answer."""
    if not rows:
        return
    run.turn.update(file_count=run.turn.file_count + len(rows))
    if (chat := run.session.chat) and not outbox().rations_sends(chat):
        sent = [row for row in rows if row.origin == Origin.SENT]
        outbox().draft(chat, "", Kind.ANSWER, sent).post(run.in_reply_to, run.turn)


@dataclass
class AnswersFiles:
    """The `attachments` of an agent's reply."""

    rows: list[Attachment] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @classmethod
    def staged(cls, stage: Stage, given: Sequence[Any]) -> "AnswersFiles":
        files = cls()
        for index, one in enumerate(given):
            if why := files._take(stage, one):
                files.problems.append(f"attachments[{index}] was not sent: {why}.")
        return files

    def _take(self, stage: Stage, given: Any) -> str:
        if isinstance(given, LeftOut):
            return given.why
        if isinstance(given, File):
            if not (why := refusal_of(given, len(self.rows))):
                self.rows.append(stage.add(given, Origin.SENT))
            return why
        fields = {"id": given} if isinstance(given, str) else as_object(given)
        if isinstance(data := fields.get("data"), str):
            if (content := decoded(data)) is None:
                return "its data is not base64"
            file = File(as_text(fields.get("name")), as_text(fields.get("media_type")), content)
            return self._take(stage, file)
        upload = unused_uploads().filter(pk=storable(as_text(fields.get("id")))).first()
        if upload is None or upload in self.rows:
            return "it needs data in base64, or the id of an unused upload. No address is fetched"
        if len(self.rows) >= MAX_FILES_PER_TURN:
            return _TOO_MANY
        self.rows.append(upload)
        return ""

    def record(self, run: TurnRun, answer: Message) -> None:
        """Inside the commit that stores the answer."""
        if self.rows:
            lock_uploads([row.pk for row in self.rows if row.origin == Origin.UPLOAD])
            attach(answer, self.rows, origin=Origin.SENT)
            run.turn.update(file_count=run.turn.file_count + len(self.rows))
        if self.problems:
            run.turn.update(warning=with_lines(run.turn.warning, self.problems))
            tell(run.session, run.turn, run.in_reply_to, say("sent_file_failed"))
