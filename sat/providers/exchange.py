"""What goes to a model and what comes back, in no provider's terms."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

from sat.core.messages import Finish, Message, ProviderTurn, ToolCall
from sat.providers.model import Model


@dataclass(frozen=True, slots=True)
class Schema:
    """The JSON that a structured step asks for."""

    name: str
    body: dict[str, Any]


@dataclass(frozen=True, slots=True)
class ToolDefinition:
    """What a model is told of a tool. `parameters` is a JSON schema."""

    name: str
    description: str
    parameters: dict[str, Any]
    strict: bool | None = None


class Caching(NamedTuple):
    """Hints for a provider's prompt cache. They are no part of what is asked."""

    shared_chars: int = 0  # how much of the messages' text other conversations begin with too
    last: bool = False  # whether the conversation ends with this request


class Request(NamedTuple):
    """`temperature` and `max_tokens` are final here: the model's own are already folded in."""

    model: Model
    messages: Sequence[Message]
    temperature: float | None = None
    max_tokens: int | None = None
    schema: Schema | None = None
    tools: Sequence[ToolDefinition] = ()
    # Further parameters, spelled as in OpenAI's Chat Completions: tool_choice, top_p, stop, …
    options: Mapping[str, Any] = MappingProxyType({})
    caching: Caching = Caching()

    @property
    def thread(self) -> int:
        """The same for all calls that start from one message, and so can share a cache."""
        return zlib.crc32(next((m.text for m in self.messages if m.role == "user"), "").encode())


class Reply(NamedTuple):
    """An answered call. Input includes cached tokens, output reasoning ones; None is unknown."""

    text: str
    finish: Finish
    reasoning: str = ""
    detail: str | None = None  # the provider's own words for an unusual finish
    input_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost_usd: float | None = None
    latency_ms: int = 0
    served_by: str | None = None  # the model that the server named, if not the one asked for
    request_id: str | None = None
    system_fingerprint: str | None = None
    temperature_dropped: bool = False  # the method asked for one, and the model accepts none
    tool_calls: Sequence[ToolCall] = ()  # with these, `finish` is "stop" even if there is no text
    provider_turn: ProviderTurn | None = None  # only where it must be sent back as it came
