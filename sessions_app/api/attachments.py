"""Downloading an attachment: by the API, the admin or a link."""

import io
import re
from contextlib import nullcontext

from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase
from django.utils import translation
from django.views.decorators.http import require_safe
from rest_framework.request import Request

from sessions_app.api.common.base import TenantView
from sessions_app.api.common.lookups import get_or_404
from sessions_app.api.common.operations import operation
from sessions_app.api.common.problems import not_found
from sessions_app.attachments.for_staff import picture_type
from sessions_app.attachments.links import linked_id
from sessions_app.core import storage
from sessions_app.models import Attachment
from sessions_app.models.base import without_erased
from sessions_app.rules.permissions import Scope
from sessions_app.scoping import all_tenants
from sessions_app.texts.speaking import say, speaking_for

# The file is untrusted, so browsers must not run it as a page of our origin.
_SAFE_DOWNLOAD_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'none'; sandbox",
    "Cache-Control": "private, no-store",
}
_RUNS = re.compile("script|css|html|[/+]xml")


def download(attachment: Attachment, *, shows_pictures: bool = False) -> FileResponse | None:
    """None if the file is gone."""
    if (content := storage.read(attachment.stored_name)) is None:
        return None
    name = attachment.name or attachment.pk + attachment.extension
    is_shown = shows_pictures and picture_type(content) == attachment.media_type
    response = FileResponse(
        io.BytesIO(content),
        as_attachment=not is_shown,
        filename=attachment.file_name if attachment.origin == Attachment.Origin.SENT else name,
        # A page of ours could load a script or a style sheet even if it is marked as a download.
        content_type="application/octet-stream"
        if _RUNS.search(attachment.media_type)
        else attachment.media_type,
        headers=_SAFE_DOWNLOAD_HEADERS,
    )
    response.block_size = 256 * 1024  # each block is a hand-over between threads, and Django's are 4 kB
    return response


@require_safe
def linked_file(request: HttpRequest, token: str) -> HttpResponseBase:
    """An expiring link. It needs no key."""
    with all_tenants():
        rows = without_erased(Attachment.objects.filter(tenant__suspended_at=None).exclude(stored_name=""))
        attachment = rows.filter(pk=pk).first() if (pk := linked_id(token)) else None
    response: HttpResponseBase | None = download(attachment, shows_pictures=True) if attachment else None
    if response is None:
        gone = _link_is_gone(request, token)
        response = HttpResponse(gone, "text/plain; charset=utf-8", 404, headers=_SAFE_DOWNLOAD_HEADERS)
    response["Referrer-Policy"], response["X-Robots-Tag"] = "no-referrer", "noindex"
    return response


def _link_is_gone(request: HttpRequest, token: str) -> str:
    """In the tenant's words, if the file is still on record. The default follows the browser."""
    with all_tenants():
        rows = without_erased(Attachment.objects.select_related("tenant"))
        file = rows.filter(pk=pk).first() if (pk := linked_id(token, even_expired=True)) else None
    language = translation.get_language_from_request(request)
    with speaking_for(file.tenant) if file else nullcontext(), translation.override(language):
        return say("sent_file_expired")


class AttachmentContent(TenantView):
    @operation("Download an attachment", Scope.SESSIONS_READ, responses={(200, "*/*"): bytes})
    def get(self, request: Request, attachment_id: str) -> FileResponse:
        attachment = get_or_404(Attachment.objects.exclude(stored_name=""), attachment_id)
        if (response := download(attachment)) is None:
            raise not_found("attachment")
        return response
