"""Who sent a message."""

from collections.abc import Collection, Mapping

from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from channels_app.models import Channel, ChannelUser
from sessions_app.models import Chat, Contact
from sessions_app.statements import Query

_USER = Query(
    lambda channel_id, external_id: ChannelUser.objects.select_related("contact").filter(
        channel=channel_id, external_id=external_id
    )
)


def resolve_sender(channel: Channel, external_id: str, name: str) -> ChannelUser:
    user = _USER.first(channel.pk, external_id)
    if user is None:
        try:
            return _create(channel, external_id, name)
        except IntegrityError:  # they wrote in two chats at once
            user = _USER.get(channel.pk, external_id)
    _rename(user, name)
    return user


def known_names(chat: Chat, user_ids: Collection[str]) -> dict[str, str]:
    return dict(_users_of(chat, user_ids).exclude(name="").values_list("external_id", "name"))


def remember_names(chat: Chat, names: Mapping[str, str]) -> None:
    """Of those who have written to the bot. Nothing is kept about people who were only mentioned."""
    for user in _users_of(chat, names).select_related("contact"):
        _rename(user, names[user.external_id])


def _users_of(chat: Chat, user_ids: Collection[str]) -> QuerySet[ChannelUser]:
    return ChannelUser.objects.filter(channel__slug=chat.channel, external_id__in=user_ids)


def _rename(user: ChannelUser, name: str) -> None:
    if name and name != user.name:
        if user.contact.name == str(user):  # unless staff have named the contact
            user.contact.update(name=name)
        user.update(name=name)


@transaction.atomic
def _create(channel: Channel, external_id: str, name: str) -> ChannelUser:
    user = ChannelUser(tenant_id=channel.tenant_id, channel=channel, external_id=external_id, name=name)
    user.contact = Contact.objects.create(tenant_id=channel.tenant_id, name=str(user))
    user.save()
    return user
