"""What the Python interface returns."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass, replace
from typing import Self

from ledger.runs import Run
from ledger.sweeps import Sweep
from sat.display import counted, dollars
from sat.providers.traffic.budget import RAISE_THE_CAP
from sat.totals import Totals

MOST_REASONS = 5


@dataclass(frozen=True)
class RunOutcome:
    """Where a run stands. Counts and cost span all of its sessions."""

    name: str
    digest: str
    calls: int
    reused: int
    cost_usd: float | None  # None if any call's cost is unknown
    stopped_because: tuple[str, ...]
    interrupted: bool = False
    cells: tuple["RunOutcome", ...] = ()  # of a sweep, whose totals these then are
    notices: tuple[str, ...] = ()  # that it is edited or redone
    known_usd: float = 0.0  # the cost of those calls whose cost is known

    @classmethod
    def of(
        cls, run: Run, totals: Totals, reasons: Sequence[str], *, interrupted: bool = False
    ) -> Self:
        return cls(
            run.name,
            run.digest,
            totals.calls,
            totals.reused_calls,
            None if totals.unknown_cost_calls else totals.cost_usd,
            tuple(reasons),
            interrupted,
            known_usd=totals.cost_usd,
        )

    @classmethod
    def of_sweep(cls, sweep: Sweep, cells: Sequence["RunOutcome"]) -> Self:
        costs = [cell.cost_usd for cell in cells]
        reasons = dict.fromkeys(reason for cell in cells for reason in cell.stopped_because)
        return cls(
            sweep.name,
            sweep.digest,
            sum(cell.calls for cell in cells),
            sum(cell.reused for cell in cells),
            None if None in costs else sum(filter(None, costs)),
            tuple(reasons)[:MOST_REASONS],
            any(cell.interrupted for cell in cells),
            tuple(cells),
            tuple(notice for cell in cells for notice in cell.notices),
            sum(cell.known_usd for cell in cells),
        )

    @property
    def finished(self) -> bool:
        return not self.stopped_because

    @property
    def over_budget(self) -> bool:
        return any(RAISE_THE_CAP in reason for reason in self.stopped_because)

    @property
    def subject(self) -> str:
        return _subject(self.name, self.cells)

    def __str__(self) -> str:
        reused = f" ({self.reused:,} reused)" if self.reused else ""
        cost = dollars(self.known_usd, 1) if self.cost_usd is None else dollars(self.cost_usd)
        totals = f"{counted(self.calls, 'call')}{reused}, cost {cost}"
        if self.finished:
            finished = f"{self.subject} finished: {totals}, digest {self.digest}."
            return "\n".join([finished, *self.notices])
        return "\n  ".join([f"{self.subject} stopped after {totals}:", *self.stopped_because])


@dataclass(frozen=True)
class GradeChange:
    path: str
    gold: str | None
    recorded_answer: str | None
    recorded_correct: bool | None
    answer: str | None
    correct: bool | None


@dataclass(frozen=True)
class ReplayOutcome:
    """A replay that matched its recording. One that does not raises `CheckFailed`."""

    name: str
    digest: str
    events: int
    calls: int
    finished: bool
    grade_changes: tuple[GradeChange, ...] = ()
    cells: tuple["ReplayOutcome", ...] = ()  # of a sweep, whose totals these then are
    notices: tuple[str, ...] = ()  # that it is edited or redone

    @classmethod
    def of_sweep(cls, sweep: Sweep, cells: Sequence["ReplayOutcome"]) -> Self:
        return cls(
            sweep.name,
            sweep.digest,
            sum(cell.events for cell in cells),
            sum(cell.calls for cell in cells),
            all(cell.finished for cell in cells),
            tuple(
                replace(change, path=f"{cell.name}: {change.path}")
                for cell in cells
                for change in cell.grade_changes
            ),
            tuple(cells),
            tuple(notice for cell in cells for notice in cell.notices),
        )

    def __str__(self) -> str:
        extent = "" if self.finished else " as far as it goes (it has stopped short)"
        replayed = (
            f"{_subject(self.name, self.cells)} replayed exactly{extent}: "
            f"{counted(self.calls, 'call')}, "
            f"{counted(self.events, 'event')}, digest {self.digest}."
        )
        return "\n".join([replayed, *dict.fromkeys(self.notices)])


def _subject(name: str, cells: Sized) -> str:
    return f"Sweep {name!r} of {counted(len(cells), 'run')}" if cells else f"Run {name!r}"
