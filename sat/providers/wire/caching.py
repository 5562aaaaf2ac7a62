"""Telling providers' prompt caches which beginnings of a request will be sent again."""

from collections.abc import Collection

from sat.core.messages import Message
from sat.providers.catalog import Provider
from sat.providers.exchange import Request
from sat.providers.wire.format import Json, given


class Breakpoints:
    """Cuts blocks of text so that a marked one ends after each given number of characters."""

    def __init__(self, ends: Collection[int], mark: Json) -> None:
        self._ends, self._mark = sorted(ends), mark
        self._chars = 0

    def add_to(self, message: Message, blocks: list[Json]) -> list[Json]:
        """Call it for each message in order. Providers allow no mark on an assistant message."""
        marked = []
        for block in blocks:
            text, start = block.get("text", ""), 0
            for cut in (end - self._chars for end in self._ends):
                if 0 < cut <= len(text) and message.role != "assistant":
                    marked.append(block | {"text": text[start:cut]} | self._mark)
                    start = cut
            if not text or start < len(text):
                marked.append(block | {"text": text[start:]} if start else block)
            self._chars += len(text)
        return marked


def text_or_blocks(blocks: list[Json]) -> str | list[Json]:
    """Unmarked text alone is sent as a string, which every server accepts."""
    if len(blocks) == 1 and blocks[0].keys() == {"type", "text"}:
        return str(blocks[0]["text"])
    return blocks or ""


def cached_ends(request: Request) -> set[int]:
    """Where the cache is read up to: the shared text, and in a last turn, the turn before it.

    Any other turn is cached whole, and the provider then finds the turn before it unaided.
    """
    earlier = request.messages[:-2] if request.caching.last else ()
    return {request.caching.shared_chars, sum(len(message.text) for message in earlier)}


def openai_breakpoints(provider: Provider, request: Request) -> Breakpoints:
    """A model that is billed for cache writes matches a prefix only where it was marked."""
    ends = cached_ends(request) if provider.bills_cache_writes(request.model) else ()
    return Breakpoints(ends, {"prompt_cache_breakpoint": {"mode": "explicit"}})


def openai_cache_fields(provider: Provider, request: Request) -> Json:
    """Says which calls belong together, and turns off paid writes that nothing will read."""
    is_last = request.schema or request.caching.last
    no_writes = is_last and provider.bills_cache_writes(request.model)
    keyed = provider.with_cache_key and not request.schema
    return given(
        prompt_cache_key=f"{request.thread:08x}" if keyed else None,
        prompt_cache_options={"mode": "explicit"} if no_writes else None,
    )
