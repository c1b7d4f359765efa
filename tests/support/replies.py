"""Asking a language model engine for a reply, and keeping all that came of it."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, date, datetime

from inference.conversation import Line
from inference.engine import EngineError, Finished, ToolResult
from inference.request import Passage, Request, ToolSpec

NOON = datetime(2031, 3, 14, 12, tzinfo=UTC)
_QUERY = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
SEARCH = ("search_knowledge", {"query": "kettle descaling"})
REQUEST = Request(
    instructions="Help the shop's visitors.",
    today=date(2031, 3, 14),
    message="How often should I descale it?",
    profile="Owns a copper kettle.",
    summary="Asked about lids.",
    window=(Line(1, "visitor", "My kettle whistles.", NOON), Line(2, "agent", "It should.", NOON)),
    passages=(Passage("p1", "Care", "", "Descale monthly."),),
    tools=(ToolSpec("search_knowledge", "Search the help pages.", _QUERY),),
)


@dataclass
class FakeTools:
    result: str = "Use citric acid."
    called: list = field(default_factory=list)

    async def call(self, name, arguments):
        self.called.append((name, arguments))
        return ToolResult(self.result)


@dataclass
class Outcome:
    items: list = field(default_factory=list)
    error: EngineError | None = None

    @property
    def text(self):
        return "".join(item for item in self.items if isinstance(item, str))

    @property
    def ending(self):
        """`finished`, or the kind of failure."""
        assert any(isinstance(item, Finished) for item in self.items) == (self.error is None)
        return self.error.kind if self.error else "finished"


def on_a_new_loop(work):
    """In a thread, since a browser test may have left a loop running in this one."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, asyncio.wait_for(work, 120)).result()


def reply(engine, request=REQUEST, tools=None):
    outcome = Outcome()

    async def read():
        try:
            async for item in engine.reply(request, tools or FakeTools()):
                outcome.items.append(item)
        except EngineError as error:
            outcome.error = error

    on_a_new_loop(read())
    return outcome
