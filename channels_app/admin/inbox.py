"""The inbox: tool calls that wait for staff, and chats that ask for a person or are taken over."""

from dataclasses import dataclass
from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import Exists, OuterRef, Subquery
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _

from channels_app.admin.approval_cards import cards_of
from channels_app.admin.trail import with_files
from channels_app.models import Delivery
from sessions_app.admin.common.display import list_url, page_url
from sessions_app.admin.common.scope import may, visible_tenants
from sessions_app.conversations.approvals import awaiting_staff, pending_approvals
from sessions_app.conversations.outbox import Kind
from sessions_app.conversations.takeover import paused_chats, waiting_chats
from sessions_app.models import Approval, Chat, InboundMessage, Tenant
from sessions_app.tenants.staff import Right

SHOWN = 100
Why = InboundMessage.Refusal


@dataclass(frozen=True)
class Entry:
    chat: Chat
    last_said: InboundMessage | None  # None for staff who may not read it
    may_operate: bool


def waiting_count() -> int:
    """How many chats and tool calls of the staff member's tenants wait for staff."""
    return waiting_chats().count() + awaiting_staff().count()


def inbox(request: HttpRequest) -> HttpResponse:
    context = {**admin.site.each_context(request), "title": _("Inbox"), **_context()}
    return TemplateResponse(request, "admin/conversations/inbox.html", context)


def inbox_panel(request: HttpRequest) -> HttpResponse:
    return TemplateResponse(request, "admin/conversations/inbox_panel.html", _context())


def _context() -> dict[str, Any]:
    if not may(Right.VIEW):
        raise PermissionDenied
    said = InboundMessage.objects.filter(chat=OuterRef("pk")).exclude(state=InboundMessage.State.DELETED)
    # A bare command says less than the message before it. Strangers' messages are not for staff to answer.
    telling = said.exclude(state=InboundMessage.State.COMMAND, text__regex=r"^\S*$").exclude(
        refusal__in=(Why.BLOCKED, Why.NOT_ALLOWED, Why.NOT_PAIRED, Why.PAUSED)
    )
    last_id = Subquery(telling.order_by("-pk").values("pk")[:1])
    held = Delivery.objects.filter(chat=OuterRef("pk"), kind=Kind.STAFF, state=Delivery.State.HELD)
    paused = paused_chats().select_related("tenant").annotate(last_id=last_id, has_held=Exists(held))
    chats = list(paused[: SHOWN + 1])
    readable = [vars(chat)["last_id"] for chat in chats if may(Right.READ_TRANSCRIPTS, row=chat)]
    last_said = with_files(InboundMessage.objects.filter(pk__in=readable).select_related("sender"))
    by_chat = {one.chat_id: one for one in last_said}
    entries = [Entry(chat, by_chat.get(chat.pk), may(Right.OPERATE, row=chat)) for chat in chats[:SHOWN]]
    tenants: list[Tenant] = list(visible_tenants()[:2])
    is_off = len(tenants) == 1 and not tenants[0].ask_for_person
    cards = cards_of(awaiting_staff(), SHOWN)
    return {
        "waiting": [one for one in entries if one.chat.waiting_since],
        "answered": [one for one in entries if not one.chat.waiting_since],
        "waiting_count": waiting_chats().count(),
        "cards": cards,
        "approval_count": awaiting_staff().count(),
        "other_approval_count": pending_approvals().count() - len(cards),
        "approvals_url": list_url(Approval, status__exact=Approval.Status.PENDING),
        "rest_url": list_url(Chat, paused_at__isnull=False) if len(chats) > SHOWN else "",
        "names_tenants": len(tenants) > 1,
        "is_off": is_off,
        "setting_url": page_url(tenants[0]) if is_off and may(Right.MANAGE) else "",
    }
