"""One problem, whatever file or dataset it came from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from typing import Literal, Protocol, cast, get_args

from ledger.texts import Text, hash_of
from sat.core.messages import Image, Message

GraderName = Literal["auto", "math", "matharena", "units", "theoremqa", "choice", "bbeh", "exact"]
BUILT_IN_GRADERS = get_args(GraderName)
AnswerFormat = Literal["math", "choice", "choices", "text", "open"]
"""How a reply is asked to end. Each has a prompt, `format_NAME`."""
LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"


@dataclass(frozen=True)
class Problem:
    """With `options`, `gold` is the letters of the right ones. It is None if nobody knows it."""

    benchmark: str
    id: str
    text: str
    gold: str | None
    grader: str  # a `GraderName`, or one of the experiment's own
    options: tuple[str, ...] = ()
    answer_type: str | None = None
    answer_format: AnswerFormat = "math"
    other_golds: tuple[str, ...] = ()
    """Answers that are as right as `gold`."""
    row: str | None = None
    """Its columns as JSON, without pictures. Only for a user's grader do they repeat `text`."""
    group: str | None = None
    """Problems of one benchmark that share this are not independent."""
    images: tuple[Image, ...] = ()
    system: str | None = None
    """Instructions from the benchmark or the conversation, to add to the system prompt."""
    system_prefix: int = 0
    """How many characters at the start of `system` are the benchmark's, and not this problem's."""
    examples: tuple[Message, ...] = ()
    """Worked examples, as the messages of a user and an assistant."""
    earlier: tuple[Message, ...] = ()
    """The turns of a conversation that come before `text`."""

    @property
    def statement(self) -> str:
        """The problem as models read it, with its lettered options."""
        lettered = [f"({LETTERS[i]}) {option}" for i, option in enumerate(self.options)]
        return "\n".join([self.text, "", *lettered]) if lettered else self.text

    @cached_property
    def asked(self) -> str:
        """A hash of all that models are shown of it. Its gold and other columns play no part."""
        statement = Text(self.statement).digest
        shown = [image.digest for image in self.images]
        shown += (message.fingerprint for message in self.context)
        return (hash_of(statement + b"".join(shown)) if shown else statement).hex()

    @property
    def context(self) -> list[Message]:
        """The messages that come before it."""
        system = [Message("system", (Text(self.system),))] if self.system else []
        return [*system, *self.examples, *self.earlier]

    @cached_property
    def without_gold(self) -> "Problem":
        return replace(self, gold=None, other_golds=(), row=None)

    @property
    def rule(self) -> GraderName:
        """The built-in grader that finds its answers. With options, those are always letters."""
        if self.options:
            return "choice"
        return cast(GraderName, self.grader) if self.grader in BUILT_IN_GRADERS else "auto"

    @property
    def is_open(self) -> bool:
        """Whether the whole reply is the answer."""
        return self.answer_format == "open"

    @property
    def content_hash(self) -> str:
        """Recognises this problem under another id, spacing, letter case or option order.

        The benchmark's `system` and `examples` play no part, so editing them frees no problem
        that a bank holds out.
        """
        own_system = (self.system or "")[self.system_prefix :]
        text = squeezed("".join([own_system, *(turn.text for turn in self.earlier), self.text]))
        content = [text, *sorted(map(squeezed, self.options))]
        content += (picture.digest.hex() for picture in self.pictures)
        return sha256("\n".join(content).encode()).hexdigest()[:16]

    @property
    def pictures(self) -> list[Image]:
        """Its `images`, after those of its earlier turns."""
        return [*(image for turn in self.earlier for image in turn.images), *self.images]


class Problems(Protocol):
    """An experiment's problems, of which only the training set need fit in memory."""

    @property
    def train(self) -> Sequence[Problem]: ...
    @property
    def test_sizes(self) -> Mapping[str, int]: ...
    @property
    def left_out(self) -> Mapping[str, int]:
        """By benchmark, the rows that could not be used."""

    def test(self) -> Iterator[Problem]: ...


@dataclass(frozen=True)
class NoProblems:
    """For a labelling, and for a served team that has had no question yet."""

    test_sizes: Mapping[str, int]
    train: Sequence[Problem] = ()
    left_out: Mapping[str, int] = field(default_factory=dict)

    def test(self) -> Iterator[Problem]:
        return iter(())


def format_for(grader: str, options: Sequence[str]) -> AnswerFormat:
    if options or grader == "choice":
        return "choice"
    return "math" if grader in ("math", "matharena", "units", "theoremqa") else "text"


def squeezed(text: str) -> str:
    """The text without its spacing and letter case."""
    return "".join(text.casefold().split())
