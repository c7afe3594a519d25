"""Finding all of a person's data. Higher apps add their own through `PARTS`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from django.db.models import Exists, OuterRef, Q, QuerySet

from sessions_app.attachments.showing import clean_name
from sessions_app.models import Attachment, Chat, ChatType, Contact, InboundMessage, Message, Session
from sessions_app.retention.removal import descendants


@dataclass
class Footprint:
    contact: Contact
    names: set[str] = field(default_factory=set)
    user_ids: set[str] = field(default_factory=set)  # on their platforms
    channels: set[str] = field(default_factory=set)  # slugs
    chats: set[str] = field(default_factory=set)  # every chat that holds any of their data
    own_chats: set[str] = field(default_factory=set)  # those in which nobody else speaks
    own_sessions: set[str] = field(default_factory=set)
    shared_sessions: set[str] = field(default_factory=set)
    other_ids: set[str] = field(default_factory=set)  # of their rows in the apps above

    @property
    def shared_chats(self) -> set[str]:
        return self.chats - self.own_chats

    @property
    def inbound(self) -> QuerySet[InboundMessage]:
        return InboundMessage.objects.filter(sender=self.contact)

    @property
    def messages(self) -> QuerySet[Message]:
        return Message.objects.filter(sender=self.contact)

    @property
    def quotes(self) -> QuerySet[Attachment]:
        """Quotes of this person in their channels' groups. Matched by name, since a quote stores no author
        id."""
        return Attachment.objects.filter(
            kind=Attachment.Kind.QUOTE,
            quotes_agent=False,
            name__in=self.names,
            inbound__chat__channel__in=self.channels,
            inbound__chat__chat_type=ChatType.GROUP,
        )

    def add_name(self, name: str) -> None:
        self.names |= {clean_name(name)} - {""}


Section = tuple[str, QuerySet]


@dataclass(frozen=True)
class Part:
    """An app's share of a contact's export and erasure."""

    find_chats: Callable[[Footprint], None]
    find_rows: Callable[[Footprint], None]  # once `own_chats` is known
    export: Callable[[Footprint], Iterable[Section]]
    # runs with chats and sessions locked, before this app deletes its rows
    erase: Callable[[Footprint], None]


PARTS: list[Part] = []


def footprint_of(contact: Contact) -> Footprint:
    found = Footprint(contact)
    found.add_name(contact.name)
    for part in PARTS:
        part.find_chats(found)
    found.chats |= ids(found.inbound, "chat_id") | ids(contact.sessions.all(), "chat_id")
    found.chats |= ids(found.messages, "session__chat_id")
    found.own_chats = ids(_own_among(found.chats, contact))
    found.chats |= ids(found.quotes, "inbound__chat_id")
    found.own_sessions = ids(
        Session.objects.filter(Q(chat__in=found.own_chats) | Q(chat=None, owner=contact))
    )
    for part in PARTS:
        part.find_rows(found)
    found.own_sessions |= descendants(found.own_sessions, Session.Link.CONTINUE, Session.Link.SPAWN)
    shared = ids(Session.objects.filter(chat__in=found.shared_chats)) | ids(found.messages, "session_id")
    found.shared_sessions = (shared | descendants(shared, Session.Link.CONTINUE)) - found.own_sessions
    return found


def ids(rows: QuerySet, column: str = "pk") -> set[str]:
    return set(rows.order_by().values_list(column, flat=True).distinct()) - {None}


def _own_among(chat_ids: set[str], contact: Contact) -> QuerySet[Chat]:
    """An API caller can put several people in one direct chat, which is then shared."""
    others = InboundMessage.objects.filter(chat=OuterRef("pk"), sender__isnull=False).exclude(sender=contact)
    appended = Message.objects.filter(session__chat=OuterRef("pk"), sender__isnull=False).exclude(
        sender=contact
    )
    private = Q(chat_type=ChatType.DM) | ~Q(member_id="")
    return Chat.objects.filter(private, ~Exists(others), ~Exists(appended), pk__in=chat_ids)
