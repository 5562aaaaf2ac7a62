"""The method's only contact with the world: perform an effect, note a decision, work together.

A step is named by its path, its place in the experiment, never by when it happens. Recording,
resuming, replaying and forking differ only in where the engine finds each step's outcome.
"""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, Generic, NamedTuple, Protocol, Self, TypeVar

from pydantic import BaseModel, ConfigDict

from ledger.runs import Run
from ledger.texts import Content, Text
from sat.core.upcasting import VERSION
from sat.providers.model import Model

if TYPE_CHECKING:  # replay has no use for these, and they are slow to import
    from sat.grading.graders import Graders
    from sat.providers.dispatcher import Dispatcher


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Event(Frozen):
    version: ClassVar[int] = VERSION
    outcome: ClassVar[bool] = True  # one per path, and replay must arrive at it

    def as_stored(self) -> tuple[Self, Sequence[Text]]:
        """What its payload is to hold, and any of it that is to be kept apart, as texts."""
        return self, ()

    def restored(self, run: Run) -> Self:
        """The reverse of `as_stored`."""
        return self


class Remark(Event):
    """Something that happened around the method's steps."""

    outcome: ClassVar[bool] = False


class Result(Event):
    """What came of an effect. `inputs` is the effect's fingerprint, unless that is unknown."""

    inputs: str | None


T = TypeVar("T")
R = TypeVar("R", bound=Result)


class Outcome(NamedTuple, Generic[R]):
    event: R
    texts: Sequence[Text] = ()


class Services(NamedTuple):
    """What does the work. Replay has none. Offline, there is no dispatcher."""

    dispatcher: "Dispatcher | None"
    graders: "Graders"
    routes: Mapping[str, Model] = {}  # by member, where the dispatcher knows it by another name


class Loan(NamedTuple, Generic[R]):
    """Another run's outcome, offered for an effect with the same fingerprint."""

    outcome: Outcome[R]
    lender: str
    is_parent: bool
    # For each pair of its member and ours that have the same address, the lender's model.
    models: Mapping[tuple[str, str], Model]


class Step(Protocol):
    """What an effect may use while it is being done."""

    @property
    def services(self) -> Services: ...

    @property
    def priority(self) -> int:
        """The lower goes first."""

    def remark(self, event: Remark, texts: Sequence[Content] = ()) -> None: ...

    async def saved(self) -> None:
        """Wait until all that has happened is on disk, before doing what cannot be undone."""


class Effect(ABC, Generic[R]):
    """Work whose outcome is recorded, since doing it again may cost money or come out otherwise."""

    __slots__ = ()
    result: type[R]
    fingerprint: str  # a hash of what it is given
    reusable: bool = False  # whether another run's outcome may stand in for it
    revision: str | None = None  # of the user's code that does it, where that is at hand
    encloses: str | None = None  # a path, if doing it performs the steps below that path
    among: str | None = None  # a path, if it and the steps below that are named by their content

    @abstractmethod
    async def perform(self, step: Step) -> Outcome[R]: ...

    def borrow(self, loan: Loan[R], step: Step) -> Outcome[R] | None:
        """Another run's outcome for the same fingerprint, made this run's own, if it will do."""
        return loan.outcome

    def fits(self, recorded: R) -> bool:
        return recorded.inputs in (self.fingerprint, None)

    def difference(self, remarks: Iterable[tuple[Remark, Sequence[Content]]]) -> str:
        """How this differs from an effect that does not fit, and left these remarks."""
        return f"its {self.result.__name__} was recorded for other inputs."


class Steps(Protocol):
    """Any awaited step may raise `Pending`: it has no outcome yet, so nothing may be concluded."""

    async def perform(self, path: str, effect: Effect[R]) -> Outcome[R]: ...

    def note(self, path: str, event: Event) -> None:
        """Record a decision, or check it against the record. A remark is never checked."""

    def had(self, path: str) -> bool:
        """Whether the run had an outcome there before this session began."""

    def recall(self, path: str) -> Text:
        """The first text of an earlier step, which the method need not then keep in memory."""

    def together(self, work: Iterable[Awaitable[T]]) -> Awaitable[list[T]]:
        """Results in order. All the work goes as far as it can before `Pending` is raised."""

    def each(
        self,
        items: Iterable[T],
        work: Callable[[T], Awaitable[None]],
        *,
        owed: Callable[[int], float] | None = None,
    ) -> Awaitable[None]:
        """Like `together` for any number of items: a few at a time, the earliest first.

        `owed` gives the calls still to be made for whatever comes before the item at an index.
        With it, the items yield to all other work, and one is begun only if the money covers that.
        """
