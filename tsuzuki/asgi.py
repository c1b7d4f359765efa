"""The ASGI application. `tsuzuki serve` runs it, once the installation has been checked."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import django_htmx
from channels.routing import ProtocolTypeRouter, URLRouter
from django.conf import settings
from django.core.handlers.asgi import ASGIHandler
from django.urls import path, re_path
from servestatic import ServeStaticASGI

from chat.turn.admission import busy
from chat.widget.consumer import WidgetConsumer
from tsuzuki.body_limits import BodyLimit
from tsuzuki.lifespan import lifespan

_django = ASGIHandler()


async def _pages(scope: dict[str, Any], receive: Any, send: Any) -> None:
    if scope["path"].startswith("/api/"):
        # A customer's id may hold a slash. It stays escaped until the route has been matched, as
        # do bytes past ASCII: decoded here, all that aren't UTF-8 would become one character.
        escaped = re.sub("%(?=2[5fF]|[89a-fA-F])", "%25", scope["raw_path"].decode("latin-1"))
        scope = {**scope, "path": unquote(escaped)}
    await _django(scope, receive, send)


async def _refuse_socket(scope: dict[str, Any], receive: Any, send: Any) -> None:
    await receive()
    await send({"type": "websocket.close"})


_http = ServeStaticASGI(BodyLimit(_pages, busy), settings.STATIC_FOLDER, settings.STATIC_URL)
_http.add_files(Path(django_htmx.__file__).parent / "static", settings.STATIC_URL)
_sockets: list[Any] = [
    path("widget/socket", WidgetConsumer.as_asgi()),
    re_path("", _refuse_socket),  # type: ignore[arg-type]
]

application = ProtocolTypeRouter(
    {"http": _http, "websocket": URLRouter(_sockets), "lifespan": lifespan}
)
