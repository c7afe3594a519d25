from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.approvals import OfTurnFilters
from sessions_app.api.common.base import TenantView
from sessions_app.api.common.lists import By, ByPerson
from sessions_app.api.common.operations import operation, page_of
from sessions_app.core.validation import Choice
from sessions_app.models import Feedback
from sessions_app.rules.permissions import Scope


class FeedbackSerializer(serializers.ModelSerializer):
    session_id = serializers.CharField(source="turn.session_id")
    turn_id = serializers.CharField()
    sender_id = serializers.CharField(source="sender.person_id", help_text="The contact who gave it.")

    class Meta:
        model = Feedback
        fields = ("id", "session_id", "turn_id", "sender_id", "rating", "created_at")


class FeedbackFilters(OfTurnFilters):
    rating = By(Choice(Feedback.Rating.values))
    sender_id = ByPerson()


class FeedbackList(TenantView):
    @operation(
        "List thumbs on answers",
        Scope.SESSIONS_READ,
        query=FeedbackFilters.query(),
        returns=page_of(FeedbackSerializer),
    )
    def get(self, request: Request) -> Response:
        return FeedbackFilters.list(
            request, Feedback.objects.select_related("turn", "sender"), FeedbackSerializer
        )
