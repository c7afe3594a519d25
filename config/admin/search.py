"""The search on every page. It asks the lists' own searches, so it shows nothing that they would not."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.contrib import admin
from django.core.exceptions import ValidationError
from django.db.models import Model, Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from channels_app.models import ChannelUser, Delivery
from cron_app.models import Job, Run
from sessions_app.admin.common.display import list_url, page_url
from sessions_app.admin.common.scope import may, visible_tenants
from sessions_app.admin.common.searching import SearchingAdmin, cleaned, has_words, newest_first, words_of
from sessions_app.conversations.search.sql import MESSAGES, HasWord
from sessions_app.conversations.search.terms import words_in
from sessions_app.models import Chat, ChatNote, Contact, InboundMessage, Session, Turn
from sessions_app.tenants.staff import Right

_SHOWN = 8
_CHARS_AROUND = 70


@dataclass
class Hit:
    row: Any
    title: object
    facts: Sequence[object] = ()
    state: str = ""
    text: str = ""  # what was said, if this user may read it
    at: datetime | None = None


def _user(user: ChannelUser, words: str) -> Hit:
    return Hit(user, user, [user.channel.slug, user.external_id], user.status)


def _contact(contact: Contact, words: str) -> Hit:
    return Hit(contact, contact)


def _chat(chat: Chat, words: str) -> Hit:
    return Hit(chat, chat, [chat.channel, chat.get_chat_type_display()], "paused" if chat.paused_at else "")


def _session(session: Session, words: str) -> Hit:
    chat, may_read = session.chat, may(Right.READ_TRANSCRIPTS, row=session)
    facts = [chat if chat and chat.is_shared else session.owner, chat and chat.channel, session]
    title = (may_read and session.title) or session
    text = _first_saying(session, words) if may_read else ""
    return Hit(session, title, facts, "" if session.is_open else "archived", text, session.created_at)


def _first_saying(session: Session, words: str) -> str:
    word = words_in(words)[0]
    messages = session.messages.filter(HasWord(MESSAGES, word)).order_by("number")
    notes = ChatNote.objects.filter(has_words("text", word.text), chat_id=session.chat_id)
    return (
        messages.values_list("content", flat=True).first()
        or (session.is_open and notes.values_list("text", flat=True).first())
        or ""
    )


def _job(job: Job, words: str) -> Hit:
    return Hit(job, job, [job.chat, job.schedule], job.state, job.text or job.prompt, job.due_at)


def _delivery(delivery: Delivery, words: str) -> Hit:
    return Hit(delivery, delivery.chat, [delivery], delivery.state, delivery.plain_text, delivery.created_at)


def _received(message: InboundMessage, words: str) -> Hit:
    return Hit(message, message.chat, [message.sender], message.state, message.text, message.created_at)


@dataclass(frozen=True)
class Section:
    title: Any
    model: type[Model]
    describe: Callable[[Any, str], Hit]
    related: tuple[str, ...] = ()
    only: Q = field(default_factory=Q)


_SECTIONS = (
    Section(gettext_lazy("People"), ChannelUser, _user, ("channel",)),
    Section(gettext_lazy("Contacts"), Contact, _contact, only=Q(channel_users=None)),
    Section(gettext_lazy("Chats"), Chat, _chat),
    Section(gettext_lazy("Conversations"), Session, _session, ("chat", "owner")),
    Section(
        gettext_lazy("Commands and refused messages"),  # which are in no conversation
        InboundMessage,
        _received,
        ("chat", "sender"),
        Q(state__in=(InboundMessage.State.COMMAND, InboundMessage.State.REFUSED)),
    ),
    Section(gettext_lazy("Jobs"), Job, _job, ("chat",)),
    Section(gettext_lazy("Deliveries"), Delivery, _delivery, ("chat",)),
)
_ALSO_BY_SHORT_ID = (Turn, Run, InboundMessage)


def search_page(request: HttpRequest) -> HttpResponse:
    context: dict[str, Any] = admin.site.each_context(request) | {
        "title": _("Search"),
        "searched": request.GET.get("s", "").strip(),
        "may_read": may(Right.READ_TRANSCRIPTS),
        "names_tenants": visible_tenants()[1:2].exists(),
    }
    try:
        if typed := cleaned(context["searched"]):
            if row := _with_id(request, typed):
                return HttpResponseRedirect(page_url(row))
            found = [_results(request, one, typed) for one in _SECTIONS] + [_by_short_id(request, typed)]
            context["sections"] = [section for section in found if section["hits"]]
    except ValidationError as error:
        context["problem"] = " ".join(error.messages)
    return TemplateResponse(request, "admin/search.html", context)


def _page_of(model: type[Model]) -> Any:
    return admin.site.get_model_admin(model)


def _visible(request: HttpRequest, model: type[Model]) -> QuerySet:
    rows: QuerySet = _page_of(model).get_queryset(request)
    return rows if _page_of(model).has_view_permission(request) else rows.none()


def _with_id(request: HttpRequest, typed: str) -> Model | None:
    if typed.startswith("#"):  # a short id may also be an order's number
        return None
    for model, page in admin.site._registry.items():
        is_searched = isinstance(page, SearchingAdmin) and not model._meta.proxy
        if is_searched and (ids := _page_of(model).ids_like(_visible(request, model), typed)):
            return model(pk=ids[0])
    return None


def _results(request: HttpRequest, section: Section, typed: str) -> dict[str, Any]:
    rows = _page_of(section.model).matching(request, _visible(request, section.model), typed)
    rows = list(
        newest_first(rows).filter(section.only).select_related("tenant", *section.related)[: _SHOWN + 1]
    )
    words = words_of(typed)
    return {
        "title": section.title,
        "hits": [_shown(section.describe(row, words), words) for row in rows[:_SHOWN]],
        "more_url": list_url(section.model, q=typed) if len(rows) > _SHOWN else "",
    }


def _by_short_id(request: HttpRequest, typed: str) -> dict[str, Any]:
    hits = []
    for model in _ALSO_BY_SHORT_ID:
        rows = _visible(request, model)
        for row in rows.filter(pk__in=_page_of(model).ids_like(rows, typed))[:_SHOWN]:
            hits.append(_shown(Hit(row, row, [model._meta.verbose_name], at=row.created_at), ""))
    return {"title": _("Other rows with this id"), "hits": hits}


def _shown(hit: Hit, words: str) -> dict[str, Any]:
    text = hit.text if may(Right.READ_TRANSCRIPTS, row=hit.row) else ""
    facts = [fact for fact in hit.facts if fact and fact is not hit.title]
    return vars(hit) | {"url": page_url(hit.row), "facts": facts, "text": _excerpt(text, words)}


def _excerpt(text: str, words: str) -> tuple[str, str, str] | None:
    """The first word that is found, and what stands before and after it."""
    if not text:
        return None
    matches = (re.search(re.escape(word.text), text, re.IGNORECASE) for word in words_in(words))
    start, end = next((match.span() for match in matches if match), (0, 0))
    first = max(start - _CHARS_AROUND, 0)
    last = first + 2 * _CHARS_AROUND + end - start
    return "…" * (first > 0) + text[first:start], text[start:end], text[end:last] + "…" * (last < len(text))
