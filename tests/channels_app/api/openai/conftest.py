"""The official client, with the application behind it and no socket between."""

import asyncio
import contextvars
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import openai
import pytest
from a2wsgi import WSGIMiddleware
from django.db import connection

from config.web.gateway import Gateway
from config.wsgi import application
from tests.support.unscoped import unscoped


class Wire(httpx2.BaseTransport):
    """Calls the gateway on a loop of its own. `meanwhile` runs once the view has returned."""

    def __init__(self, workers):
        self.meanwhile = workers.run
        self.requests = []
        self.timeouts = 0  # so many of the next requests are given up by the client
        self._wsgi = WSGIMiddleware(application, workers=2)
        self._viewed = threading.Semaphore(0)
        self.gateway = Gateway(self._app)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()

    async def _app(self, *arguments):
        await self._wsgi(*arguments)
        self._viewed.release()

    def handle_request(self, request):
        self.requests.append(request)
        incoming, outgoing = asyncio.Queue(), queue.Queue()
        incoming.put_nowait({"type": "http.request", "body": request.read()})
        scope = {
            "type": "http",
            "http_version": "1.1",
            "method": request.method,
            "path": request.url.path,
            "query_string": b"",
            "headers": [(name.lower(), value) for name, value in request.headers.raw],
        }

        async def send(event):
            outgoing.put(event)

        call = self.gateway(scope, incoming.get, send)
        served = contextvars.Context().run(asyncio.run_coroutine_threadsafe, call, self._loop)
        assert self._viewed.acquire(timeout=20)
        if self.timeouts:
            self.timeouts -= 1
            self._loop.call_soon_threadsafe(incoming.put_nowait, {"type": "http.disconnect"})
            self.meanwhile()
            served.result(20)
            raise httpx2.ReadTimeout("")
        self.meanwhile()

        def body():
            while True:
                event = outgoing.get(timeout=20)
                yield event.get("body", b"")
                if not event.get("more_body"):
                    return served.result(20)

        start = outgoing.get(timeout=20)
        return httpx2.Response(start["status"], headers=start["headers"], content=body())

    def stop(self):
        async def cancel_the_rest():
            for task in (rest := asyncio.all_tasks() - {asyncio.current_task()}):
                task.cancel()
            await asyncio.gather(*rest, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(cancel_the_rest(), self._loop).result(20)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._wsgi.executor.shutdown()


def client_on(transport, key):
    http = httpx2.Client(transport=transport, trust_env=False)
    return openai.OpenAI(base_url="http://localhost/v1", api_key=key, http_client=http)


@pytest.fixture
def wire(workers):
    wire = Wire(workers)
    yield wire
    wire.stop()


@pytest.fixture
def client(api, wire, monkeypatch):
    monkeypatch.setattr(openai.OpenAI, "_sleep_for_retry", lambda *args, **kwargs: None)
    return client_on(wire, api.key)


@pytest.fixture
def ask(client):
    def ask(text="hi", **fields):
        messages = [{"role": "user", "content": text}]
        return client.chat.completions.create(**{"model": "main", "messages": messages} | fields)

    return ask


@pytest.fixture
def over_wsgi(api):
    """Starts `use(client)` on a thread, against the plain WSGI application."""

    def run(use):
        try:
            return use(client_on(httpx2.WSGITransport(application), api.key))
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool:
        yield lambda use: pool.submit(unscoped, run, use)
