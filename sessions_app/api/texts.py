"""The texts that chat users see, and the tenant's own words for them."""

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.common.base import TenantView
from sessions_app.api.common.operations import operation
from sessions_app.core.validation import Flag, StrictSerializer
from sessions_app.rules.permissions import Scope
from sessions_app.tenants.rewording import Wordings, reword
from sessions_app.texts.catalogue import GROUPS, TEXTS
from sessions_app.texts.samples import preview
from sessions_app.texts.showing import Shown, shown_to
from sessions_app.texts.speaking import speaking_for


class PlaceholderSerializer(serializers.Serializer):
    name = serializers.CharField()
    sample = serializers.CharField()
    is_required = serializers.BooleanField()


class TextSerializer(serializers.Serializer):
    key = serializers.CharField(source="text.key")
    group = serializers.CharField()
    when = serializers.CharField(source="text.when")
    default = serializers.CharField(help_text="In the tenant's language.")
    text = serializers.CharField(source="wording", allow_null=True, help_text="Null while it is the default.")
    preview = serializers.CharField(help_text="What is in force, with sample values.")
    placeholders = PlaceholderSerializer(many=True)
    max_length = serializers.IntegerField(source="text.shape.most_chars")
    is_one_line = serializers.BooleanField(source="text.shape.is_one_line")


class TextListSerializer(serializers.Serializer):
    data = TextSerializer(many=True)  # type: ignore[assignment]


class TextQuery(StrictSerializer):
    reworded = Flag(required=False, allow_null=True)


class TextChanges(StrictSerializer):
    texts = Wordings(default=dict, help_text="Wordings by key. Null stands for the default.")


class TextPreviewsSerializer(serializers.Serializer):
    previews = serializers.DictField(child=serializers.CharField())


class TextList(TenantView):
    @operation("List chat users' texts", Scope.CONFIG_READ, query=TextQuery, returns=TextListSerializer)
    def get(self, request: Request) -> Response:
        wanted = TextQuery.read(request.query_params.dict()).get("reworded")
        shown = shown_to(self.tenant, [text for group in GROUPS for text in group.texts])
        return _listed([one for one in shown if wanted in (None, one.wording is not None)])

    @operation("Reword or restore texts", Scope.CONFIG_WRITE, body=TextChanges, returns=TextListSerializer)
    def patch(self, request: Request) -> Response:
        wordings = TextChanges.read(self.json_body())["texts"]
        reword(self.tenant, wordings, f"API key {self.key.name}")
        return _listed(shown_to(self.tenant, [TEXTS[key] for key in wordings]))


class TextPreview(TenantView):
    @operation("Preview wordings", Scope.CONFIG_READ, body=TextChanges, returns=TextPreviewsSerializer)
    def post(self, request: Request) -> Response:
        wordings = TextChanges.read(self.json_body())["texts"]
        with speaking_for(self.tenant):
            previews = {key: preview(self.tenant, TEXTS[key], wording) for key, wording in wordings.items()}
        return Response({"previews": previews})


def _listed(shown: list[Shown]) -> Response:
    return Response({"data": TextSerializer(shown, many=True).data})
