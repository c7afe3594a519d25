"""The call that a delivery makes: a message, the last change to a preview, a file, or a link in its place."""

import re
from dataclasses import replace

from channels_app.models import Delivery, StoredPreview
from channels_app.platforms.base import (
    Adapter,
    Button,
    Destination,
    Outcome,
    OutgoingFile,
    OutgoingMessage,
    SendResult,
)
from sessions_app.attachments.for_staff import picture_type
from sessions_app.attachments.links import in_place_of
from sessions_app.core import storage
from sessions_app.core.database import release_connection
from sessions_app.models import Attachment
from sessions_app.texts.speaking import say, speaking_for


class Call:
    """Making one reads all that it needs from the database."""

    def __init__(self, delivery: Delivery, destination: Destination) -> None:
        self._delivery, self._destination = delivery, destination
        self._preview: StoredPreview | None = None
        self._file: Attachment | None = None
        if delivery.preview_id:
            self._preview = StoredPreview.objects.filter(pk=delivery.preview_id).first()
        if delivery.attachment_id:
            self._file = Attachment.objects.filter(pk=delivery.attachment_id).first()
        self._tenant = delivery.chat.tenant

    def make(self, adapter: Adapter) -> SendResult:
        delivery = self._delivery
        if delivery.is_file:
            return self._send_file(adapter)
        message = self._message(delivery.formatted_text if delivery.is_formatted else "", delivery.plain_text)
        if delivery.has_extras:
            message = replace(message, buttons=tuple(Button(*one) for one in delivery.buttons))
        if self._preview is None:
            return adapter.send(message)
        result = adapter.replace_preview(self._preview.on_platform, message)
        # Repeating it cannot show the answer twice.
        return replace(result, outcome=Outcome.RETRY) if result.outcome == Outcome.UNKNOWN else result

    def _message(self, formatted: str, plain: str) -> OutgoingMessage:
        delivery = self._delivery
        is_first_form = (bool(formatted) or delivery.has_extras) and not delivery.fell_back_to_plain
        return OutgoingMessage(
            self._destination,
            text=formatted or plain,
            formatted=bool(formatted),
            idempotency_key=delivery.pk if is_first_form else f"{delivery.pk}-plain",
            first_part=delivery.part == 1,
            kind=delivery.kind,
        )

    def _send_file(self, adapter: Adapter) -> SendResult:
        delivery, file, can = self._delivery, self._file, adapter.capabilities
        content = storage.read(file.stored_name) if file else None
        if file and content and delivery.has_extras:
            image_type = picture_type(content)
            if len(content) <= max(can.largest_file, can.largest_image if image_type else 0):
                name, media_type = file.file_name, image_type or _header_safe(file.media_type)
                return adapter.send_file(
                    OutgoingFile(
                        self._destination,
                        name,
                        media_type,
                        bool(image_type),
                        content,
                        delivery.pk,
                        delivery.kind,
                    )
                )
        if delivery.has_extras:  # so that the delivery shows what became of it
            detail = "The platform takes no such file, or none so large." if content else "The file is gone."
            return SendResult(Outcome.REFUSED, detail)
        with speaking_for(self._tenant):
            gone = say("sent_file_gone", name=delivery.plain_text)
            text = in_place_of(file) if file and content else gone
        release_connection()  # the tenant's wordings may just have been read
        return adapter.send(self._message("", adapter.render(text, markdown=False)[0].plain))


def _header_safe(media_type: str) -> str:
    return (
        media_type if re.fullmatch(r"[\w.+-]+/[\w.+-]+", media_type, re.ASCII) else "application/octet-stream"
    )
