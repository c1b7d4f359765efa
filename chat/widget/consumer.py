"""The widget's socket."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict
from typing import Any
from urllib.parse import parse_qs

from channels.consumer import get_handler_name
from channels.generic.websocket import AsyncWebsocketConsumer

from chat.broadcasts import customer_group
from chat.threads import in_thread, pieces_in_thread
from chat.turn.accepting import Accepted, Said
from chat.turn.draft import Delta
from chat.turn.steps import Turn
from chat.widget import frames, requests
from chat.widget.conversation import Payload, Seen, changes_since
from chat.widget.limits import Allowance, RateLimited
from chat.widget.views import allowed_site
from chat.widget.visitors import SignedOut, Visitor, customer_of, greet
from memory.archive.export import archive_filename, export_customer
from memory.errors import CustomerGone, Problem
from memory.sites import find_site

logger = logging.getLogger(__name__)


class WidgetConsumer(AsyncWebsocketConsumer):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self._visitor: Visitor | None = None
        self._allowance: Allowance | None = None
        self._seen = Seen()
        self._syncing = asyncio.Lock()
        self._joined: set[str] = set()
        self._turns: dict[str, Turn] = {}
        self._relays: set[asyncio.Task[None]] = set()
        # A turn learns of a takeover a moment after the socket does.
        self._with_person = False
        self._closed = False

    async def dispatch(self, message: dict[str, Any]) -> None:
        # Channels' own passes every message through one thread, to tidy connections we don't hold.
        await getattr(self, get_handler_name(message))(message)

    async def connect(self) -> None:
        site_id = parse_qs(self.scope["query_string"].decode("latin-1")).get("site", [""])[0]
        origin = dict(self.scope["headers"]).get(b"origin", b"").decode("latin-1")
        try:
            site = await in_thread(allowed_site, site_id, origin)
        except Problem:
            await self.close()
            return
        self._site_id = site.id
        self._allowance = await in_thread(Allowance, site, (self.scope["client"] or [""])[0])
        # Accepted first, because a browser can't read why a handshake was refused.
        await self.accept()
        await self._hold_socket(self._allowance, None)

    async def disconnect(self, code: int) -> None:
        self._closed = True
        if self._allowance:
            self._allowance.release_socket()
        self._drop_relays()
        await self._join(set())

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        fields: Payload = {}
        async with self._reporting(fields):
            fields |= frames.decode(text_data)
            if self._allowance and not self._closed:
                await self._handle(frames.validate(fields), self._allowance)

    async def changed(self, event: dict[str, str]) -> None:
        async with self._reporting({}):
            if event["change"] == "session":
                await self._catch_up(unasked=True)
            elif self._visitor and event["group"] in self._joined:
                await self._reset(event["change"])

    async def _handle(self, frame: frames.Frame, allowance: Allowance) -> None:
        if frame.type == "ping":
            return await self._send({"type": "pong"})
        if isinstance(frame, frames.Hello):
            return await self._hello(frame, allowance)
        if self._visitor is None:
            raise Problem("bad_request", 'The first frame must be "hello".')
        if isinstance(frame, frames.Send):
            said = Said(frame.text, frame.id)
            session_id = await in_thread(requests.open_session, self._visitor, allowance)
            await self._follow(self._visitor)
            self._start_relay(frame.id, Turn(session_id, said))
        elif isinstance(frame, frames.Stop):
            if turn := self._turns.get(frame.id):
                turn.stop(frame.deltas)
        elif frame.type == "download":
            await self._download(self._visitor, allowance)
        else:
            await in_thread(allowance.spend_frame)
            answer = await in_thread(requests.perform, self._visitor, allowance, frame)
            await (self._send(answer) if answer else self._catch_up())
        return None

    async def _hello(self, frame: frames.Hello, allowance: Allowance) -> None:
        def greeted() -> Visitor:
            allowance.spend_frame()
            return greet(find_site(self._site_id), frame.token, frame.identity)

        async with self._syncing:
            # Whoever was here before, nothing more of theirs may reach this socket.
            before, self._visitor = self._visitor, None
            await self._join(set())
            try:
                visitor = await in_thread(greeted)
            except Exception:
                self._drop_relays()
                raise
            if before and before.identified and before.customer_id != visitor.customer_id:
                self._drop_relays()
            if not await self._hold_socket(allowance, visitor):
                return
            self._visitor, self._seen = visitor, Seen(frame.session, frame.change)
            await self._follow(visitor)
            welcome = {"type": "welcome", "token": visitor.token, "identified": visitor.identified}
            await self._send(welcome)
        await self._catch_up()

    async def _hold_socket(self, allowance: Allowance, visitor: Visitor | None) -> bool:
        try:
            allowance.hold_socket(str(visitor.customer_id or visitor.digest) if visitor else None)
        except RateLimited as limited:
            await self._send(_error(limited, {"type": "hello"}))
            await self._close()
        return not self._closed

    def _start_relay(self, sender_id: str, turn: Turn) -> None:
        self._turns.setdefault(sender_id, turn)
        relay = asyncio.create_task(self._relay(sender_id, turn))
        self._relays.add(relay)
        relay.add_done_callback(self._relays.discard)

    async def _relay(self, sender_id: str, turn: Turn) -> None:
        async with self._reporting({"type": "send", "id": sender_id}):
            try:
                async for event in turn.events():
                    if isinstance(event, Accepted):
                        await self._send({"type": "accepted", "id": sender_id, **asdict(event)})
                    elif isinstance(event, Delta) and not self._with_person:
                        await self._send({"type": "delta", "id": sender_id, **asdict(event)})
            finally:
                self._turns.pop(sender_id, None)
            await self._catch_up(unasked=True)
            await self._send({"type": "done", "id": sender_id})

    def _drop_relays(self) -> None:
        """The turns themselves go on, and store their replies."""
        for relay in self._relays - {asyncio.current_task()}:
            relay.cancel()

    async def _download(self, visitor: Visitor, allowance: Allowance) -> None:
        customer_id = await in_thread(requests.customer_to_export, visitor, allowance)
        await self._send({"type": "archive", "filename": archive_filename()})
        async for piece in pieces_in_thread(export_customer(customer_id, for_visitor=True)):
            await self.send(bytes_data=piece)
        await self._send({"type": "archive_end"})

    async def _catch_up(self, *, unasked: bool = False) -> None:
        async with self._syncing:
            if (visitor := self._visitor) is None:
                return
            changes = await in_thread(lambda: changes_since(customer_of(visitor), self._seen))
            await self._follow(visitor)
            self._with_person = changes["with_person"]
            before, self._seen = self._seen, Seen(changes["session"], changes["change"])
            if not unasked or before != self._seen:
                await self._send({"type": "sync", **changes})

    async def _follow(self, visitor: Visitor) -> None:
        own = {customer_group(visitor.customer_id)} if visitor.customer_id else set()
        await self._join({visitor.group} | own)

    async def _join(self, groups: set[str]) -> None:
        before, self._joined = self._joined, groups
        for group in before - groups:
            await self.channel_layer.group_discard(group, self.channel_name)
        for group in groups - before:
            await self.channel_layer.group_add(group, self.channel_name)

    @asynccontextmanager
    async def _reporting(self, frame: Payload) -> AsyncIterator[None]:
        """Whatever goes wrong with one frame, the visitor hears of it and the socket lives on."""
        try:
            yield
        except SignedOut as signed_out:
            await self._reset(signed_out.reason)
        except CustomerGone:
            # Perhaps only their session was deleted. The sync finds out which.
            await self.changed({"change": "session"})
            await self._send(_error(Problem("conflict", "That conversation has ended."), frame))
        except Problem as problem:
            await self._send(_error(problem, frame))
        except Exception:
            logger.exception("A widget's frame failed.")
            await self._send(
                _error(Problem("internal", "Something went wrong on our side."), frame)
            )

    async def _reset(self, reason: str) -> None:
        self._visitor = None
        self._drop_relays()
        await self._send({"type": "reset", "reason": reason})
        await self._close()

    async def _close(self) -> None:
        if not self._closed:
            self._closed = True
            with suppress(OSError):
                await self.close()

    async def _send(self, frame: Payload) -> None:
        if not self._closed:
            # The server raises this when the visitor has left, a moment before it tells us so.
            with suppress(OSError):
                await self.send(json.dumps(frame))


def _error(problem: Problem, frame: Payload) -> Payload:
    error: Payload = {"type": "error", "code": problem.code, "message": problem.message}
    for ours, theirs in (("about", "type"), ("id", "id")):
        if isinstance(frame.get(theirs), str):
            error[ours] = frame[theirs][:200]
    if isinstance(problem, RateLimited):
        error["retry_after"] = problem.retry_after
    return error
