"""One call to a language model. Every time-out and retry is here: the SDKs' own are off."""

import logging
import random
import time
from asyncio import sleep, timeout
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

from prometheus_client import Counter
from pydantic_ai.direct import model_request_stream
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    PartDeltaEvent,
    PartStartEvent,
    SystemPromptPart,
    TextPart,
    TextPartDelta,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from inference.engine import EngineError, Restart
from inference.models.failures import Fault, fault_of_error, fault_of_response
from inference.models.providers import connect
from inference.models.transport import closing_responses
from inference.models.visible import VisibleText
from inference.request import Form, ToolSpec
from inference.tokens import count_tokens

log = logging.getLogger(__name__)
_ERRORS = Counter("tsuzuki_provider_errors", "Calls to a model that failed.", ["provider", "kind"])

_RETRY_DELAYS = (0.5, 1.5)
# No retry starts later than this into a call: the built-in engine's answer beats a long wait.
_PATIENCE_SECONDS = 15
# Reasoning is paid for out of the output limit.
_REASONING_TOKENS = 4000
# For a server that ignores the output limit.
_MOST_CHARACTERS = 100_000


@dataclass
class Exchange:
    """A conversation with the model that only grows, and what it has cost so far."""

    messages: list[ModelMessage]
    # What `messages` began as, and our own count of the tools' results since.
    form: Form
    output_limit: int
    deadline: float
    tools: Sequence[ToolSpec] = ()
    may_call_tools: bool = True
    output_schema: dict[str, Any] | None = None
    result_tokens: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()


@dataclass(frozen=True)
class Answer:
    text: str
    response: ModelResponse


Listener = Callable[[str | Restart], None]


class Client:
    def __init__(self, name: str, url: str, key: str, silence: float) -> None:
        self.name = name
        self._key = key
        self._silence = silence
        self._connection = connect(name, url, key, silence)
        profile = self._connection.model.profile
        self._known_to_reason = bool(
            profile.get("thinking_enabled_by_default") or profile.get("thinking_always_enabled")
        )
        # Learned from the server's answers, and kept until the process ends.
        self._seen_reasoning = False
        self._left_out: frozenset[str] = frozenset()

    def begin(self, form: Form, output_limit: int, silences: int) -> Exchange:
        """With its tools and retries, the exchange may last as long as so many silences."""
        first, *rest = form.messages
        messages: list[ModelMessage] = [
            ModelRequest([SystemPromptPart(form.system), UserPromptPart(first.content)])
        ]
        messages += [
            ModelRequest([UserPromptPart(message.content)])
            if message.role == "user"
            else ModelResponse([TextPart(message.content)])
            for message in rest
        ]
        deadline = time.monotonic() + silences * self._silence
        return Exchange(messages, form, output_limit, deadline, form.tools)

    async def ask(self, exchange: Exchange, listener: Listener | None = None) -> Answer:
        """The model's next whole response, or EngineError. `listener` hears its text arrive."""
        left_out, delays = self._left_out, list(_RETRY_DELAYS)
        patience_ends = time.monotonic() + _PATIENCE_SECONDS
        while True:
            had_room = self._reasons()
            visible = VisibleText()
            outcome = await self._attempt(exchange, left_out, visible, listener or _ignore)
            if isinstance(outcome, Answer):
                self._learn(left_out)
                return outcome
            _ERRORS.labels(self.name.partition(":")[0], outcome.kind).inc()
            if listener and visible.text:
                break
            if outcome.kind == "cut" and self._reasons() and not had_room:
                continue
            if unwanted := self._unwanted(outcome, exchange, left_out):
                left_out |= {unwanted}
                continue
            if not (outcome.passing and delays):
                break
            delay = max(delays.pop(0) * random.uniform(0.5, 1), outcome.retry_after or 0)
            if delay > min(patience_ends - time.monotonic(), exchange.seconds_left()):
                break
            await sleep(delay)
        log.warning("%s failed: %s (status %s)", self.name, outcome.kind, outcome.status)
        # Raised outside any `except`, so that no SDK error with the request in it is chained on.
        raise EngineError(outcome.kind, f"{self.name} {outcome.what}")

    async def _attempt(
        self, exchange: Exchange, left_out: frozenset[str], visible: VisibleText, listener: Listener
    ) -> Answer | Fault:
        stream = None
        try:
            async with (
                closing_responses(),
                timeout(exchange.seconds_left()),
                model_request_stream(
                    self._connection.model,
                    exchange.messages,
                    model_settings=self._settings(exchange, left_out),
                    model_request_parameters=self._parameters(exchange, left_out),
                    instrument=False,
                ) as stream,
            ):
                async for event in stream:
                    for item in visible.feed(_new_text(event)):
                        listener(item)
                    if len(visible.text) > _MOST_CHARACTERS:
                        return Fault("cut", "wrote far past the output limit.")
        except Exception as error:  # A stray server's output can make an SDK raise anything.
            return fault_of_error(error, self._key)
        finally:
            # A response that broke off is paid for too.
            if stream is not None:
                response = stream.get()
                self._count(exchange, response)
        self._seen_reasoning |= visible.reasoned or bool(response.thinking)
        if fault := fault_of_response(response):
            return fault
        for item in visible.finish():
            listener(item)
        return Answer(visible.text, response)

    def _reasons(self) -> bool:
        return self._known_to_reason or self._seen_reasoning

    def _settings(self, exchange: Exchange, left_out: frozenset[str]) -> ModelSettings:
        limit = exchange.output_limit + (_REASONING_TOKENS if self._reasons() else 0)
        settings = {**self._connection.settings, "max_tokens": limit}
        settings["framing_announcement"] = "never"
        if self._known_to_reason:
            settings["thinking"] = "low"
        if not exchange.may_call_tools:
            settings["tool_choice"] = "none"
        if fields := left_out.intersection(self._connection.optional_fields):
            from openai import omit

            renamed = {"max_completion_tokens": limit} if "max_tokens" in fields else {}
            settings["extra_body"] = dict.fromkeys(fields, omit) | renamed
        return cast(ModelSettings, settings)

    def _parameters(self, exchange: Exchange, left_out: frozenset[str]) -> ModelRequestParameters:
        takes_schema = self._connection.model.profile.get("supports_json_schema_output")
        if exchange.output_schema and takes_schema and "schema" not in left_out:
            output = OutputObjectDefinition(exchange.output_schema, name="memory", strict=True)
            return ModelRequestParameters(output_mode="native", output_object=output)
        tools = [
            ToolDefinition(
                name=tool.name,
                description=tool.description,
                parameters_json_schema=tool.parameters,
                strict=False,
            )
            for tool in exchange.tools
        ]
        return ModelRequestParameters(function_tools=[] if "tools" in left_out else tools)

    def _unwanted(self, fault: Fault, exchange: Exchange, left_out: frozenset[str]) -> str | None:
        """A part of the request that the server may do without."""
        fields = [*self._connection.optional_fields, *(["tools"] if exchange.tools else [])]
        for name in fields:
            if name not in left_out and fault.objects_to(name):
                return name
        # Servers turn down a schema in too many wordings to list, and the prompt describes it too.
        if exchange.output_schema and "schema" not in left_out and fault.kind == "rejected":
            return "schema" if fault.status in (400, 422) else None
        return None

    def _learn(self, left_out: frozenset[str]) -> None:
        for name in left_out - self._left_out:
            log.warning("%s rejects `%s`, which is left out from now on", self.name, name)
        self._left_out |= left_out

    def _count(self, exchange: Exchange, response: ModelResponse) -> None:
        reported, may_drop = response.usage.input_tokens, self.name.startswith("ollama:")
        counted = exchange.form.tokens() + exchange.result_tokens if may_drop or not reported else 0
        written = [response.text, response.thinking, *(str(c.args) for c in response.tool_calls)]
        exchange.input_tokens += reported or counted
        exchange.output_tokens += response.usage.output_tokens or sum(
            count_tokens(text or "") for text in written
        )
        if 0 < reported < counted * 0.4:
            log.warning(
                "%s read %d tokens of about %d: Ollama may be dropping messages. "
                "Raise OLLAMA_CONTEXT_LENGTH, or lower TSUZUKI_CONTEXT_TOKENS.",
                self.name,
                reported,
                counted,
            )


def _new_text(event: object) -> str:
    if isinstance(event, PartStartEvent) and isinstance(event.part, TextPart):
        return event.part.content
    if isinstance(event, PartDeltaEvent) and isinstance(event.delta, TextPartDelta):
        return event.delta.content_delta
    return ""


def _ignore(item: str | Restart) -> None:
    pass
