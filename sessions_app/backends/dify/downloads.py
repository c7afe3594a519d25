"""The files of an answer. Only Dify's own signed links are fetched, and only their path is the app's to
choose: the host follows from `base_url`."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import httpx2
from django.conf import settings as django_settings

from sessions_app.backends.base import BackendError, Completion, Failure, File, LeftOut, ModelSettings
from sessions_app.backends.connection import request
from sessions_app.backends.failures import error_from_exception
from sessions_app.backends.loose_json import as_text
from sessions_app.backends.replies.partial_reply import MAX_ANSWER_CHARACTERS
from sessions_app.outbound.effort import make_room

_MOST_FILES, _MOST_BYTES = 20, 64 * 1024 * 1024
_FILES_HOST_OF = {"api.dify.ai": "upload.dify.ai"}
_OWN_LINK = re.compile(
    r"(?:https?://[^\s?#]{1,300}?)?"
    r"(?P<path>/files/(?:tools/[0-9a-f-]{36}\.\w{1,10}|[0-9a-f-]{36}/(?:file|image)-preview))"
    r"\?(?=[^#]*\bsign=)(?P<query>[\w=&%.-]{1,500})",
    re.ASCII,
)
_MARKDOWN_LINK = re.compile(r"(?P<image>!?)\[(?P<label>[^\[\]\n]{0,1000})\]\((?P<url>[^\s()]{1,1000})\)")


def with_files(
    settings: ModelSettings,
    completion: Completion,
    listed: Sequence[Mapping[str, Any]],
    ours: Collection[str],
) -> Completion:
    """`listed` are the files that events named, and `ours` the ids of what we uploaded for this message."""
    downloads, text = _Downloads(settings), completion.text
    for file in listed:
        url = as_text(file.get("url"))
        if not url or any(as_text(file.get(key)) in ours for key in ("upload_file_id", "related_id")):
            continue
        if link := _OWN_LINK.fullmatch(url):
            downloads.take(link, as_text(file.get("filename")))
        elif url.startswith(("http://", "https://")) and url not in text:
            text += f"\n\n{url}"

    def without_link(found: re.Match[str]) -> str:
        """It would stop working within minutes."""
        link = _OWN_LINK.fullmatch(found["url"])
        if not (link and downloads.take(link, found["label"] if "." in found["label"][-6:] else "")):
            return found[0]
        return "" if found["image"] or found["label"] == found["url"] else found["label"]

    text = _MARKDOWN_LINK.sub(without_link, text).strip()
    if not (text or downloads.files):
        raise BackendError(Failure.EMPTY_ANSWER, "The Dify app gave no answer.", usage=completion.usage)
    return replace(
        completion,
        text=text[:MAX_ANSWER_CHARACTERS],
        cut_off=completion.cut_off or len(text) > MAX_ANSWER_CHARACTERS,
        attachments=list(downloads.files.values())[: _MOST_FILES + 1],
    )


class _Downloads:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings, self._bytes = settings, 0
        self.files: dict[str, File | LeftOut] = {}  # by path, since each mention has a new signature

    def take(self, link: re.Match[str], name: str) -> bool:
        if (path := link["path"]) not in self.files:
            try:
                self.files[path] = self._download(path, link["query"], name)
            except Exception as exception:
                self.files[path] = LeftOut(
                    f"Dify did not hand it over ({error_from_exception(exception).detail})"
                )
        return isinstance(self.files[path], File)

    def _download(self, path: str, query: str, name: str) -> File | LeftOut:
        if len(self.files) >= _MOST_FILES:
            return LeftOut(f"a turn takes at most {_MOST_FILES} files")
        base = httpx2.URL(self._settings.base_url)
        url = base.copy_with(
            host=_FILES_HOST_OF.get(base.host, base.host),
            path=base.path.rstrip("/").removesuffix("/v1") + path,
            query=query.encode(),
        )
        limit = min(django_settings.THROUGHLINE_MAX_ATTACHMENT_BYTES, _MOST_BYTES - self._bytes)
        content = bytearray()
        # The link is signed, so it needs no key. A proxy in front of Dify may want its headers.
        headers = {
            "User-Agent": "Throughline",
            **(self._settings.extra_headers if url.host == base.host else {}),
        }
        with request(self._settings, "GET", url, b"", headers) as response:
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > limit:
                    return LeftOut(f"it is larger than the limit of {limit:,} bytes")
                make_room(len(content))
        self._bytes += len(content)
        ending = path.rpartition(".")[2] if "." in path else ""
        media_type = response.headers.get("Content-Type", "").partition(";")[0]
        return File(name or (ending and f"file.{ending}"), media_type, bytes(content))
