"""HTTP goes to the WSGI application on a pool of threads, which is about twice as fast as Django's
ASGI handler with the usual middleware."""

from typing import Any

from a2wsgi import WSGIMiddleware
from channels.routing import ProtocolTypeRouter, URLRouter
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from config.wsgi import application as wsgi_application

# isort: split
# Django is set up from here on.
from django.conf import settings
from django.urls import re_path

from channels_app.api.socket.consumer import EventSocket, NoSuchSocket
from channels_app.web.socket import VisitorSocket
from config.web.admission import Admission
from config.web.gateway import Gateway
from config.web.one_trip import OneTrip
from config.web.probes import PROBES
from sessions_app.core.lanes import Lane

_threads = settings.THROUGHLINE_WEB_THREADS
_requests: Any = WSGIMiddleware(wsgi_application)  # type: ignore[arg-type]
_requests.executor = Lane("requests", _threads, reserve=32, connections_for_each=max(_threads // 2, 1))
# Webhooks have threads of their own, which never wait for another server. Their transactions are short, and
# half as many connections would cost a busy tenant a sixth of its rate.
_hooks = Lane("hooks", _threads, reserve=16, connections_for_each=_threads)
gateway = Gateway(_requests, for_webhooks=OneTrip(wsgi_application, _hooks))
_admission = Admission(gateway)
sockets = URLRouter(
    [
        re_path(r"^ws/v1/events/?\Z", EventSocket.as_asgi()),
        re_path(r"^chat/([\w-]+)/([\w-]+)/socket\Z", VisitorSocket.as_asgi()),
        re_path("", NoSuchSocket.as_asgi()),
    ]
)
# With threads of their own, so that a slow database can neither fail /healthz nor let probes use up the rest.
_probes = {path: WSGIMiddleware(wsgi_application, workers=1) for path in PROBES}  # type: ignore[arg-type]


async def http(scope: Any, receive: Any, send: Any) -> None:
    await _probes.get(scope["path"].removesuffix("/"), _admission)(scope, receive, send)


application = ProxyHeadersMiddleware(
    ProtocolTypeRouter({"http": http, "websocket": sockets}), settings.THROUGHLINE_TRUSTED_PROXIES
)
