"""Running a turn's tool calls. Arguments and results live here, in memory, for that turn only."""

import json
import uuid
from datetime import timedelta
from typing import Any

from django.utils import timezone

from chat.knowledge.search import search_knowledge
from chat.threads import in_thread
from chat.tools.site_tools import call_site_tool
from chat.turn.accepting import Lease, holding
from chat.turn.gathering import MAX_PASSAGES, as_recalled, within
from inference.engine import ToolResult
from inference.ranking.query import make_query
from inference.request import Passage, RecalledFact, as_data, render_facts, render_passages
from inference.tokens import clip_to_tokens, count_tokens
from memory.engines import embedder
from memory.facts.reading import prominent_facts
from memory.models import Action, Evidence, Site
from memory.recall import recall
from memory.receipts import ToolUse
from memory.site_settings import SiteTool
from memory.transcripts import ask_for_person, load_session

MAX_CALLS = 12
_RECALLED_FACTS = 8
# What a result's tags, titles and dates may add to the texts that were found.
_MARKUP_SHARE = 0.75


class Toolbox:
    def __init__(self, lease: Lease, site: Site, site_tools: list[SiteTool]) -> None:
        self._lease, self._site = lease, site
        self._site_tools = {tool.name: tool for tool in site_tools}
        self._lookups: list[tuple[str, str]] = []
        self.found_facts: dict[str, RecalledFact] = {}
        self.found_passages: dict[str, Passage] = {}
        self.site_answered = False
        self.begin_attempt(room=0)

    def begin_attempt(self, *, room: int) -> None:
        """A new request to an engine, with `room` tokens for all its results."""
        self._attempt, self._room, self._calls = uuid.uuid4(), room, 0
        self._site_results: dict[str, str] = {}

    async def call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        self._calls += 1
        if self._calls > MAX_CALLS:
            return ToolResult("No more tools can be used in this turn. Answer now.")
        if name in self._site_tools:
            result = ToolResult(await self._call_site(self._site_tools[name], arguments))
        elif name in self._BUILT_IN:
            result = await in_thread(self._BUILT_IN[name], self, str(arguments.get("query") or ""))
            self._lookups.append((name, Action.Outcome.DONE))
        else:
            return ToolResult("There is no such tool for this customer.")
        self._room -= count_tokens(result.text)
        self.found_facts |= {fact.id: fact for fact in result.facts}
        self.found_passages |= {passage.id: passage for passage in result.passages}
        if self._site.keep_evidence:
            await in_thread(self._keep_evidence, name, arguments, result.text)
        return result

    def uses(self) -> list[ToolUse]:
        """For the receipt. Actions of this turn's earlier attempts happened too, so they count."""
        actions = Action.objects.filter(message=self._lease.message_id).order_by("created_at")
        taken = actions.values_list("name", "outcome") if self._site.tools else []
        return [
            ToolUse(name=name, outcome=str(outcome), result_kept=self._site.keep_evidence)
            for name, outcome in [*self._lookups, *taken]
        ]

    async def _call_site(self, tool: SiteTool, arguments: dict[str, Any]) -> str:
        same_call = json.dumps([tool.name, arguments], sort_keys=True)
        if same_call not in self._site_results:
            outcome, text = await call_site_tool(self._lease, self._attempt, tool, arguments)
            if tool.read_only and outcome:
                self._lookups.append((tool.name, outcome))
            self.site_answered |= outcome == Action.Outcome.DONE
            self._site_results[same_call] = as_data(text)
        return self._clipped(self._site_results[same_call])

    def _search_knowledge(self, query: str) -> ToolResult:
        found = search_knowledge(
            self._site, make_query(query, embedder()), MAX_PASSAGES, floor=True
        )
        passages = within(found, int(self._room * _MARKUP_SHARE)) or tuple(found[:1])
        text = self._clipped(render_passages(passages)) or "No passage was found."
        return ToolResult(text, passages=passages)

    def _recall_facts(self, query: str) -> ToolResult:
        customer, _ = load_session(self._lease.session_id)
        if query.strip():
            found = recall(customer, make_query(query, embedder()), _RECALLED_FACTS, floor=False)
        else:
            found = prominent_facts(customer, _RECALLED_FACTS)
        facts = tuple(map(as_recalled, found))
        return ToolResult(self._clipped(render_facts(facts)) or "No fact is known.", facts=facts)

    def _request_human(self, query: str) -> ToolResult:
        with holding(self._lease) as (_, session):
            ask_for_person(session)
        return ToolResult("Staff were asked to join. Don't promise when they will.")

    _BUILT_IN = {
        "search_knowledge": _search_knowledge,
        "recall_facts": _recall_facts,
        "request_human": _request_human,
    }

    def _clipped(self, text: str) -> str:
        clipped = clip_to_tokens(text, max(0, self._room))
        return text if clipped == text else f"{clipped}\n[The rest was cut.]"

    def _keep_evidence(self, name: str, arguments: dict[str, Any], result: str) -> None:
        with holding(self._lease) as (customer, _):
            expires_at = timezone.now() + timedelta(days=self._site.evidence_days)
            row = Evidence(
                customer=customer, message_id=self._lease.message_id, expires_at=expires_at
            )
            customer.keyring.seal(
                row, "call", {"name": name, "arguments": arguments, "result": result}
            )
            row.save(force_insert=True)
