"""The routes of what agents remember: a person's facts, a chat's facts, and recall."""

from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.chats import get_chat
from sessions_app.api.common.base import TenantView, require_scope
from sessions_app.api.common.lists import MAX_LIMIT, PageQuery, page, query_of
from sessions_app.api.common.lookups import get_or_404
from sessions_app.api.common.operations import operation, page_of
from sessions_app.api.contacts import get_contact
from sessions_app.conversations.memory import facts
from sessions_app.conversations.memory.scope import facts_seen_from
from sessions_app.conversations.people import by_staff
from sessions_app.conversations.search.recall import MOST_HITS, QUESTION_CHARS, USUAL_HITS, Period, recall
from sessions_app.conversations.serializers import MessageSerializer
from sessions_app.core.validation import Choice, LongText, Moment, StrictSerializer, TextOrNull, Word
from sessions_app.erasure.contacts import require_person
from sessions_app.models import Agent, Memory
from sessions_app.models.memory import FACT_CHARS
from sessions_app.rules.permissions import Scope


class MemorySerializer(serializers.ModelSerializer):
    is_private = serializers.BooleanField(help_text="True for a person's fact, and false for a group's.")
    contact_id = TextOrNull(source="contact.person_id", help_text="Whose it is, or who told the group.")
    chat_id = TextOrNull(help_text="Where it was learned.")
    agent = serializers.SerializerMethodField(help_text="Whose sessions it opens. Null means every agent's.")

    class Meta:
        model = Memory
        fields = ("id", "text", "is_private", "contact_id", "chat_id", "agent", "created_at", "updated_at")

    def get_agent(self, fact: Memory) -> str | None:
        agent = fact.chat.agent if fact.chat else fact.agent
        return agent.slug if agent else None


class MemoryQuery(PageQuery):
    limit = serializers.IntegerField(min_value=1, max_value=MAX_LIMIT, default=MAX_LIMIT)
    order = Choice(["asc", "desc"], default="asc")


class Fact(StrictSerializer):
    text = LongText(help_text=f"Up to {FACT_CHARS} characters.")


class PersonalFact(Fact):
    agent = Word(required=False, help_text="Without one, every agent of the tenant is told.")


class RecallQuery(StrictSerializer):
    q = serializers.CharField(max_length=QUESTION_CHARS, help_text="A question in ordinary words.")
    limit = serializers.IntegerField(min_value=1, max_value=MOST_HITS, default=USUAL_HITS)
    since = Moment(required=False)
    before = Moment(required=False)

    def validate(self, fields: dict[str, Any]) -> dict[str, Any]:
        if "since" in fields and "before" in fields and fields["since"] > fields["before"]:
            raise serializers.ValidationError({"since": "It is later than before."})
        return fields


class RecallSerializer(serializers.Serializer):
    data = MessageSerializer(many=True, help_text="Best first.")  # type: ignore[assignment]


class Recall(TenantView):
    @operation(
        "Search what a chat has said before", Scope.SESSIONS_READ, query=RecallQuery, returns=RecallSerializer
    )
    def get(self, request: Request, chat_id: str) -> Response:
        chat, query = get_chat(chat_id), RecallQuery.read(query_of(request))
        hits = recall(chat, query["q"], Period(query.get("since"), query.get("before")), query["limit"])
        return Response({"data": MessageSerializer([hit.message for hit in hits], many=True).data})


class _MemoryView(TenantView):
    """No fact's words go into the audit log, which outlives them."""

    def listed(self, known: QuerySet[Memory]) -> Response:
        rows = known.select_related("contact", "agent", "chat__agent")
        return page(rows, MemoryQuery.of(self.request), MemorySerializer)

    def added(self, fact: Memory) -> Response:
        self.audit("create", fact)
        return Response(MemorySerializer(fact).data, status=201)

    def changed(self, fact: Memory) -> Response:
        fact = by_staff.reword(fact, Fact.read(self.json_body())["text"])
        self.audit("change", fact)
        return Response(MemorySerializer(fact).data)

    def forgotten(self, fact: Memory) -> Response:
        facts.forget([fact])
        self.audit("forget", fact)
        return Response(status=204)

    def about(self, contact_id: str, also_needs: Scope) -> QuerySet[Memory]:
        """Facts are content, which the scopes of users do not cover."""
        contact = get_contact(contact_id)
        require_scope(self.key, also_needs)
        return facts.facts_about(contact)


class ContactMemories(_MemoryView):
    @operation(
        "List the facts about a contact (also needs sessions:read)",
        Scope.USERS_READ,
        query=MemoryQuery,
        returns=page_of(MemorySerializer),
    )
    def get(self, request: Request, contact_id: str) -> Response:
        return self.listed(self.about(contact_id, Scope.SESSIONS_READ))

    @operation(
        "Add a fact about a contact (also needs sessions:write)",
        Scope.USERS_WRITE,
        body=PersonalFact,
        returns=MemorySerializer,
        statuses=(201,),
    )
    def post(self, request: Request, contact_id: str) -> Response:
        contact = get_contact(contact_id)
        require_scope(self.key, Scope.SESSIONS_WRITE)
        require_person(contact)
        body, agent = PersonalFact.read(self.json_body()), None
        if "agent" in body and (agent := Agent.objects.filter(slug=body["agent"]).first()) is None:
            raise serializers.ValidationError({"agent": "No such agent."})
        return self.added(facts.give(contact, body["text"], agent))


class ContactMemory(_MemoryView):
    @operation(
        "Get a fact about a contact (also needs sessions:read)", Scope.USERS_READ, returns=MemorySerializer
    )
    def get(self, request: Request, contact_id: str, memory_id: str) -> Response:
        fact = get_or_404(self.about(contact_id, Scope.SESSIONS_READ), memory_id)
        return Response(MemorySerializer(fact).data)

    @operation(
        "Change a fact about a contact (also needs sessions:write)",
        Scope.USERS_WRITE,
        body=Fact,
        returns=MemorySerializer,
    )
    def patch(self, request: Request, contact_id: str, memory_id: str) -> Response:
        return self.changed(get_or_404(self.about(contact_id, Scope.SESSIONS_WRITE), memory_id))

    @operation(
        "Forget a fact about a contact (also needs sessions:write)", Scope.USERS_WRITE, statuses=(204,)
    )
    def delete(self, request: Request, contact_id: str, memory_id: str) -> Response:
        return self.forgotten(get_or_404(self.about(contact_id, Scope.SESSIONS_WRITE), memory_id))


class ChatMemories(_MemoryView):
    @operation(
        "List the facts that a chat sees",
        Scope.SESSIONS_READ,
        query=MemoryQuery,
        returns=page_of(MemorySerializer),
    )
    def get(self, request: Request, chat_id: str) -> Response:
        return self.listed(facts_seen_from(get_chat(chat_id)))

    @operation(
        "Add a fact as if the chat had told it",
        Scope.SESSIONS_WRITE,
        body=Fact,
        returns=MemorySerializer,
        statuses=(201,),
    )
    def post(self, request: Request, chat_id: str) -> Response:
        return self.added(by_staff.teach(get_chat(chat_id), Fact.read(self.json_body())["text"]))


class ChatMemory(_MemoryView):
    @operation("Get a fact that a chat sees", Scope.SESSIONS_READ, returns=MemorySerializer)
    def get(self, request: Request, chat_id: str, memory_id: str) -> Response:
        return Response(MemorySerializer(_seen_from(chat_id, memory_id)).data)

    @operation("Change a fact that a chat sees", Scope.SESSIONS_WRITE, body=Fact, returns=MemorySerializer)
    def patch(self, request: Request, chat_id: str, memory_id: str) -> Response:
        return self.changed(_seen_from(chat_id, memory_id))

    @operation("Forget a fact that a chat sees", Scope.SESSIONS_WRITE, statuses=(204,))
    def delete(self, request: Request, chat_id: str, memory_id: str) -> Response:
        return self.forgotten(_seen_from(chat_id, memory_id))


def _seen_from(chat_id: str, memory_id: str) -> Memory:
    return get_or_404(facts_seen_from(get_chat(chat_id)), memory_id)
