"""HTTP from any event loop or thread. A connection belongs to the loop that opened it."""

import asyncio
import os
import ssl
import threading
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import httpx2

_T = TypeVar("_T")
_pools: dict[asyncio.AbstractEventLoop, httpx2.AsyncClient] = {}
_to_close: ContextVar[AsyncExitStack] = ContextVar("responses to close")


class AnyLoopClient(httpx2.AsyncClient):
    """Sends through the running loop's pool, without the `withheld` headers."""

    def __init__(self, timeout: httpx2.Timeout, withheld: list[str]) -> None:
        super().__init__(timeout=timeout, verify=_certificates())
        self._withheld = withheld

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        for name in self._withheld:
            request.headers.pop(name, None)
        # A redirect would carry the customer's words to an address that nobody chose.
        response = await _pool().send(request, **{**options, "follow_redirects": False})
        _to_close.get().push_async_callback(response.aclose)
        return response


@asynccontextmanager
async def closing_responses() -> AsyncIterator[None]:
    """Goes around every request. Gemini's SDK can leave an abandoned stream open, and paid for."""
    async with AsyncExitStack() as stack:
        _to_close.set(stack)
        yield


def run_blocking(work: Coroutine[Any, Any, _T]) -> _T:
    """Run on a loop that all worker threads share, so that they share its connections too."""
    return asyncio.run_coroutine_threadsafe(work, _background_loop(os.getpid())).result()


def _pool() -> httpx2.AsyncClient:
    loop = asyncio.get_running_loop()
    if loop not in _pools:
        for other in list(_pools):
            if other.is_closed():
                _pools.pop(other, None)
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=20)
        _pools[loop] = httpx2.AsyncClient(verify=_certificates(), limits=limits)
    return _pools[loop]


@cache
def _background_loop(process_id: int) -> asyncio.AbstractEventLoop:
    """One a process, since a forked worker inherits no threads."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="model-upkeep", daemon=True).start()
    return loop


@cache
def _certificates() -> ssl.SSLContext:
    return httpx2.create_ssl_context()
