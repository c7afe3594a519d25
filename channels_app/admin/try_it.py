"""Try it: a chat of one's own with an agent. The page shows what is stored, so a reload loses nothing."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.html import escape
from django.utils.safestring import mark_safe
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from channels_app.admin.approval_cards import cards_of
from channels_app.markup import read
from channels_app.markup.html import as_html
from channels_app.models.channel import API_SERVER
from sessions_app.admin.common.scope import may, where_allowed
from sessions_app.api.socket_access import trial_chat_id
from sessions_app.backends.base import Failure
from sessions_app.conversations.approvals import pending_approvals
from sessions_app.core.text import joined
from sessions_app.models import Agent, Chat, ChatType, InboundMessage, Message, Tenant, Turn
from sessions_app.rules.address import Address
from sessions_app.rules.health import Health, State, cause_of_model_failure
from sessions_app.tenants.staff import Right
from sessions_app.turns.finish import apology

_SHOWN = 40
_ADVICE: dict[str, object] = {  # for failures that say nothing of the agent's health
    Failure.CONTEXT_OVERFLOW: gettext_lazy("Send less, or check the agent's context window."),
    Failure.CONTENT_REFUSED: gettext_lazy("Put it another way, or check the agent's system prompt."),
    Failure.MAX_TURNS: gettext_lazy("Raise the agent's max turns."),
    Failure.BUDGET: gettext_lazy("Raise the budget, or wait until it starts again."),
    Failure.UNPRICED: gettext_lazy("Give the agent its prices."),
}


@dataclass(frozen=True)
class Bubble:
    id: str
    at: datetime
    role: str
    text: str = ""
    label: str = ""
    turn: Turn | None = None

    @property
    def html(self) -> str:
        """An answer looks as it does in the web chat."""
        if self.role != "assistant":
            return escape(self.text)
        return mark_safe(as_html(read(self.text, markdown=True).blocks))

    @property
    def advice(self) -> str:
        """What to do about its failed turn."""
        assert self.turn
        if cause := cause_of_model_failure(self.turn.error_code, self.turn.cause):
            health = Health(State.FAILING, cause=cause)
            return f"{health.reason} {health.advice}"
        return str(_ADVICE.get(self.turn.error_code, ""))


def try_it(request: HttpRequest) -> HttpResponse:
    if not may(Right.OPERATE):
        raise PermissionDenied
    agents = where_allowed(Agent.objects.select_related("tenant"), Right.OPERATE).order_by(
        "tenant__slug", "slug"
    )
    wanted = request.GET.get("agent")
    agent = (agents.filter(pk=wanted) if wanted else agents).first()
    if wanted and agent is None:
        raise Http404
    chat = _own_chat(request, agent) if agent else None
    context: dict[str, object] = {
        "agent": agent,
        "bubbles": _bubbles(chat) if chat else [],
        "session": chat.sessions.filter(archived_at=None).only("pk").first() if chat else None,
        "cards": cards_of(pending_approvals().filter(turn__session__chat=chat)) if chat else [],
        "is_paused": chat and chat.paused_at,
    }
    if "live" in request.GET:
        return TemplateResponse(request, "admin/agents/try_it_chat.html", context)
    context |= {"title": _("Try it"), "agents": agents}
    return TemplateResponse(request, "admin/agents/try_it.html", admin.site.each_context(request) | context)


def _own_chat(request: HttpRequest, agent: Agent) -> Chat | None:
    digest = Address(agent.slug, API_SERVER, ChatType.DM, trial_chat_id(request.user)).digest
    return Chat.objects.filter(agent=agent, key_digest=digest).first()


def _bubbles(chat: Chat) -> list[Bubble]:
    received = chat.inbound_messages.exclude(state=InboundMessage.State.DELETED)
    messages = list(received.select_related("turn").order_by("-pk")[:_SHOWN])[::-1]
    bubbles = [*_exchanges(messages, chat.tenant), *_notes(chat)]
    return sorted(bubbles, key=lambda one: one.at)[-_SHOWN:]


def _exchanges(messages: list[InboundMessage], tenant: Tenant) -> Iterator[Bubble]:
    last_of_turn = {one.turn_id: one for one in messages if one.turn_id}
    steps = defaultdict(list)
    answers = Message.objects.filter(turn__in=list(last_of_turn), role=Message.Role.ASSISTANT)
    for turn_id, text in answers.order_by("number").values_list("turn_id", "content"):
        steps[turn_id].append(text)
    for one in messages:
        yield Bubble(one.public_id, one.created_at, "user", one.text)
        if told := joined([one.notice, one.reply]):
            yield Bubble(f"{one.public_id}-reply", one.created_at, "note", told)
        if (turn := one.turn) and last_of_turn[turn.pk] is one:
            said = steps[turn.pk][-1:] if turn.runs_elsewhere else steps[turn.pk]
            sorry = apology(turn, tenant) if turn.status == Turn.Status.FAILED else ""
            text = joined([*said, sorry])
            if text or turn.status != Turn.Status.COMPLETED:
                yield Bubble(turn.pk, one.created_at, "assistant", text, turn=turn)
            if turn.notice:
                yield Bubble(f"{turn.pk}-notice", one.created_at, "note", turn.notice)


def _notes(chat: Chat) -> Iterator[Bubble]:
    """Staff's answers and what jobs sent. They wait as notes of the chat until a turn takes them."""
    taken = Message.objects.filter(session__chat=chat, role=Message.Role.NOTE).order_by("-created_at")
    waiting = chat.notes.order_by("-pk")
    notes = dict.fromkeys(  # without the copies that /undo and /retry make
        [
            *taken.values_list("created_at", "label", "content")[:_SHOWN][::-1],
            *waiting.values_list("created_at", "label", "text")[:_SHOWN][::-1],
        ]
    )
    for at, label, text in notes:
        yield Bubble(f"note-{at.timestamp()}-{len(text)}", at, "note", text, label)
