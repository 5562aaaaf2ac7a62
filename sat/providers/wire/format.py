"""What a wire format supplies, and the draft of a reply that it fills in."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

from sat.core.messages import Finish, Role
from sat.providers.catalog import Provider
from sat.providers.exchange import Request
from sat.providers.faults import Reason

Json = dict[str, Any]


class Usage(NamedTuple):
    """Input includes cached tokens, output includes reasoning; None is unknown."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost_usd: float | None = None  # where the provider states what it charged


@dataclass(slots=True)
class Draft:
    """A reply in the provider's own terms, gathered from one body or from many events."""

    text: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    refusal: list[str] = field(default_factory=list)
    chars: int = 0
    stop_reason: str | None = None
    unknown_blocks: set[str] = field(default_factory=set)
    usage: Json = field(default_factory=dict)
    model: str | None = None
    fingerprint: str | None = None
    service_tier: str | None = None
    continuation: str | None = None  # the provider's token for asking for the rest
    ending: tuple[Finish, str] | None = None  # an outcome that stands whatever else is said
    turned_away: bool = False  # before any work was done, so the usage is known to be none
    request_id: str | None = None
    latency_ms: int = 0
    temperature_dropped: bool = False

    def add(self, part: list[str], piece: str | None) -> None:
        if piece:
            part.append(piece)
            self.chars += len(piece)

    def skip(self, block_type: str) -> None:
        self.unknown_blocks.add(block_type)
        self.chars += len(block_type)


class WireFormat(ABC):
    """One family's requests and replies. `read` may raise on a shape that it does not expect."""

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
        """The request as JSON, before the model's `extra` is laid over it."""

    @abstractmethod
    def read(self, data: Json, draft: Draft) -> None:
        """Add a whole reply, or one event of a stream, to the draft."""

    @abstractmethod
    def usage(self, usage: Json) -> Usage: ...

    def continuation(self, body: bytes, draft: Draft) -> bytes | None:
        """The request for the rest of a reply that the provider gives in parts."""
        return None


def cache_hints(provider: Provider, request: Request) -> Json:
    """OpenAI caches by itself, once told which calls belong together and which nothing follows."""
    unfollowed = (request.schema or request.caching.last) and provider.bills_cache_writes(
        request.model
    )
    keyed = provider.with_cache_key and not request.schema
    return given(
        prompt_cache_key=f"{request.thread:08x}" if keyed else None,
        prompt_cache_options={"mode": "explicit"} if unfollowed else None,
    )


def openai_messages(provider: Provider, request: Request, block: str) -> list[Json]:
    """A model that is billed for cache writes matches a prefix only where it was marked."""
    if not provider.bills_cache_writes(request.model):
        return [{"role": m.role, "content": m.text} for m in request.messages]
    mark = {"prompt_cache_breakpoint": {"mode": "explicit"}}
    return marked(request, cached_ends(request), block, mark)


def cached_ends(request: Request) -> set[int]:
    """Where prefixes to read from the cache end: what is shared, and a last turn's previous one.

    Any other turn is cached whole, and so finds the previous one by itself.
    """
    earlier = request.messages[:-2] if request.caching.last else ()
    return {request.caching.shared_chars, sum(len(message.text) for message in earlier)}


def marked(request: Request, ends: Collection[int], block: str, mark: Json) -> list[Json]:
    """The messages, cut into blocks so that one with `mark` ends after each of these many chars."""
    messages, start = [], 0
    for role, text in ((m.role, m.text) for m in request.messages):
        cuts = sorted(end - start for end in ends if 0 < end - start <= len(text))
        blocks = [{"type": block, "text": text[a:b], **mark} for a, b in pairwise([0, *cuts])]
        if cuts and cuts[-1] < len(text):
            blocks.append({"type": block, "text": text[cuts[-1] :]})
        messages.append({"role": role, "content": blocks or text})
        start += len(text)
    return messages


def split_system(request: Request) -> tuple[str | None, list[tuple[Role, str]]]:
    """The system prompt and the turns, for formats that keep them apart."""
    messages = [(m.role, m.text) for m in request.messages]
    role, text = messages[0]
    return (text, messages[1:]) if role == "system" else (None, messages)


def count(value: object) -> int | None:
    """A token count; anything else that a server puts in its place is unknown."""
    return value if type(value) is int and 0 <= value < 2**31 else None


def given(**fields: Any) -> Json:
    """The fields that have a value: some servers reject an explicit null."""
    return {name: value for name, value in fields.items() if value is not None}
