"""/approve and /deny. A press on a button arrives as one of these."""

import unicodedata

from django.db.models import QuerySet
from django.utils.translation import gettext_lazy

from channels_app.commands.parsing import TypedCommand
from channels_app.commands.registry import Declined, Invocation, command
from channels_app.models import Channel, Delivery
from sessions_app.conversations.approvals import decide, pending_approvals
from sessions_app.conversations.outbox import Kind
from sessions_app.core.errors import WrongState
from sessions_app.models import Approval, ChatType
from sessions_app.rules.address import API_SERVER
from sessions_app.texts.speaking import say

Status, By = Approval.Status, Approval.By


@command("approve", gettext_lazy("Let the tool call that I asked about run"))
def approve(call: Invocation) -> str:
    approval = _meant(call)
    if approval.needs_staff or call.inbound.is_anonymous:
        raise Declined(say("approval_staff_only"))
    by = _standing(call, approval)
    unsent = approval.turn.deliveries.filter(kind=Kind.APPROVAL, created_at__gte=approval.created_at)
    if not call.argument and unsent.exclude(state=Delivery.State.SENT).exists():
        # As after a second tap, which was meant for the call before.
        raise Declined(say("approval_unread"))
    _decide(call, approval, Status.APPROVED, by)
    return say("approval_approved")


@command("deny", gettext_lazy("Refuse the tool call that I asked about"))
def deny(call: Invocation) -> str:
    approval = _meant(call)
    _decide(call, approval, Status.DENIED, _standing(call, approval, is_refusing=True))
    return say("approval_denied")


def names_waiting_call(channel: Channel, group_id: str, typed: TypedCommand | None) -> bool:
    """Its code shows that it is for this bot, so it needs no mention."""
    if typed is None or typed.for_another_bot or typed.name not in ("approve", "deny"):
        return False
    return _in_group(channel.slug, group_id).filter(code=_code_in(typed.argument)).exists()


def _code_in(argument: str) -> str:
    return unicodedata.normalize("NFKC", argument).strip(" .。!").upper()


def _meant(call: Invocation) -> Approval:
    here = pending_approvals().filter(turn__session__chat=call.state.chat)
    if code := _code_in(call.argument):
        here = _in_sight(call).filter(code=code)
    if approval := here.select_related("turn").first():
        return approval
    if code:
        raise Declined(say("approval_unknown_code"))
    raise Declined(say("approval_none"))


def _in_sight(call: Invocation) -> QuerySet[Approval]:
    """In the whole group, since an admin may have a chat of their own there."""
    chat = call.state.chat
    if chat.chat_type != ChatType.GROUP or chat.platform == API_SERVER:
        return pending_approvals().filter(turn__session__chat=chat)
    return _in_group(chat.channel, chat.external_id)


def _in_group(channel: str, group_id: str) -> QuerySet[Approval]:
    return pending_approvals().filter(
        turn__session__chat__channel=channel,
        turn__session__chat__chat_type=ChatType.GROUP,
        turn__session__chat__external_id=group_id,
    )


def _standing(call: Invocation, approval: Approval, *, is_refusing: bool = False) -> Approval.By:
    """Any of several people who asked together may refuse."""
    contact_id = call.sender.contact_id
    if approval.asker_id == contact_id:
        return By.USER
    if call.sender.external_id in call.channel.admins:
        return By.ADMIN
    if is_refusing and approval.turn.inbound_messages.filter(sender=contact_id).exists():
        return By.USER
    raise Declined(say("approval_not_yours"))


def _decide(call: Invocation, approval: Approval, status: Approval.Status, by: Approval.By) -> None:
    try:
        decide(approval, status, by, call.inbound)
    except WrongState:
        raise Declined(say("approval_none")) from None
