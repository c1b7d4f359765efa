"""Telling sockets that something changed. Only ids travel: a socket then reads the database."""

import asyncio
import time
from typing import Any
from uuid import UUID

from channels.layers import InMemoryChannelLayer, get_channel_layer

from memory.events import Change

_CLEAN_EVERY_SECONDS = 10
_server_loop: asyncio.AbstractEventLoop | None = None


def use_loop(loop: asyncio.AbstractEventLoop | None) -> None:
    global _server_loop
    _server_loop = loop


def customer_group(customer_id: UUID) -> str:
    return f"customer.{customer_id.hex}"


def publish(group: str, change: str) -> None:
    """From any thread. The in-process layer isn't thread-safe, so hop to the server's loop."""
    if _server_loop is not None:
        event = {"type": "changed", "group": group, "change": change}
        asyncio.run_coroutine_threadsafe(get_channel_layer().group_send(group, event), _server_loop)


def relay_change(customer_id: UUID, change: Change, **signal: Any) -> None:
    publish(customer_group(customer_id), change)


class InProcessLayer(InMemoryChannelLayer):  # type: ignore[misc]
    """Channels' own layer looks through every connection on each send and receive."""

    _cleaned_at = 0.0

    def _clean_expired(self) -> None:
        if time.monotonic() - self._cleaned_at > _CLEAN_EVERY_SECONDS:
            self._cleaned_at = time.monotonic()
            super()._clean_expired()
