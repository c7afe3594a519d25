"""What we take from a response: a bounded body and no cookie."""

from collections.abc import AsyncIterator, Iterator
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx2


def no_cookies() -> CookieJar:
    return CookieJar(DefaultCookiePolicy(allowed_domains=[]))


def capped(response: httpx2.Response, max_bytes: int) -> httpx2.Response:
    """Decompressed here, so that the cap counts what will be held in memory."""
    headers = response.headers.copy()
    if headers.pop("Content-Encoding", None):
        headers.pop("Content-Length", None)
    return httpx2.Response(
        response.status_code,
        headers=headers,
        stream=_CappedStream(response, max_bytes),
        extensions=response.extensions,
    )


class _CappedStream(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, max_bytes: int) -> None:
        self._response = response
        self._max_bytes = max_bytes
        self._received = 0

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._response.iter_bytes():
            yield self._counted(chunk)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._response.aiter_bytes():
            yield self._counted(chunk)

    def close(self) -> None:
        self._response.close()

    async def aclose(self) -> None:
        await self._response.aclose()

    def _counted(self, chunk: bytes) -> bytes:
        self._received += len(chunk)
        if self._received > self._max_bytes:
            raise httpx2.ReadError(f"The response is larger than {self._max_bytes} bytes")
        return chunk
