"""The search box of a list. It finds a row by its id, by its text, and by the name of the person whose it is.

Whose a row is follows from its foreign keys, so a new list needs no settings for that.
"""

import re
from typing import Any

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db.models import Field, Model, Q, QuerySet
from django.http import Http404, HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.admin import ModelAdmin

from sessions_app.admin.common.scope import may, where_allowed
from sessions_app.admin.common.sentences import worded
from sessions_app.conversations.people.persons import with_linked
from sessions_app.conversations.search import MOST_WORDS, sessions_saying
from sessions_app.conversations.search.terms import SPACES
from sessions_app.core.text import storable
from sessions_app.models import Chat, ChatNote, ChatType, Contact, InboundMessage, Message, Session
from sessions_app.models.fields import NewId
from sessions_app.scoping import tenants_in_scope
from sessions_app.tenants.staff import Right

_LONGEST_SEARCH = 200
_FEW = 500
_NEWEST_TEXTS = 5000
_SHORT_ID = re.compile("#([0-9a-f]{6})", re.IGNORECASE)
_NUMBER_SIGN = re.compile(r"(?<!\S)[#＃](?=\w)")


def cleaned(typed: str) -> str:
    """Raises ValidationError for a search that is not run."""
    words = re.sub(f"[{SPACES}]", " ", storable(typed)[:_LONGEST_SEARCH]).split()
    if len(words) > MOST_WORDS:
        raise ValidationError(_("A search may have up to %(count)d words.") % {"count": MOST_WORDS})
    return " ".join(words)


def words_of(typed: str) -> str:
    """People write an order's number with and without its sign."""
    return _NUMBER_SIGN.sub("", typed)


def has_words(column: str, words: str) -> Q:
    return Q(*(_has_word(column, word) for word in words.split()))


def _has_word(column: str, word: str) -> Q:
    """SQLite ignores case only in ASCII, and PostgreSQL only as far as its locale does."""
    if all(letter.isascii() or letter.lower() == letter.upper() for letter in word):
        return Q(**{f"{column}__icontains": word})
    cases = (sorted({letter, letter.lower(), letter.upper()}) for letter in word)
    return Q(**{f"{column}__regex": "".join(f"({'|'.join(map(re.escape, one))})" for one in cases)})


def ids_of(rows: QuerySet, column: str = "pk") -> Any:
    """For `__in`. A few ids are fetched, so that an index finds their rows. Many stay a subquery: reading a
    list in order then soon fills a page."""
    ids = rows.order_by().values_list(column, flat=True)
    first = list(ids[: _FEW + 1])
    return first if len(first) <= _FEW else ids


def newest_first(rows: QuerySet) -> QuerySet:
    """In the order of an index: one tenant's rows have one by time, and ids begin with the time."""
    is_one_tenant = len(tenants_in_scope() or ()) == 1
    return rows.order_by("-created_at", "-pk") if is_one_tenant else rows.order_by("-pk")


def chats_with_notes_saying(words: str) -> Any:
    by_people = ChatNote.objects.filter(Q(by_staff=True) | Q(edit__isnull=False))
    return ids_of(by_people.filter(has_words("text", words)), "chat_id")


class Named:
    """The people who have these words in their name, and what is theirs."""

    def __init__(self, words: str) -> None:
        self._words, self._found = words, dict[type[Model], Any]()

    def ids(self, model: type[Model]) -> Any:
        if model not in self._found:
            finders: dict[Any, Any] = {Contact: self._people, Chat: self._chats, Session: self._sessions}
            self._found[model] = finders[model]()
        return self._found[model]

    def _people(self) -> Any:
        return ids_of(
            with_linked(Contact.objects.filter(has_words("name", self._words), placeholder_for=None))
        )

    def _chats(self) -> Any:
        """Their own, and groups of that name. Not the groups that they are in, where most is others'."""
        people = self.ids(Contact)
        wrote_in = InboundMessage.objects.filter(sender__in=people).distinct()
        owned = Session.objects.filter(owner__in=people).distinct()
        theirs = Q(pk__in=ids_of(wrote_in, "chat_id")) | Q(pk__in=ids_of(owned, "chat_id"))
        is_shared = Q(chat_type=ChatType.GROUP, member_id="")
        named = ids_of(Chat.objects.filter(has_words("name", self._words)))
        return ids_of(Chat.objects.filter(Q(pk__in=named) | theirs & ~is_shared))

    def _sessions(self) -> Any:
        people = self.ids(Contact)
        wrote_in = ids_of(Message.objects.filter(sender__in=people).distinct(), "session_id")
        theirs = Q(owner__in=people) | Q(chat__in=self.ids(Chat)) | Q(pk__in=wrote_in)
        return ids_of(Session.objects.filter(theirs))


def _named(request: HttpRequest, words: str) -> Named:
    """The search of everything asks several lists about one name."""
    known: dict[str, Named] = vars(request).setdefault("named", {})
    return known.setdefault(words, Named(words))


class SearchingAdmin(ModelAdmin):
    said_field = ""  # a text that was said in the row's `chat`, to search as well
    searches_transcripts = False

    @property
    def search_help_text(self) -> Any:
        if self.said_field:
            return gettext_lazy("A name, words that were said, or an id")
        return gettext_lazy("A name or an id") if self._ways_to_a_person() else None

    def get_search_fields(self, request: HttpRequest) -> Any:
        """Without `=id`, which no index serves. Django shows the box only if there is some field."""
        has_box = self.search_fields or self._ways_to_a_person()
        return self._text_fields() or (("pk__exact",) if has_box else ())

    def get_search_results(self, request: HttpRequest, queryset: QuerySet, search_term: str) -> Any:
        try:
            typed = cleaned(search_term)
            return (self.matching(request, queryset, typed) if typed else queryset), False
        except ValidationError as error:
            messages.error(request, worded(" ".join(error.messages)))
            return queryset.none(), False

    def matching(self, request: HttpRequest, rows: QuerySet, typed: str) -> Any:
        ids, words = self.ids_like(rows, typed), words_of(typed)
        if ids and not _SHORT_ID.fullmatch(typed):
            return rows.filter(pk__in=ids)
        found = Q(pk__in=ids)
        for column, model in self._ways_to_a_person():
            named = _named(request, words).ids(model)
            theirs = Q(**{f"{column}__in": named})
            found |= self._by_id_if_few(theirs) if isinstance(named, list) and column != "pk" else theirs
        return rows.filter(found) | self.search_text(request, rows, words)

    def ids_like(self, rows: QuerySet, typed: str) -> list[Any]:
        """The rows that have this id, whole or as lists shorten it."""
        if (field := self.id_field()) is None:
            return []
        if short := _SHORT_ID.fullmatch(typed):
            wanted = {f"{field.name}__endswith": short[1].lower()}
        elif typed.startswith(f"{field.default.prefix}_"):
            wanted = {field.name: typed}
        else:
            return []
        return list(rows.filter(**wanted).order_by().values_list("pk", flat=True)[:_FEW])

    def id_field(self) -> Field | None:
        return next((one for one in self.opts.concrete_fields if isinstance(one.default, NewId)), None)

    def search_text(self, request: HttpRequest, rows: QuerySet, typed: str) -> Any:
        if self.said_field:
            return self._saying(where_allowed(rows, Right.READ_TRANSCRIPTS), typed)
        return super().get_search_results(request, rows, typed)[0] if self._text_fields() else rows.none()

    def skips_transcripts(self) -> bool:
        """Whether this user's search leaves out texts that another's would read."""
        return bool(self.said_field or self.searches_transcripts) and not may(Right.READ_TRANSCRIPTS)

    def _saying(self, rows: QuerySet, words: str) -> QuerySet:
        """The text has no index, so only the newest rows are read, and those of chats that the sessions'
        index names."""
        sessions = sessions_saying(where_allowed(Session.objects.all(), Right.READ_TRANSCRIPTS), words)
        chats = list(newest_first(sessions).values_list("chat_id", flat=True)[:_FEW])
        has_them = has_words(self.said_field, words)
        newest = self.model.objects.filter(pk__in=newest_first(rows).values("pk")[:_NEWEST_TEXTS])
        recent = list(newest.filter(has_them).values_list("pk", flat=True))
        return rows.filter(self._by_id_if_few(has_them & Q(chat__in=chats)) | Q(pk__in=recent))

    def _by_id_if_few(self, condition: Q) -> Q:
        """Beside a list's tenant, order and other conditions, a database would not use this one's index."""
        ids = ids_of(self.model.objects.filter(condition))
        return Q(pk__in=ids) if isinstance(ids, list) else condition

    def _text_fields(self) -> tuple[str, ...]:
        return tuple(name for name in self.search_fields if name != "=id")

    def _ways_to_a_person(self) -> list[tuple[str, type[Model]]]:
        model = self.opts.concrete_model
        if model in (Contact, Chat, Session):
            return [("pk", model)]
        keys = [(one.name, one.related_model) for one in self.opts.concrete_fields]
        direct = [key for key in keys if key[1] in (Contact, Chat)]
        has_chat = any(target is Chat for _name, target in direct)
        return direct + [key for key in keys if key[1] is Session and not has_chat]

    def _get_obj_does_not_exist_redirect(self, *args: Any) -> Any:
        """Django would leave for the dashboard."""
        raise Http404
