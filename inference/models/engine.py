"""A language model behind the engine interface."""

from collections.abc import AsyncGenerator, Sequence

from inference.conversation import KnownFact, Line
from inference.engine import Backlog, Engine, Finished, Profile, Remembered, Restart, Tools
from inference.models.client import Client
from inference.models.reply import stream_reply
from inference.request import Request, render


class ModelEngine:
    def __init__(self, client: Client, stand_in: Engine) -> None:
        self.name = client.name
        self._client = client
        self._stand_in = stand_in

    def reply(
        self, request: Request, tools: Tools
    ) -> AsyncGenerator[str | Restart | Finished, None]:
        return stream_reply(self._client, render(request), tools)

    def remember(self, backlog: Backlog) -> Remembered:
        return self._stand_in.remember(backlog)

    def write_profile(self, facts: Sequence[KnownFact], recent: Sequence[Line]) -> Profile:
        return self._stand_in.write_profile(facts, recent)
