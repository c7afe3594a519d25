"""Uploading a file, and naming uploads in other requests."""

import io
from contextlib import AbstractContextManager
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.core.files.uploadhandler import FileUploadHandler, MemoryFileUploadHandler
from django.db.models import Count, Sum
from django.http import HttpRequest
from django.http.multipartparser import MultiPartParser, MultiPartParserError
from drf_spectacular.types import OpenApiTypes
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sessions_app.api.common.base import TenantView
from sessions_app.api.common.bodies import read_body, too_large
from sessions_app.api.common.operations import operation
from sessions_app.attachments.limits import MAX_FILES_PER_MESSAGE, MAX_UNUSED_BYTES, MAX_UNUSED_UPLOADS
from sessions_app.attachments.staging import UPLOAD_HOURS, Stage, unused_uploads
from sessions_app.backends.base import File
from sessions_app.core.errors import Problem
from sessions_app.core.validation import ExternalId, StrictSerializer
from sessions_app.models import ApiKey, Attachment, OperatorKey
from sessions_app.rules.permissions import Scope

_FORM = "multipart/form-data"
_AS_A_FORM = {"type": "object", "properties": {"file": {"type": "string", "format": "binary"}}}
_SAYS_NOTHING = ("application/x-www-form-urlencoded", "")  # the first is curl's label for any body


def upload_ids() -> serializers.ListField:
    return serializers.ListField(
        child=ExternalId(), max_length=MAX_FILES_PER_MESSAGE, default=list, help_text="Ids of uploads."
    )


def require_text_or_files(fields: dict[str, Any]) -> dict[str, Any]:
    if not (fields["text"].strip() or fields["attachments"]):
        raise serializers.ValidationError(
            {"text": "May not be blank or missing, unless there are attachments."}
        )
    return fields


class UploadQuery(StrictSerializer):
    name = ExternalId(default="", help_text="The file's name, in place of the form's.")


class UploadSerializer(serializers.Serializer):
    id = serializers.CharField()
    name = serializers.CharField(source="file_name")
    media_type = serializers.CharField()
    size = serializers.IntegerField()
    expires_at = serializers.SerializerMethodField()

    def get_expires_at(self, upload: Attachment) -> datetime:
        return upload.created_at + timedelta(hours=UPLOAD_HOURS)


class Uploads(TenantView):
    def admit(self, key: ApiKey | OperatorKey, scope: str) -> AbstractContextManager[None]:
        """Staff's tools and external agents upload too, and need not be allowed to talk to an agent."""
        writes_sessions = isinstance(key, ApiKey) and key.allows(Scope.SESSIONS_WRITE)
        return super().admit(key, Scope.SESSIONS_WRITE if writes_sessions else scope)

    @operation(
        "Upload a file, with this scope or sessions:write",
        Scope.MESSAGES,
        body={_FORM: _AS_A_FORM, "application/octet-stream": OpenApiTypes.BINARY},
        query=UploadQuery,
        returns=UploadSerializer,
        statuses=(201,),
    )
    def post(self, request: Request) -> Response:
        file = _file_in(request._request, UploadQuery.read(request.query_params.dict())["name"])
        if len(file.content) > (limit := settings.THROUGHLINE_MAX_ATTACHMENT_BYTES):
            raise too_large("The file", limit)
        if not file.content:
            raise serializers.ValidationError({"file": "The file is empty."})
        _require_room_for(file)
        upload = Stage(self.tenant.pk).add(file, Attachment.Origin.UPLOAD)
        return Response(UploadSerializer(upload).data, status=201)


class _InMemory(MemoryFileUploadHandler):
    """Whatever its size, since the body is there already."""

    def handle_raw_input(self, *args: Any, **kwargs: Any) -> None:
        self.activated = True


def _file_in(request: HttpRequest, name: str) -> File:
    body, media_type = read_body(request), request.content_type or ""
    if media_type != _FORM:
        return File(name, "" if media_type in _SAYS_NOTHING else media_type, body)
    handlers: list[FileUploadHandler] = [_InMemory()]
    try:
        _, by_field = MultiPartParser(request.META, io.BytesIO(body), handlers, "utf-8").parse()
    except MultiPartParserError:
        raise serializers.ValidationError({"file": f"The body is not valid {_FORM}."}) from None
    files = [file for _, same_field in by_field.lists() for file in same_field]
    if len(files) != 1:
        raise serializers.ValidationError({"file": f"Send one file with a name. The form has {len(files)}."})
    return File(name or files[0].name or "", files[0].content_type or "", files[0].read())


def _require_room_for(file: File) -> None:
    unused = unused_uploads().aggregate(count=Count("pk"), size=Sum("size", default=0))
    if unused["count"] >= MAX_UNUSED_UPLOADS or unused["size"] + len(file.content) > MAX_UNUSED_BYTES:
        limits = f"{MAX_UNUSED_UPLOADS:,} files or {MAX_UNUSED_BYTES:,} bytes"
        detail = f"Unused uploads are at their limit of {limits}. Use some, or wait until they expire."
        raise Problem(429, "too_many_uploads", detail)
