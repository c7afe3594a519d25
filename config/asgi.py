"""HTTP goes to the WSGI application on a pool of threads, which is about twice as fast as Django's
ASGI handler with the usual middleware."""

from a2wsgi import WSGIMiddleware
from channels.routing import ProtocolTypeRouter

from config.wsgi import application as wsgi_application

# isort: split
# Django is set up from here on.
from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings

from config.gateway import Gateway


class NoSuchSocket(AsyncWebsocketConsumer):
    async def connect(self) -> None:
        await self.close()


gateway = Gateway(WSGIMiddleware(wsgi_application, workers=settings.THROUGHLINE_WEB_THREADS))  # type: ignore[arg-type]
application = ProtocolTypeRouter({"http": gateway, "websocket": NoSuchSocket.as_asgi()})
