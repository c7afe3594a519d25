"""Putting messages in a chat's line."""

import logging
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any

from django.utils import timezone

from channels_app.commands.registry import COMMANDS
from channels_app.deliveries import withdrawing
from channels_app.deliveries.line import DELIVER_TASK, end_of_line
from channels_app.deliveries.pacing import reserve_send_slot
from channels_app.deliveries.previews.previewer import previewing
from channels_app.deliveries.previews.stored import let_go
from channels_app.deliveries.publishing import publish
from channels_app.deliveries.rendering import turn_to_render
from channels_app.deliveries.routes import channel_for, channel_with_route, destination_of
from channels_app.deliveries.sending import lease, new_attempt, send_on_turn_thread, sends_on_turn_threads
from channels_app.deliveries.typing import showing_typing
from channels_app.markup import Part
from channels_app.models import Channel, Delivery, StoredPreview
from channels_app.platforms.base import Account
from channels_app.platforms.registry import ADAPTERS
from sessions_app.conversations.outbox import Kind, LiveAnswer
from sessions_app.core.statements import Query
from sessions_app.core.waking import wake
from sessions_app.models import Attachment, Chat, InboundMessage, Turn
from sessions_app.models.base import insert_all
from sessions_app.models.changes import readable_secret
from sessions_app.texts.speaking import without_users_slashes

logger = logging.getLogger(__name__)

_SYSTEM_KINDS = (Kind.NOTICE, Kind.COMMAND_REPLY, Kind.REFUSAL, Kind.APOLOGY)
# A command in curly quotes stays as it is.
_COMMAND = re.compile(r"“[^”]{0,200}”|(?<![A-Za-z0-9_/])/([a-z]+)")
_END_OF_LINE = Query(
    lambda chat_id: Chat.objects.filter(pk=chat_id).values_list(*end_of_line(chat_id).values())
)
_CHANNEL_AND_END_OF_LINE = Query(
    lambda tenant_id, slug, external_id, chat_id: channel_with_route(tenant_id, slug, external_id).annotate(
        **end_of_line(chat_id)
    )
)


@dataclass(frozen=True)
class RenderedText:
    chat: Chat
    kind: Kind
    parts: list[Part]
    files: Sequence[Attachment] = ()
    buttons: Sequence[tuple[str, str]] = ()  # under its last part
    preview: StoredPreview | None = None  # for its first part to replace

    def post(self, in_reply_to: InboundMessage | None, turn: Turn | None = None) -> None:
        self.post_to(*_thread_and_message(self.chat, in_reply_to), turn=turn)

    def post_to(
        self, thread_id: str, reply_to: str, *, turn: Turn | None = None, source_id: str = ""
    ) -> None:
        if self.parts or self.files:
            last_number, has_head = _END_OF_LINE.get(self.chat.pk)
            deliveries = self._deliveries(last_number or 0, thread_id, reply_to, turn, source_id)
            if self.is_sent_at_once:
                publish(self.chat, deliveries)
            else:
                self._queue(deliveries, has_head)

    @property
    def is_sent_at_once(self) -> bool:
        return self.chat.platform not in ADAPTERS

    def post_for_this_thread(
        self, in_reply_to: InboundMessage | None, turn: Turn
    ) -> Callable[[], None] | None:
        """Like `post`, but if the first part can go now, lease it and return a function that sends it."""
        if not (self.parts or self.files):
            return None
        chat, now = self.chat, timezone.now()
        channel = _CHANNEL_AND_END_OF_LINE.get(chat.tenant_id, chat.channel, chat.external_id, chat.pk)
        last_number, has_head = vars(channel)["last_number"], vars(channel)["has_head"]
        deliveries = self._deliveries(last_number or 0, *_thread_and_message(chat, in_reply_to), turn, "")
        must_wait = has_head or channel.unhealthy_since or chat.tenant.suspended_at
        if must_wait or not sends_on_turn_threads.has_room(chat.tenant_id):
            self._queue(deliveries, has_head)
            return None
        if later := reserve_send_slot(channel, chat, deliveries[0], now):
            self._queue(deliveries, has_head, at=later)
            return None
        lease(deliveries[0], now)
        insert_all(deliveries)
        return partial(send_on_turn_thread, new_attempt(channel, deliveries[0]))

    def _queue(self, deliveries: list[Delivery], has_head: bool, at: datetime | None = None) -> None:
        if not has_head:
            deliveries[0].due_at = at or timezone.now()
            wake(DELIVER_TASK, self.chat.tenant_id, self.chat.pk, at=at)
        insert_all(deliveries)

    def _deliveries(
        self, last_number: int, thread_id: str, reply_to: str, turn: Turn | None, source_id: str
    ) -> list[Delivery]:
        contents: list[dict[str, Any]] = [
            *({"formatted_text": part.formatted, "plain_text": part.plain} for part in self.parts),
            *({"is_file": True, "attachment": file, "plain_text": file.file_name} for file in self.files),
        ]
        contents[-1]["buttons"] = list(map(list, self.buttons))
        if self.preview:
            # If something else has been sent since it was opened, the answer belongs below that.
            is_replaced = bool(self.parts) and self.preview.after_number == last_number
            contents[0]["preview"] = self.preview if let_go(self.preview, is_replaced=is_replaced) else None
        return [
            Delivery(
                tenant_id=self.chat.tenant_id,
                chat=self.chat,
                number=last_number + index,
                turn=turn,
                kind=self.kind,
                part=index,
                part_count=len(contents),
                source_id=source_id,
                thread_id=thread_id,
                reply_to=reply_to,
                **content,
            )
            for index, content in enumerate(contents, start=1)
        ]


class ChannelOutbox:
    """The API's own channel has no adapter. Its callers read what answers them in the result, and the rest is
    published."""

    def draft(
        self, chat: Chat, text: str, kind: Kind, files: Sequence[Attachment] = (), *, markdown: bool = False
    ) -> RenderedText:
        markdown = markdown or kind in (Kind.ANSWER, Kind.JOB_ANSWER)
        if chat.platform not in ADAPTERS and kind not in withdrawing.UNPROMPTED:
            return RenderedText(chat, kind, [])
        if not text.strip():
            return RenderedText(chat, kind, [], files)
        if chat.platform not in ADAPTERS:
            return RenderedText(chat, kind, [Part(formatted=text if markdown else "", plain=text)], files)
        if kind in _SYSTEM_KINDS:
            text = _with_command_prefix(text, chat)
        render = ADAPTERS[chat.platform](Account("", "", {})).render
        try:
            with turn_to_render(text):
                parts = render(text, markdown=markdown)
        except Exception:
            logger.exception("Could not render Markdown for %s; sending it as written.", chat.pk)
            parts = render(text, markdown=False)
        return RenderedText(chat, kind, parts, files)

    def draft_unasked_notice(self, chat: Chat, text: str) -> RenderedText:
        if chat.platform not in ADAPTERS:
            return RenderedText(chat, Kind.NOTICE, [Part(formatted="", plain=text)])
        return self.draft(chat, text, Kind.NOTICE)

    def draft_question(
        self, chat: Chat, text: str, how_to_answer: str, commands: Sequence[tuple[str, str]]
    ) -> RenderedText:
        if chat.platform not in ADAPTERS:
            return RenderedText(chat, Kind.APPROVAL, [])
        question = self.draft(chat, f"{text}\n\n{_with_command_prefix(how_to_answer, chat)}", Kind.APPROVAL)
        return replace(question, buttons=commands if ADAPTERS[chat.platform].capabilities.buttons else ())

    def withdraw(self, chat: Chat, *, also_jobs: bool) -> int:
        return withdrawing.withdraw(chat, also_jobs=also_jobs) if chat.platform in ADAPTERS else 0

    def let_replies_pass(self, chat: Chat) -> None:
        withdrawing.let_replies_pass(chat)

    def is_open(self, chat: Chat) -> bool:
        return Channel.of(chat).enabled

    def rations_sends(self, chat: Chat) -> bool:
        return chat.platform in ADAPTERS and ADAPTERS[chat.platform].capabilities.send_window is not None

    def typing(self, chat: Chat, in_reply_to: InboundMessage | None) -> AbstractContextManager[None]:
        if chat.platform not in ADAPTERS or not ADAPTERS[chat.platform].capabilities.typing:
            return nullcontext()
        channel = channel_for(chat)
        if not channel.enabled or channel.unhealthy_since or not readable_secret(channel, "credentials"):
            return nullcontext()
        destination = destination_of(channel, chat, *_thread_and_message(chat, in_reply_to))
        return showing_typing(channel.adapter(), destination, lambda: not chat.tenant.suspended_at)

    def previewing(
        self, chat: Chat, in_reply_to: InboundMessage | None, turn: Turn
    ) -> AbstractContextManager[LiveAnswer]:
        if chat.platform not in ADAPTERS or not ADAPTERS[chat.platform].capabilities.previews:
            return nullcontext(LiveAnswer())
        return previewing(chat, turn, *_thread_and_message(chat, in_reply_to))


def _thread_and_message(chat: Chat, in_reply_to: InboundMessage | None) -> tuple[str, str]:
    """The message's thread, not the chat's, since one session may span all of a group's threads."""
    return (in_reply_to.thread_id, in_reply_to.external_id) if in_reply_to else (chat.thread_id, "")


def _with_command_prefix(text: str, chat: Chat) -> str:
    prefix = "/" if chat.thread_id else ADAPTERS[chat.platform].command_prefix
    if prefix == "/":
        return text
    ours = {one.start() for one in _COMMAND.finditer(without_users_slashes(text)) if one[1] in COMMANDS}
    return re.sub("/", lambda slash: prefix if slash.start() in ours else "/", text)
