"""What a wire format supplies, and the draft of a reply that it fills in."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from sat.core.messages import Finish, ToolCall
from sat.providers.catalog import Provider
from sat.providers.exchange import Request
from sat.providers.faults import Reason

Json = dict[str, Any]
MADE_UP_ID = "sat_call_"  # the start of the id for a tool call that came without one


class Usage(NamedTuple):
    """Input includes cached tokens, output includes reasoning; None is unknown."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost_usd: float | None = None  # where the provider states what it charged


@dataclass(slots=True)
class DraftCall:
    """A tool call, whose arguments may still be arriving."""

    id: str | None
    name: str
    arguments: list[str] = field(default_factory=list)
    index: int | None = None  # by which a stream's later events refer to it
    signed: Json = field(default_factory=dict)  # fields that must be sent back with it


@dataclass(slots=True)
class Draft:
    """A reply in the provider's own terms, gathered from one body or from many events."""

    text: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    refusal: list[str] = field(default_factory=list)
    calls: list[DraftCall] = field(default_factory=list)
    blocks: list[Json] = field(default_factory=list)  # as they came, for `signed_turn`
    reasoning_field: str | None = None  # in which the reasoning must be sent back
    chars: int = 0
    stop_reason: str | None = None
    unknown_blocks: set[str] = field(default_factory=set)
    usage: Json = field(default_factory=dict)
    model: str | None = None
    fingerprint: str | None = None
    service_tier: str | None = None
    continuation: str | None = None  # the provider's token for asking for the rest
    ending: tuple[Finish, str] | None = None  # an outcome that overrides the stop reason
    turned_away: bool = False  # before any work was done, so the usage is known to be none
    request_id: str | None = None
    latency_ms: int = 0
    temperature_dropped: bool = False

    def add(self, part: list[str], piece: str | None) -> None:
        if piece:
            part.append(piece)
            self.chars += len(piece)

    def add_call(self, call: DraftCall) -> None:
        self.calls.append(call)
        self.chars += len(call.name) + sum(map(len, call.arguments))

    def skip(self, block_type: str) -> None:
        self.unknown_blocks.add(block_type)
        self.chars += len(block_type)


class WireFormat(ABC):
    """One family's requests and replies. `read` may raise on a shape that it does not expect."""

    name: ClassVar[str]
    headers: ClassVar[Mapping[str, str]] = {}
    finishes: ClassVar[Mapping[str, Finish]]
    faults: ClassVar[Mapping[str, Reason]] = {}  # finish reasons that are not the reply's doing

    def __init__(self, provider: Provider, *, batched: bool = False) -> None:
        self.provider = provider
        self.batched = batched

    @abstractmethod
    def url(self, base_url: str, model: str, *, stream: bool) -> str: ...

    @abstractmethod
    def body(self, request: Request, *, stream: bool) -> Json:
        """The request as JSON, without its schema, its options and the model's `extra`."""

    @abstractmethod
    def option(self, name: str, value: Any, request: Request) -> Json | None:
        """The body's fields for a Chat Completions parameter. None if the format has none."""

    @abstractmethod
    def read(self, data: Json, draft: Draft) -> None:
        """Add a whole reply, or one event of a stream, to the draft."""

    @abstractmethod
    def usage(self, usage: Json) -> Usage: ...

    def signed_turn(self, draft: Draft, text: str, calls: Sequence[ToolCall]) -> object:
        """The reply in this format, if later requests must repeat more than its text and calls."""
        return None

    def continuation(self, body: bytes, draft: Draft) -> bytes | None:
        """The request for the rest of a reply that the provider gives in parts."""
        return None


def count(value: object) -> int | None:
    """A token count; anything else that a server puts in its place is unknown."""
    return value if type(value) is int and 0 <= value < 2**31 else None


def given(**fields: Any) -> Json:
    """The fields that have a value: some servers reject an explicit null."""
    return {name: value for name, value in fields.items() if value is not None}


def as_list(stop: str | list[str]) -> list[str]:
    return [stop] if isinstance(stop, str) else stop
