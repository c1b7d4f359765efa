"""Both ends of a measured server: a visitor and a model, in one process and so on one clock."""

import asyncio
import json
import re
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from websockets.asyncio.client import ClientConnection, connect

from tests.support.model_server import says

ORIGIN = "https://shop.example"
_REPLY = (
    "Thank you for asking. I have looked at what our help pages say about that, and the short "
    "answer is yes, although the details depend on where you live now."
)


class Model:
    """Answers every request with the same 30 chunks, `pause` seconds apart."""

    def __init__(self) -> None:
        self.pause, self.asked_at, self.streaming, self.most_streaming = 0.0, 0.0, 0, 0
        self._chunks = [each.encode() for each in says(*re.findall(r"\S+ ?", _REPLY)).body]

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[str]:
        server = await asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=512)
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        server.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, asyncio.CancelledError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
                self.asked_at = time.perf_counter()
                await self._answer(writer)

    async def _answer(self, writer: asyncio.StreamWriter) -> None:
        self.streaming += 1
        self.most_streaming = max(self.most_streaming, self.streaming)
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n")
        writer.write(b"Transfer-Encoding: chunked\r\n\r\n")
        for chunk in self._chunks:
            await asyncio.sleep(self.pause)
            writer.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        writer.write(b"0\r\n\r\n")
        self.streaming -= 1


class Visitor:
    def __init__(self, socket: ClientConnection) -> None:
        self.socket = socket

    @classmethod
    async def arrive(cls, port: int, site: str = "", identity: str | None = None) -> "Visitor":
        url = f"ws://127.0.0.1:{port}/widget/socket?site={site}"
        visitor = cls(await connect(url, origin=ORIGIN, proxy=None, ping_interval=None))
        await visitor.ask("sync", type="hello", identity=identity)
        return visitor

    async def ask(self, answer: str, **frame: Any) -> None:
        await self.socket.send(json.dumps(frame))
        async with asyncio.timeout(120):
            while (heard := json.loads(await self.socket.recv()))["type"] != answer:
                assert heard["type"] not in ("error", "reset"), heard

    async def say(self, text: str) -> float:
        """Returns when it was sent."""
        sent_at = time.perf_counter()
        await self.ask("done", type="send", id=uuid.uuid4().hex, text=text)
        return sent_at
