"""Albums, whose parts a platform sends as separate messages, at once and in any order."""

import json
from dataclasses import asdict, replace
from datetime import timedelta
from typing import Any

from django.utils import timezone

from channels_app.models import Channel, GroupAlbum
from channels_app.platforms.base import Attachment, IncomingMessage, Quote
from sessions_app.core.statements import Query
from sessions_app.models import Chat, InboundMessage
from sessions_app.rules.address import key_digest
from sessions_app.scoping import all_tenants

_KEPT_FOR = timedelta(minutes=2)
_MAX_WAITING_PARTS = 20
_ANY_OLD = Query(lambda cutoff: GroupAlbum.objects.filter(created_at__lt=cutoff).values_list("pk")[:1])


def parts_for_the_bot(
    channel: Channel, part: IncomingMessage, *, addresses_bot: bool
) -> list[IncomingMessage]:
    """The parts of a group's album to admit now. Call it in a transaction: the album's row is locked before
    the chat's, so parts that arrive in different processes are handled one at a time."""
    album, _ = GroupAlbum.objects.locked().get_or_create(
        tenant_id=channel.tenant_id,
        channel=channel,
        key_digest=key_digest(json.dumps([part.chat_id, part.sender_id, part.album_id])),
        defaults={"user_id": part.sender_id},
    )
    waiting = [one for one in album.waiting_parts if one["message_id"] != part.message_id]
    if not (addresses_bot or album.addresses_bot):
        album.waiting_parts = [*waiting, asdict(part)][:_MAX_WAITING_PARTS]
        album.save()
        return []
    album.addresses_bot, album.waiting_parts = True, []
    album.save()
    return [part, *(_restored(fields, like=part) for fields in waiting)]


def earlier_parts(chat: Chat, message: IncomingMessage) -> list[InboundMessage]:
    if not message.album_id:
        return []
    recent = InboundMessage.objects.filter(chat=chat, created_at__gt=timezone.now() - _KEPT_FOR)
    return list(recent.filter(album_id=message.album_id))


def forget_old_albums() -> None:
    cutoff = timezone.now() - _KEPT_FOR
    with all_tenants():
        if _ANY_OLD.first(cutoff):
            GroupAlbum.objects.filter(created_at__lt=cutoff).delete()


def _restored(fields: dict[str, Any], *, like: IncomingMessage) -> IncomingMessage:
    """Rebuild a waiting part. The fields not listed here are the same in every part, and come from `like`."""
    return replace(
        like,
        dedupe_key=fields["dedupe_key"],
        message_id=fields["message_id"],
        text=fields["text"],
        is_edit=False,
        bot_mention_at=None,
        other_mentions=tuple(fields["other_mentions"]),
        unnamed_ids=tuple(fields["unnamed_ids"]),
        attachments=_files_of(fields),
        forwards=tuple(Quote(**one | {"attachments": _files_of(one)}) for one in fields["forwards"]),
    )


def _files_of(fields: dict[str, Any]) -> tuple[Attachment, ...]:
    return tuple(Attachment(**one) for one in fields["attachments"])
