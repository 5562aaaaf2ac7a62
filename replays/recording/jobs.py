"""One run's part in a session. A sweep's session has a job for each cell."""

from dataclasses import dataclass, field, replace

from ledger.runs import Run
from ledger.store import Ledger
from replays.outcomes import RunOutcome
from replays.recording.monitor import Monitor
from replays.recording.record import Prices, begin_run
from replays.recording.setup import Setup
from replays.reuse.parents import Inheritance
from sat.providers.model import Model
from sat.runs import edit_notices


@dataclass
class Job:
    setup: Setup
    prices: Prices
    run: Run | None = None  # until it has begun
    inheritance: Inheritance | None = None
    reuse: bool = False
    routes: dict[str, Model] = field(default_factory=dict)
    reasons: list[str] = field(default_factory=list)  # why it stopped short
    monitor: Monitor = field(default_factory=Monitor)

    @property
    def finished(self) -> bool:
        return self.run is not None and self.run.head.type == "RunFinished"

    @property
    def borrows(self) -> bool:
        return bool(self.reuse or self.inheritance or self.setup.cell)

    @property
    def batches(self) -> bool:
        """Batches that are outstanding are collected even if their model is now called directly."""
        wanted = any(model.batch for model in self.setup.program.models)
        return bool(self.monitor.totals.in_batches) or (wanted and self.setup.kind == "experiment")

    def begin(self, ledger: Ledger) -> Run:
        """Start the run, or resume it."""
        parent = self.inheritance.parent if self.inheritance else None
        self.run = begin_run(ledger, self.setup, self.prices, parent, reuse=self.reuse)
        self.monitor.in_flight.clear()
        return self.run

    def outcome(self, *, interrupted: bool) -> RunOutcome:
        assert self.run
        totals, notices = self.monitor.totals, tuple(edit_notices(self.run))
        outcome = RunOutcome.of(self.run, totals, self.reasons, interrupted=interrupted)
        return replace(outcome, notices=notices)
