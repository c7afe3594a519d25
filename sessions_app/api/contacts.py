from django.db.models import QuerySet
from django.http import FileResponse
from drf_spectacular.types import OpenApiTypes
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.common.base import TenantView, require_scope
from sessions_app.api.common.lists import By, Filters
from sessions_app.api.common.lookups import get_or_404
from sessions_app.api.common.operations import operation, page_of
from sessions_app.api.common.problems import not_found
from sessions_app.conversations.chats import rename_contact
from sessions_app.conversations.people import links
from sessions_app.conversations.people.persons import person_ids
from sessions_app.conversations.serializers import ContactSerializer
from sessions_app.core.text import one_line
from sessions_app.core.validation import Flag, Moment, StrictSerializer
from sessions_app.erasure.contacts import erase_contact, erasure_of
from sessions_app.erasure.export import export_file
from sessions_app.models import Contact
from sessions_app.models.base import without_erased
from sessions_app.models.chat import NAME_CHARS
from sessions_app.rules.permissions import Scope


class ContactDetailSerializer(ContactSerializer):
    linked_ids = serializers.SerializerMethodField(help_text="The own ids of the contacts that joined it.")

    class Meta:
        model = Contact
        fields = (*ContactSerializer.Meta.fields, "linked_ids", "created_at")

    def get_linked_ids(self, contact: Contact) -> list[str]:
        return sorted(one.pk for one in contact.merged.all())


class ErasureSerializer(serializers.Serializer):
    id = serializers.CharField(source="contact_id")
    deleted_chats = serializers.IntegerField()
    deleted_sessions = serializers.IntegerField()
    shared_chats = serializers.IntegerField()
    finished_at = serializers.DateTimeField(allow_null=True)


class ContactFilters(Filters):
    q = By(serializers.CharField(allow_blank=True, max_length=NAME_CHARS), method="named")
    is_placeholder = By(Flag(), "placeholder_for", lookup_expr="isnull", exclude=True)
    created_since = By(Moment(), "created_at", lookup_expr="gte")
    created_before = By(Moment(), "created_at", lookup_expr="lt")

    def named(self, people: QuerySet[Contact], name: str, words: str) -> QuerySet[Contact]:
        return people.filter(pk__in=person_ids(Contact.objects.filter(name__icontains=words)))


class ContactChange(StrictSerializer):
    name = serializers.CharField(max_length=NAME_CHARS, required=False)


class Joining(StrictSerializer):
    contact_id = serializers.CharField(help_text="The contact that joins, with all that are linked to it.")


class ContactList(TenantView):
    @operation(
        "List and search contacts",
        Scope.USERS_READ,
        query=ContactFilters.query(),
        returns=page_of(ContactDetailSerializer),
    )
    def get(self, request: Request) -> Response:
        people = Contact.objects.filter(merged_into=None).prefetch_related("merged")
        return ContactFilters.list(request, people, ContactDetailSerializer, cursors=Contact.objects.all())


class ContactDetail(TenantView):
    @operation("Get a contact", Scope.USERS_READ, returns=ContactDetailSerializer)
    def get(self, request: Request, contact_id: str) -> Response:
        return Response(ContactDetailSerializer(get_contact(contact_id)).data)

    @operation("Rename a contact", Scope.USERS_WRITE, body=ContactChange, returns=ContactDetailSerializer)
    def patch(self, request: Request, contact_id: str) -> Response:
        contact, body = get_contact(contact_id), ContactChange.read(self.json_body())
        if "name" in body:
            rename_contact(contact, one_line(body["name"], NAME_CHARS))
        return Response(ContactDetailSerializer(get_contact(contact_id)).data)


class ContactMerge(TenantView):
    @operation(
        "Link another contact to this one (also needs sessions:read)",
        Scope.USERS_WRITE,
        body=Joining,
        returns=ContactDetailSerializer,
    )
    def post(self, request: Request, contact_id: str) -> Response:
        contact = get_contact(contact_id)
        require_scope(self.key, Scope.SESSIONS_READ)  # each can then read the other's conversations
        other_id = Joining.read(self.json_body())["contact_id"]
        if (other := without_erased(Contact.objects.filter(pk=other_id)).first()) is None:
            raise serializers.ValidationError({"contact_id": "No such contact."})
        if links.link(contact, other):
            self.audit("link", contact, other.pk)
        return Response(ContactDetailSerializer(contact).data)


class ContactUnlink(TenantView):
    @operation("Part a contact from those linked with it", Scope.USERS_WRITE, returns=ContactDetailSerializer)
    def post(self, request: Request, contact_id: str) -> Response:
        unlink(self, contact := get_contact(contact_id))
        return Response(ContactDetailSerializer(contact).data)


class ContactExport(TenantView):
    @operation(
        "Export all of a contact's data (also needs sessions:read)",
        Scope.USERS_READ,
        returns=OpenApiTypes.OBJECT,
    )
    def get(self, request: Request, contact_id: str) -> FileResponse:
        contact = get_contact(contact_id)
        require_scope(self.key, Scope.SESSIONS_READ)
        response = export_file(contact)
        self.audit("export", contact)
        return response


class ContactErasure(TenantView):
    @operation("See whether a contact's erasure has finished", Scope.USERS_READ, returns=ErasureSerializer)
    def get(self, request: Request, contact_id: str) -> Response:
        if (erasure := erasure_of(contact_id)) is None:
            raise not_found("erasure")
        return Response(ErasureSerializer(erasure).data)


class ContactErase(TenantView):
    @operation(
        "Erase a contact (also needs sessions:write)",
        Scope.USERS_WRITE,
        returns=ErasureSerializer,
        statuses=(200, 202),
    )
    def post(self, request: Request, contact_id: str) -> Response:
        if (contact := Contact.objects.filter(pk=contact_id).first()) is None:  # hidden or not
            raise not_found("contact")
        require_scope(self.key, Scope.SESSIONS_WRITE)
        StrictSerializer.read(self.json_body())  # an option that we do not know must not be ignored here
        erasure = erase_contact(contact)
        self.audit("erase", contact)
        return Response(ErasureSerializer(erasure).data, status=200 if erasure.finished_at else 202)


def unlink(view: TenantView, contact: Contact) -> None:
    StrictSerializer.read(view.json_body())  # a body that names another contact must not part this one
    if others := links.unlink(contact):
        view.audit("unlink", contact, others[0].person_id)


def get_contact(contact_id: str) -> Contact:
    return get_or_404(Contact.objects.all(), contact_id)
