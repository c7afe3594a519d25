"""Retention of deliveries, and the export and erasure of what channels store about a contact."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from channels_app.deliveries.line import make_due
from channels_app.deliveries.routes import channel_for, destination_of
from channels_app.deliveries.withdrawing import WAITING
from channels_app.models import Channel, ChannelUser, Delivery, GroupAlbum, LogEntry, OverheardMessage, Route
from channels_app.models.alert import AlertChat, forget_alert_chats
from channels_app.platforms.registry import ADAPTERS
from sessions_app.conversations.memory.scope import same_person
from sessions_app.conversations.outbox import Kind
from sessions_app.erasure.contacts import erasure_of
from sessions_app.erasure.footprint import Footprint, Part, Section, Step, delete_rows, ids
from sessions_app.erasure.imported import id_for_name
from sessions_app.erasure.marks import mark
from sessions_app.erasure.shared_sessions import heard_turns, turns_that_heard
from sessions_app.models import Chat, ChatType, ErasureMark, InboundMessage, Message, Turn
from sessions_app.retention.removal import BATCH, batches, first_batch

OVERHEARD_FOR = timedelta(days=30)


def delete_deliveries(deliveries: QuerySet[Delivery]) -> None:
    """Delete in any state, and make each chat's next delivery due. The caller holds the chats' locks."""
    chats_losing_head = ids(deliveries.exclude(due_at=None), "chat_id")
    deliveries.delete()
    for chat_id in chats_losing_head:
        waiting = Delivery.objects.filter(chat_id=chat_id, state=Delivery.State.PENDING)
        if following := waiting.order_by("number").first():
            make_due(following, timezone.now())


def _users(found: Footprint) -> QuerySet[ChannelUser]:
    return ChannelUser.objects.filter(contact__in=found.person.contact_ids).select_related("channel")


def _on_their_channels(
    ids_by_slug: Mapping[str, list[str]], column: str, slug_column: str = "channel__slug"
) -> Q:
    matching = Q(pk__in=[])
    for slug, external_ids in ids_by_slug.items():
        matching |= Q(**{slug_column: slug, f"{column}__in": external_ids})
    return matching


def _find_on_other_bots(found: Footprint) -> None:
    """Where their platform gives them one id for all bots."""
    person = found.person
    for user in _users(found):
        channels = [user.channel]
        if (platform := user.channel.platform) in ADAPTERS and ADAPTERS[platform].has_global_user_ids:
            channels = list(Channel.objects.filter(tenant_id=user.tenant_id, platform=platform))
        for channel in channels:
            if user.external_id not in person.user_ids.setdefault(channel.slug, []):
                person.user_ids[channel.slug].append(user.external_id)
    for user in ChannelUser.objects.filter(_on_their_channels(person.user_ids, "external_id")):
        person.add_name(user.name)
        if user.contact_id not in person.contact_ids:
            person.contact_ids += sorted(ids(same_person(user.contact_id)) - set(person.contact_ids))


def _find_as_recipient(found: Footprint) -> None:
    """Before they wrote, the tenant may have written to them under another id, which got its own contact."""
    person = found.person
    for chat in Chat.objects.filter(writer__in=person.contact_ids, own_platform=""):
        known_as = {chat.external_id}
        if adapter := ADAPTERS.get(chat.platform):
            known_as.add(adapter.recipient_id("", destination_of(channel_for(chat), chat).route))
        users = ChannelUser.objects.filter(channel__slug=chat.channel, external_id__in=known_as)
        silent = users.filter(
            ~Exists(InboundMessage.objects.filter(sender=OuterRef("contact"))),
            ~Exists(Message.objects.filter(sender=OuterRef("contact"))),
            status=ChannelUser.Status.UNREVIEWED,
        )
        person.contact_ids += sorted(ids(silent, "contact_id") - set(person.contact_ids))


def _find_chats(found: Footprint) -> set[str]:
    person, known = found.person, 0
    while known < len(person.contact_ids):  # each contact that is found may have links and bots of its own
        known = len(person.contact_ids)
        _find_on_other_bots(found)
        _find_as_recipient(found)
    # An import may have known them only by name, before they wrote here.
    named = ChannelUser.objects.filter(
        channel__slug__in=list(person.user_ids), external_id__in=[id_for_name(one) for one in person.names]
    )
    person.contact_ids += sorted(ids(named, "contact_id") - set(person.contact_ids))
    direct = _on_their_channels(person.user_ids, "external_id", "channel") & Q(chat_type=ChatType.DM)
    return ids(Chat.objects.filter(direct | _on_their_channels(person.user_ids, "member_id", "channel")))


def _find_rows(found: Footprint) -> None:
    direct = Chat.objects.filter(pk__in=found.own_chats, chat_type=ChatType.DM)
    for slug, external_id in set(direct.values_list("channel", "external_id")):
        found.person.direct_chat_ids.setdefault(slug, []).append(external_id)


def _log_entries(found: Footprint) -> QuerySet[LogEntry]:
    person = found.person
    theirs = _on_their_channels(person.direct_chat_ids, "chat_id") | _on_their_channels(
        person.user_ids, "user_id"
    )
    return LogEntry.objects.filter(theirs, created_at__lte=found.until)


def _own_deliveries(found: Footprint) -> QuerySet[Delivery]:
    return Delivery.objects.filter(chat__in=found.own_chats)


def shared_deliveries(found: Footprint) -> QuerySet[Delivery]:
    return Delivery.objects.filter(chat__in=found.shared_chats, created_at__lte=found.until)


def _overheard(found: Footprint) -> QuerySet[OverheardMessage]:
    return OverheardMessage.objects.filter(user__contact__in=found.person.contact_ids)


def _alert_chats(found: Footprint) -> QuerySet[AlertChat]:
    person = found.person
    theirs = _on_their_channels(person.direct_chat_ids, "chat_id") | _on_their_channels(
        person.user_ids, "chat_id"
    )
    return AlertChat.objects.filter(theirs, chat_type=ChatType.DM)


def _export(found: Footprint) -> Iterator[Section]:
    yield "channel_users", _users(found)
    yield "deliveries", _own_deliveries(found)
    yield "overheard_messages", _overheard(found)
    yield "channel_log", _log_entries(found)
    yield "alert_chats", _alert_chats(found)


def _withdraw(found: Footprint) -> None:
    # One that has yet to go out still does, since it may be for the whole group. Sending it empties it.
    from_staff = shared_deliveries(found).filter(found.as_addressee, state=Delivery.State.PENDING)
    from_staff.update(reply_to="", addressee_ids=Delivery.ERASED)
    delete_deliveries(_own_deliveries(found).filter(state__in=WAITING))
    for batch in batches(ids(shared_deliveries(found).filter(state__in=WAITING))):
        waiting = Delivery.objects.filter(pk__in=batch)
        delete_deliveries(waiting.filter(turn__in=turns_that_heard(found, list(ids(waiting, "turn_id")))))
        delete_deliveries(_may_quote_them(found, waiting))
    person = found.person
    Chat.objects.filter(pk__in=found.shared_chats).exclude(person_name="").update(person_name="")
    Route.objects.filter(_on_their_channels(person.direct_chat_ids, "external_id")).delete()
    forget_alert_chats(_alert_chats(found))
    # Skip a locked album: it is being admitted, by a transaction that may be waiting for a chat we hold.
    albums = GroupAlbum.objects.select_for_update(skip_locked=True, of=("self",))
    theirs = albums.filter(_on_their_channels(person.user_ids, "user_id")).values_list("pk", flat=True)
    GroupAlbum.objects.filter(pk__in=list(theirs)).delete()
    if erasure := erasure_of(person.contact_ids[0]):  # so that a redelivery does not bring them back
        mark(erasure, ErasureMark.Kind.DIGEST, ids(_overheard(found), "key_digest"), hides=False)
    _users(found).delete()  # with what was overheard from them


def _may_quote_them(found: Footprint, deliveries: QuerySet[Delivery]) -> QuerySet[Delivery]:
    """A command reply or notice to any member can quote this contact's title, file name or job text."""
    replies = list(
        deliveries.filter(source_id="").exclude(reply_to="").values_list("pk", "chat_id", "reply_to")
    )
    asked = found.inbound.filter(external_id__in={reply_to for _, _, reply_to in replies})
    theirs = set(asked.values_list("chat_id", "external_id"))
    return deliveries.filter(
        Q(kind=Kind.COMMAND_REPLY)
        | Q(kind=Kind.NOTICE) & ~Q(state=Delivery.State.PENDING)
        | found.as_addressee
        | Q(pk__in=[pk for pk, chat_id, reply_to in replies if (chat_id, reply_to) in theirs])
    )


def _other_than_answers(found: Footprint) -> QuerySet[Delivery]:
    return shared_deliveries(found).filter(Q(turn=None) | Q(kind__in=(Kind.NOTICE, Kind.COMMAND_REPLY)))


def _delete_quoting(found: Footprint, deliveries: QuerySet[Delivery]) -> None:
    delete_rows(found, _may_quote_them(found, deliveries.exclude(state__in=WAITING)))


def _delete_answers(found: Footprint, turns: QuerySet[Turn]) -> None:
    delete_rows(found, Delivery.objects.filter(turn__in=ids(turns)).exclude(state__in=WAITING))


CHANNELS_PART = Part(
    _find_chats,
    _find_rows,
    _export,
    _withdraw,
    shared_steps=[
        Step("delivered answers", heard_turns, _delete_answers),
        Step("other shared deliveries", _other_than_answers, _delete_quoting),
    ],
    own_steps=[Step("deliveries", _own_deliveries), Step("channel log", _log_entries)],
)


def expire_deliveries(tenant_id: str, cutoff: datetime) -> bool:
    """Delete one batch, if there is any. The lock spares a delivery that is being retried."""
    finished = (Delivery.State.SENT, Delivery.State.FAILED, Delivery.State.WITHDRAWN)
    old = Delivery.objects.locked().filter(tenant_id=tenant_id, finished_at__lt=cutoff, state__in=finished)
    batch = list(old.values_list("pk", flat=True)[:BATCH])
    Delivery.objects.filter(pk__in=batch).delete()
    return bool(batch)


def expire_overheard(tenant_id: str, cutoff: datetime) -> bool:
    batch = first_batch(OverheardMessage.objects.filter(tenant_id=tenant_id, created_at__lt=cutoff))
    return batch is not None and bool(batch.delete())


def old_overheard() -> QuerySet[OverheardMessage]:
    """Each thread keeps its own, so without this they would pile up."""
    return OverheardMessage.objects.filter(created_at__lt=timezone.now() - OVERHEARD_FOR)
