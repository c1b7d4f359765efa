"""A turn from start to end. The websocket and the HTTP API both come through `Turn`."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from uuid import UUID

from chat import metrics
from chat.failures import DATABASE_OUTAGES, problem_of
from chat.threads import in_thread
from chat.turn.accepting import (
    LEASE,
    Accepted,
    Lease,
    Next,
    Reply,
    Said,
    SessionBusy,
    TakenOver,
    accept,
    as_reply,
    renew,
)
from chat.turn.admission import admitted, busy
from chat.turn.answering import Answer, fit, opening_budget
from chat.turn.draft import Delta, Draft
from chat.turn.gathering import EarlyQuery, gather
from chat.turn.storing import store_failure, store_reply
from inference.engine import EngineError
from memory.customers import load_customer
from memory.errors import Problem
from memory.models import Message

MAX_WAIT_SECONDS = 180
_POLL_SECONDS = 0.1
# A reply that was paid for and seen is worth waiting for a database's restart.
_OUTAGE_SECONDS = 15

Event = Accepted | Delta | Reply

logger = logging.getLogger(__name__)
_running: set[asyncio.Task[None]] = set()


async def take_turn(
    session_id: UUID, said: Said, draft: Draft, acknowledge: Callable[[Accepted], None]
) -> Reply | None:
    """None where a person has taken the session over: the message is then theirs to answer."""
    deadline = time.monotonic() + MAX_WAIT_SECONDS
    async with admitted(session_id):
        query = EarlyQuery(said.text)
        # 1. Accept: store the message, and take the session's lease.
        accepted, lease = await _accept_when_free(session_id, said, deadline)
        acknowledge(accepted)
        if not isinstance(lease, Lease):
            return lease  # Answered already, or not the agent's to answer.
        started_at, answer, outcome = time.monotonic(), None, "failed"
        renewing = asyncio.create_task(_renew_until_lost(lease))
        try:
            # 2. Assemble one self-contained request.
            answer = await in_thread(_prepare, lease, query, draft)
            # 3. Stream the reply, running its tools, until it ends, is stopped or loses the lease.
            await _first_to_end(answer.stream(), draft.stopped.wait(), renewing)
            # 4. Store it with its receipt. 5. That commit hands the session to upkeep.
            reply = await _store_through_outage(lease, answer, started_at)
            outcome = "fallback" if answer.fallback else "answered"
            return reply
        except Exception as error:
            # Without the database, the lease just runs out.
            with suppress(*DATABASE_OUTAGES):
                await in_thread(store_failure, lease, _cause(error), answer)
            if isinstance(error, TakenOver):
                outcome = "taken_over"
                return None
            if isinstance(error, EngineError):
                logger.warning("A reply failed (%s).", error.kind)
                raise Problem("reply_failed", "The reply failed. Please try again.") from None
            raise
        finally:
            renewing.cancel()
            _measure(outcome, started_at, answer)


class Turn:
    """A turn under way. It runs to its end whether or not anyone is still listening."""

    def __init__(self, session_id: UUID, said: Said) -> None:
        self._events: asyncio.Queue[Event | Problem | None] = asyncio.Queue()
        self._draft = Draft(self._events.put_nowait)
        task = asyncio.create_task(self._run(session_id, said))
        _running.add(task)
        task.add_done_callback(_running.discard)

    async def events(self) -> AsyncIterator[Event]:
        """`Accepted`, any number of `Delta`, then any `Reply`. A failure raises `Problem`."""
        while (event := await self._events.get()) is not None:
            if isinstance(event, Problem):
                raise event
            yield event
            if isinstance(event, Reply):
                return

    def stop(self, deltas_seen: int) -> None:
        self._draft.stop(deltas_seen)

    async def _run(self, session_id: UUID, said: Said) -> None:
        emit = self._events.put_nowait
        try:
            emit(await take_turn(session_id, said, self._draft, emit))
        except Exception as error:
            emit(problem_of(error, "A turn"))


async def finish_running_turns(seconds: float) -> None:
    if _running:
        await asyncio.wait(_running, timeout=seconds)


async def _accept_when_free(session_id: UUID, said: Said, deadline: float) -> tuple[Accepted, Next]:
    while time.monotonic() < deadline:
        try:
            return await in_thread(accept, session_id, said)
        except SessionBusy:
            await asyncio.sleep(_POLL_SECONDS)
    raise busy("The session is still busy with another turn.")


def _prepare(lease: Lease, query: EarlyQuery, draft: Draft) -> Answer:
    gathered = gather(lease, query)
    return Answer(lease, gathered, fit(gathered, opening_budget(gathered.budget)), draft)


async def _renew_until_lost(lease: Lease) -> None:
    while True:
        await asyncio.sleep(LEASE.total_seconds() / 4)
        with suppress(*DATABASE_OUTAGES):
            if not await in_thread(renew, lease):
                return


async def _store_through_outage(lease: Lease, answer: Answer, started_at: float) -> Reply:
    deadline, store = time.monotonic() + _OUTAGE_SECONDS, store_reply
    while True:
        try:
            return await in_thread(store, lease, answer, started_at)
        except DATABASE_OUTAGES:
            if time.monotonic() > deadline:
                raise
        store = _store_again
        await asyncio.sleep(0.5)


def _store_again(lease: Lease, answer: Answer, started_at: float) -> Reply:
    """The last try may have committed, and only its confirmation been lost."""
    for reply in Message.objects.filter(session=lease.session_id, reply_to=lease.seq):
        return as_reply(load_customer(reply.customer_id), reply)
    return store_reply(lease, answer, started_at)


def _measure(outcome: str, started_at: float, answer: Answer | None) -> None:
    metrics.TURN_SECONDS.labels(outcome).observe(time.monotonic() - started_at)
    if answer and answer.first_text_at:
        metrics.FIRST_TEXT_SECONDS.observe(answer.first_text_at - started_at)


async def _first_to_end(*work: Awaitable[object]) -> None:
    """Cancel the others, and raise what the first raised."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in ended:
        task.result()


def _cause(error: Exception) -> str:
    if isinstance(error, EngineError):
        return error.cause
    return error.message if isinstance(error, Problem) else "A fault on the server: see its log."
