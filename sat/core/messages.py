"""A message to a model, made of typed parts: text, images, tool calls and tool results."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import groupby, islice
from typing import Any, ClassVar, Literal, NamedTuple, Self

import orjson

from ledger.texts import Blob, Content, Text, hash_of
from sat.core.secrets import scrub

Role = Literal["system", "user", "assistant", "tool"]
# Why a reply ended. Each of these is recorded as the outcome, since a retry would not help.
Finish = Literal[
    "stop", "length", "empty", "refusal", "moderation", "context_overflow", "oversized", "other"
]


class Quotation(Text):
    """A member's reply, tagged with its `seat`, so that a request can record whom it quotes."""

    __slots__ = ("seat",)
    seat: int

    @classmethod
    def of(cls, reply: str, seat: int) -> Self:
        """A plain string comes from a user's method, so any keys are scrubbed from it here."""
        if isinstance(reply, cls) and reply.seat == seat:
            return reply
        quotation = cls(reply, reply.digest) if isinstance(reply, Text) else cls(scrub(reply))
        quotation.seat = seat
        return quotation


class Image(Blob):
    """The bytes of a PNG, JPEG, GIF or WebP file."""

    @property
    def media_type(self) -> str:
        starts = {b"\x89P": "png", b"\xff\xd8": "jpeg", b"GI": "gif", b"RI": "webp"}
        return f"image/{starts[self[:2]]}"

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{b64encode(self).decode()}"


@dataclass(frozen=True)
class JsonPart:
    """A part that the ledger stores as a JSON text."""

    kind: ClassVar[str]

    @cached_property
    def stored(self) -> Text:
        return Text(orjson.dumps(asdict(self)).decode())


@dataclass(frozen=True)
class ToolCall(JsonPart):
    """`arguments` is JSON as the model wrote it, so it may be malformed."""

    kind = "tool_call"
    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class ToolResult(JsonPart):
    kind = "tool_result"
    id: str  # of the call
    name: str
    text: str
    is_error: bool = False


@dataclass(frozen=True)
class ProviderTurn(JsonPart):
    """A reply as its provider wrote it. Signed reasoning must be sent back unchanged.

    The wire format that is named here sends it in place of the message's other parts.
    """

    kind = "provider_turn"
    format: str
    content: Any


Part = Text | Image | ToolCall | ToolResult | ProviderTurn
Parts = tuple[Part, ...]
_JSON_PARTS: dict[str, type[ToolCall | ToolResult | ProviderTurn]] = {
    part.kind: part for part in (ToolCall, ToolResult, ProviderTurn)
}


class Message:
    """A message is sent again with every later turn, so it is hashed once, when it is made."""

    __slots__ = ("fingerprint", "parts", "role", "stored", "text")

    def __init__(self, role: Role, parts: Parts) -> None:
        self.role = role
        self.parts = parts
        texts = [part for part in parts if isinstance(part, Text)]
        self.text: str = texts[0] if len(texts) == 1 else "".join(texts)
        self.stored: Sequence[Content] = texts
        if texts and len(texts) == len(parts):  # the usual case, which `_digests` would do slowly
            digests = texts[0].digest if len(texts) == 1 else hash_of(self.text.encode())
        else:
            self.stored = [part.stored if isinstance(part, JsonPart) else part for part in parts]
            digests = b"".join(_digests(parts))
        self.fingerprint = role.encode() + digests

    @property
    def images(self) -> tuple[Image, ...]:
        return tuple(part for part in self.parts if isinstance(part, Image))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Message) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)


def _digests(parts: Parts) -> Iterator[bytes]:
    """Neighbouring texts are hashed as one, so it does not matter where they were cut."""
    for is_text, group in groupby(parts, key=lambda part: isinstance(part, str)):
        if is_text:
            texts = [part for part in group if isinstance(part, Text)]
            yield texts[0].digest if len(texts) == 1 else hash_of("".join(texts).encode())
        else:
            for part in group:
                yield b"+" + (part.stored if isinstance(part, JsonPart) else part).digest


class Packed(NamedTuple):
    """Messages as an event stores them. `kinds` and `quoted` go by a part's index, from 0."""

    sizes: list[tuple[Role, int]]  # each message's role, and its number of parts
    kinds: dict[int, str]  # for the parts that are not text
    quoted: dict[int, int]  # for quotations, the seat of the speaker
    contents: list[Content]


def pack(messages: Iterable[Message]) -> Packed:
    sizes, kinds, quoted, contents = packed = Packed([], {}, {}, [])
    for message in messages:
        sizes.append((message.role, len(message.parts)))
        for index, part in enumerate(message.parts, len(contents)):
            if isinstance(part, Quotation) and message.role == "user":
                quoted[index] = part.seat
            elif not isinstance(part, str):
                kinds[index] = "image" if isinstance(part, Image) else part.kind
        contents += message.stored
    return packed


def unpack(
    sizes: Iterable[tuple[Role, int]], kinds: Mapping[int, str], contents: Sequence[Content]
) -> list[Message]:
    parts = (read_part(kinds.get(index), content) for index, content in enumerate(contents))
    return [Message(role, tuple(islice(parts, size))) for role, size in sizes]


def read_part(kind: str | None, content: Content) -> Part:
    if isinstance(content, Blob):
        return Image(content, content.digest)
    return _JSON_PARTS[kind](**orjson.loads(str(content))) if kind else content


def as_text(part: Part) -> str:
    """A part as people read it."""
    if isinstance(part, Image):
        return f"[picture {part.digest.hex()[:8]}]"
    return part.stored if isinstance(part, JsonPart) else part
