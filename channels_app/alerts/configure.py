"""Choosing the alert chat, and trying it."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from channels_app.alerts import posting
from channels_app.deliveries.writing_first import chat_type_for
from channels_app.inbound.senders import resolve_sender
from channels_app.models import AlertChat, Channel, Delivery
from channels_app.platforms.registry import ADAPTERS
from sessions_app.core.errors import WrongState
from sessions_app.core.validation import Choice, ExternalId, Word
from sessions_app.models import Chat, ChatType, InboundMessage, Tenant
from sessions_app.models.changes import Change, ChangeFields

_ADDRESS = ("channel", "chat_id", "chat_type", "thread_id")


class AlertChatFields(ChangeFields):
    channel = Word(help_text="The slug of the channel that sends the alerts.")
    chat_id = ExternalId(help_text="The platform's id of a chat or, where it takes one, of a person.")
    chat_type = Choice(ChatType.values, help_text="By default the known chat's, or else dm.")
    thread_id = ExternalId()


@transaction.atomic
def configure_alert_chat(tenant: Tenant, data: Any) -> Change:
    """Null removes it. Another channel or chat id is another chat, which keeps no type or thread."""
    if data is None:
        return remove_alert_chat(tenant.pk)
    given = {name: value or "" for name, value in AlertChatFields.read(data).items()}
    stored = AlertChat.objects.filter(tenant=tenant).exclude(channel=None).first()
    kept = {name: str(getattr(stored, name)) for name in _ADDRESS} if stored else {}
    if any(given.get(name, kept.get(name)) != kept.get(name) for name in ("channel", "chat_id")):
        kept |= {"chat_type": "", "thread_id": ""}
    values = kept | given
    if missing := [name for name in ("channel", "chat_id") if not values.get(name)]:
        raise ValidationError(dict.fromkeys(missing, "This field is required."))
    slug = values.pop("channel")
    if (channel := Channel.objects.filter(tenant=tenant, slug=slug).first()) is None:
        raise ValidationError({"channel": f"There is no channel {slug!r}."})
    return save_alert_chat(AlertChat(tenant=tenant, channel=channel, **values))


def check_alert_chat(wanted: AlertChat) -> None:
    """Also settles its type."""
    wanted.clean()
    assert wanted.channel
    wanted.chat_type = chat_type_for(wanted.channel, wanted.chats, wanted.chat_type, wanted.thread_id)


@transaction.atomic
def save_alert_chat(wanted: AlertChat) -> Change:
    """Takes its address, and gives it the stored row's id. A new chat is told afresh what is broken."""
    check_alert_chat(wanted)
    address = {name: getattr(wanted, name) for name in _ADDRESS}
    if stored := posting.lock_alert_chat(wanted.tenant_id):
        if address == {name: getattr(stored, name) for name in _ADDRESS}:
            wanted.pk = stored.pk
            return Change.UNCHANGED
        posting.withdraw(stored)
    afresh: dict[str, Any] = {
        "told": {},
        "telling": {},
        "delivery_id": "",
        "tried_at": None,
        "misses": 0,
        "problem": "",
    }
    due = {"due_at": timezone.now(), "woken_at": None}
    wanted.pk = AlertChat.objects.update_or_create(address | afresh | due, tenant_id=wanted.tenant_id)[0].pk
    if wanted.chat_type == ChatType.DM and not _has_written(wanted):
        resolve_sender(address["channel"], wanted.chat_id, "")  # a contact, by which they can be erased
    return Change.UPDATED if stored else Change.CREATED


@transaction.atomic
def remove_alert_chat(tenant_id: str) -> Change:
    if (stored := posting.lock_alert_chat(tenant_id)) is None:
        return Change.UNCHANGED
    posting.withdraw(stored)
    stored.delete()
    return Change.REMOVED


@transaction.atomic
def send_test_alert(tenant: Tenant) -> Delivery:
    alerts = posting.lock_alert_chat(tenant.pk)
    if not (alerts and alerts.channel):
        raise WrongState("no_alert_chat", "No chat is chosen for alerts.")
    with translation.override(tenant.language):
        text = _("This is a test. This chat is told when a bot of %(tenant)s breaks or its budget runs low.")
    first = posting.post(alerts, text % {"tenant": tenant.slug})
    # Whoever tests has probably mended something, so an alert that did not arrive need not wait any longer.
    alerts.set_due(timezone.now(), tried_at=None, problem="")
    return first


def warnings_about(alerts: AlertChat) -> list[str]:
    """Why an alert may not arrive."""
    if (channel := alerts.channel) is None:
        return [_("Nobody gets alerts, because their chat was erased or its channel deleted.")]
    named, found = {"name": channel}, []
    if not channel.enabled:
        found.append(_("Channel %(name)s is disabled, so it neither receives nor sends.") % named)
    elif channel.health.is_failing:
        found.append(_("Channel %(name)s is failing, so alerts may not arrive.") % named)
    if _serves_people(alerts, channel):
        text = _(
            "If channel %(name)s itself cannot send, it cannot tell you so. "
            "A second bot, used only for alerts, is safer."
        )
        found.append(text % named)
    if window := ADAPTERS[channel.platform].capabilities.send_window:
        text = _("This platform holds an alert unless you wrote to the bot in the last %(hours)d hours.")
        found.append(text % {"hours": window.hours})
    elif not (_has_written(alerts) or _has_arrived(alerts)):
        found.append(_("The bot does not know this chat yet. Send a test to see that it is the right one."))
    return found


def _serves_people(alerts: AlertChat, channel: Channel) -> bool:
    """It is the tenant's only bot, or has other chats."""
    bots = Channel.objects.filter(tenant=channel.tenant_id, enabled=True, platform__in=ADAPTERS)
    chats = Chat.objects.filter(tenant=channel.tenant_id, channel=channel.slug)
    return not bots.exclude(pk=channel.pk).exists() or chats.exclude(external_id=alerts.chat_id).exists()


def _has_written(alerts: AlertChat) -> bool:
    return InboundMessage.objects.filter(chat__in=alerts.chats).exists()


def _has_arrived(alerts: AlertChat) -> bool:
    return Delivery.objects.filter(chat__in=alerts.chats, state=Delivery.State.SENT).exists()
