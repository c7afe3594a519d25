from django.db import transaction
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.common.base import TenantView
from sessions_app.api.common.lists import PageQuery, page
from sessions_app.api.common.lookups import get_or_404
from sessions_app.api.common.operations import operation, page_of
from sessions_app.core.errors import WrongState
from sessions_app.core.validation import Choice, Flag, StrictSerializer, TextOrNull
from sessions_app.models import Invitation, Membership
from sessions_app.rules.permissions import Scope
from sessions_app.tenants import invitations


class InvitationSerializer(serializers.ModelSerializer):
    note = TextOrNull()
    state = serializers.ChoiceField(Invitation.State.values)
    accepted_by = TextOrNull(help_text="The username of whoever joined.")

    class Meta:
        model = Invitation
        fields = (
            *("id", "note", "role", "reads_transcripts", "state"),
            *("created_at", "expires_at", "revoked_at", "accepted_at", "accepted_by"),
        )


class CreatedInvitationSerializer(InvitationSerializer):
    url = serializers.SerializerMethodField(help_text="The link to pass on. Shown only now.")

    class Meta:
        model = Invitation
        fields = (*InvitationSerializer.Meta.fields, "url")

    def get_url(self, invitation: Invitation) -> str:
        return str(self.context["url"])


class NewInvitation(StrictSerializer):
    note = serializers.CharField(
        required=False, allow_blank=True, max_length=200, help_text="Whom it is for."
    )
    role = Choice(Membership.Role.values, required=False, help_text="By default, viewer.")
    reads_transcripts = Flag(required=False)
    days = serializers.IntegerField(
        required=False,
        min_value=1,
        max_value=invitations.MOST_DAYS,
        help_text=f"Until it expires. By default, {invitations.USUAL_DAYS}.",
    )


class InvitationList(TenantView):
    @operation("List invitations", Scope.KEYS_READ, query=PageQuery, returns=page_of(InvitationSerializer))
    def get(self, request: Request) -> Response:
        return page(Invitation.objects.all(), PageQuery.of(request), InvitationSerializer)

    @operation(
        "Invite someone to the staff",
        Scope.ALL,
        body=NewInvitation,
        returns=CreatedInvitationSerializer,
        statuses=(201,),
    )
    @transaction.atomic
    def post(self, request: Request) -> Response:
        body = NewInvitation.read(self.json_body())
        days = body.pop("days", invitations.USUAL_DAYS)
        invitation = Invitation(tenant=self.tenant, made_with=self.key, **body)
        url = invitations.issue(invitation, days, request._request)
        self.audit("create", invitation, invitations.rights_in(invitation))
        return Response(CreatedInvitationSerializer(invitation, context={"url": url}).data, status=201)


class InvitationDetail(TenantView):
    @operation("Get an invitation", Scope.KEYS_READ, returns=InvitationSerializer)
    def get(self, request: Request, invitation_id: str) -> Response:
        return Response(InvitationSerializer(get_or_404(Invitation.objects.all(), invitation_id)).data)

    @operation("Revoke an invitation", Scope.ALL, statuses=(204,))
    @transaction.atomic
    def delete(self, request: Request, invitation_id: str) -> Response:
        invitation = get_or_404(Invitation.objects.locked(), invitation_id)
        if invitation.state == Invitation.State.ACCEPTED:
            raise WrongState("already_accepted", "It was accepted. Take the person off the staff instead.")
        if invitation.state == Invitation.State.OPEN:
            invitations.revoke(invitation)
            self.audit("revoke", invitation)
        return Response(status=204)
