"""Steps: the only way in which an experiment's code reaches models, tools and the ledger.

A step either performs an effect, such as a model call, or notes a decision, such as a vote. It is
named by a path, which says where in the experiment it is, and never when it happened. Recording,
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
    # Whether it is a step's outcome. A path has at most one, and replay checks that it reaches
    # each.
    outcome: ClassVar[bool] = True

    def as_stored(self) -> tuple[Self, Sequence[Text]]:
        """The event to store as JSON, and any long values to store beside it as texts."""
        return self, ()

    def restored(self, run: Run) -> Self:
        """The reverse of `as_stored`."""
        return self


class Remark(Event):
    """An event that is no step's outcome, such as a failed attempt. Replay does not check it."""

    outcome: ClassVar[bool] = False


class Result(Event):
    """The outcome of an effect. `inputs` is the effect's fingerprint, if one was recorded."""

    inputs: str | None


T = TypeVar("T")
R = TypeVar("R", bound=Result)


class Outcome(NamedTuple, Generic[R]):
    event: R
    texts: Sequence[Text] = ()


class Services(NamedTuple):
    """What effects use to do their work. With `--offline`, there is no dispatcher."""

    dispatcher: "Dispatcher | None"
    graders: "Graders"
    # By member's name, the model to call instead. Runs that share a dispatcher need this if their
    # members' names clash.
    routes: Mapping[str, Model] = {}


class Loan(NamedTuple, Generic[R]):
    """Another run's outcome, offered for an effect with the same fingerprint."""

    outcome: Outcome[R]
    lender: str
    is_parent: bool
    # The lender's models, by (its name there, its name here), for models at the same address.
    models: Mapping[tuple[str, str], Model]


class Step(Protocol):
    """What the engine gives an effect while it is being performed."""

    @property
    def services(self) -> Services: ...

    @property
    def priority(self) -> int:
        """Calls with a lower number get a free slot first."""

    def remark(self, event: Remark, texts: Sequence[Content] = ()) -> None: ...

    async def saved(self) -> None:
        """Wait until every event so far is on disk. Call it before doing what cannot be undone."""


class Effect(ABC, Generic[R]):
    """Work whose outcome is recorded, since a repeat may cost money or give another result."""

    __slots__ = ()
    result: type[R]
    fingerprint: str  # a hash of its inputs
    reusable: bool = False  # whether another run's outcome may be borrowed for it
    revision: str | None = None  # a hash of the user's code that it runs, if that code is loaded
    # Set by an effect that runs a user's agent: the path under which the agent's calls are
    # recorded. Replay skips those calls when it takes the agent's recorded output.
    encloses: str | None = None
    # Set by each such call, to that same path. A call is named by a hash of its request, so a
    # changed request can only be explained by comparing it with the others under this path.
    among: str | None = None

    @abstractmethod
    async def perform(self, step: Step) -> Outcome[R]: ...

    def borrow(self, loan: Loan[R], step: Step) -> Outcome[R] | None:
        """Adapt another run's outcome for this run, or return None if it must not be reused."""
        return loan.outcome

    def fits(self, recorded: R) -> bool:
        return recorded.inputs in (self.fingerprint, None)

    def difference(self, remarks: Iterable[tuple[Remark, Sequence[Content]]]) -> str:
        """Explain why the recorded outcome does not fit, given the remarks recorded at its path."""
        return f"its {self.result.__name__} was recorded for other inputs."


class Steps(Protocol):
    """The engine, as an experiment sees it. A step that cannot finish now raises `Pending`."""

    async def perform(self, path: str, effect: Effect[R]) -> Outcome[R]: ...

    def note(self, path: str, event: Event) -> None:
        """Record a decision, or check it against the record. A remark is never checked."""

    def had(self, path: str) -> bool:
        """Whether the path had an outcome before this process opened the run."""

    def recall(self, path: str) -> Text:
        """Read back an earlier step's first text, so that the caller need not keep it in memory."""

    def together(self, work: Iterable[Awaitable[T]]) -> Awaitable[list[T]]:
        """Run jobs at once, and return their results in order.

        If one raises `Pending`, the others still run as far as they can before it is raised.
        """

    def each(
        self,
        items: Iterable[T],
        work: Callable[[T], Awaitable[None]],
        *,
        owed: Callable[[int], float] | None = None,
    ) -> Awaitable[None]:
        """Like `together`, but for a long stream of items, of which only a few run at a time.

        `owed(index)` estimates the calls still needed by all the work before that item. If it is
        given, the item starts only when the budget covers those calls, and its own calls wait
        behind those of earlier items and of learning.
        """
