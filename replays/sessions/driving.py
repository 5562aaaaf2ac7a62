"""Running the method on a live engine, until it finishes or something stops it."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ledger.errors import SatError
from replays.batching import Batching
from replays.batching.reach import Reach
from replays.engine import Engine, Source
from replays.engine.journal import LedgerJournal
from replays.engine.live import Live
from replays.engine.playback import Playback
from replays.engine.scheduling import ConcurrentScheduler
from replays.outcomes import MOST_REASONS
from replays.recording import Recording
from replays.reuse.edits import Editor
from replays.reuse.lending import Lender, SharedLive
from replays.reuse.library import Library
from replays.reuse.parents import Inheritance
from replays.sessions.progress import Progress
from replays.sessions.tally import Tally
from replays.setup import Setup
from sat.effects import Services
from sat.events import ReplyReceived, ReplyUnusable, RunFinished, RunStopped
from sat.health import substitution
from sat.pending import Pending
from sat.places import LEARNING, Stage
from sat.steps import Event

FEWEST_TO_SPOIL = 20  # replies of one kind, by one model
RUNS_AT_ONCE = 8  # of a sweep
_REPLIES = (ReplyReceived, ReplyUnusable)


class Driver:
    """It is also the engine's brake: once stopped, nothing starts, and what is in flight lands."""

    def __init__(
        self,
        recording: Recording,
        setup: Setup,
        inheritance: Inheritance | None,
        library: Library | None,
        services: Services,
        batching: Batching | None,
        tally: Tally,
        notify: Callable[[str], None],
    ) -> None:
        self._setup, self.tally, self._notify = setup, tally, notify
        self._dispatcher = services.dispatcher
        self._halted: str | None = None
        self._spoiled = False
        self._journal = journal = LedgerJournal(recording.run, self._hear)
        self._live = Live(journal, services)
        self._company: Sequence[Driver] = [self]  # those that are spending from the same budget
        sources: list[Source] = [Playback(recording.history, journal=journal)]
        if (edits := recording.edits).texts:
            sources.append(Editor(edits.texts, journal))
        self._lender = None
        if library:
            models = setup.experiment.all_models
            self._lender = Lender(models, inheritance, library, journal, services, edits.redoes)
            sources.append(self._lender)
        self._queue = None
        if batching and self._dispatcher:
            problems = sum(recording.test_sizes.values()) * setup.experiment.evaluate.repeats
            reach = Reach(
                self._dispatcher.budget, tally, self.expected_calls, problems, batching.runs
            )
            self._queue = batching.join(setup, recording.history, journal, reach)
            sources.append(self._queue)
        if library and setup.cell:
            sources.append(SharedLive(recording.run, sources[:], self._live, journal, library))
        engine = Engine(
            [*sources, self._live], ConcurrentScheduler(setup.experiment.concurrency, self)
        )
        # The method reads the ledger alone, exactly as a replay will.
        recorded = replace(recording.setup(setup.own_methods), code=setup.code)
        self._new_procedure = partial(recorded.procedure, engine)
        self._procedure = self._new_procedure()

    @property
    def stopped(self) -> str | None:
        return self._halted or (self._dispatcher.stopped if self._dispatcher else None)

    def stop(self, reason: str) -> None:
        self._halted = self.stopped or reason
        if self._dispatcher:
            self._dispatcher.stop(reason)

    def affords(self, calls: float) -> bool:
        dispatcher = self._dispatcher
        return dispatcher is None or dispatcher.budget.covers(calls * len(self._company))

    async def run(self, company: list["Driver"]) -> list[str] | None:
        """Why the run stopped short, or None if it awaits a wave. It is in `company` meanwhile."""
        self._company = company
        company.append(self)
        try:
            reasons = await self._go_as_far_as_possible()
            if self._queue and self._queue.waiting and not self.stopped:
                return None
            self._journal.write(*self._ending(reasons))
            return reasons
        except SatError as error:
            self._journal.write(*self._ending([str(error)]))
            raise
        finally:
            company.remove(self)
            self._journal.appender.flush()

    def end_at(self, obstacle: str) -> list[str]:
        """Stop short, since a wave cannot be completed now."""
        reasons = [obstacle, *self._hindrances()][:MOST_REASONS]
        self._journal.write(*self._ending(reasons))
        self._journal.appender.flush()
        return reasons

    async def _go_as_far_as_possible(self) -> list[str]:
        if reasons := self._spoilage(FEWEST_TO_SPOIL):
            return reasons
        if self._lender:
            self._lender.hindrances.clear()  # the other run may have collected its batches since
        try:
            self._procedure = self._new_procedure()
            await self._procedure.run()
        except Pending as pending:
            reasons = [*filter(None, [self.stopped]), *self._hindrances()] or [str(pending)]
        spoiled = self._spoilage(1 if self._setup.kind == "smoke" else FEWEST_TO_SPOIL)
        return [*reasons, *([] if self._spoiled and reasons else spoiled)][:MOST_REASONS]

    def _hindrances(self) -> list[str]:
        sources = self._live, self._queue, self._lender
        causes = {why: path for each in sources if each for why, path in each.hindrances.items()}
        return [
            f"{why} First held up: {path}" for why, path in causes.items() if why != self.stopped
        ]

    def _hear(self, path: str, event: Event) -> None:
        self.tally.count(path, event)
        if self.tally.unusable and type(event) in _REPLIES and not self.stopped:
            for reason in self._spoilage(FEWEST_TO_SPOIL):
                self._spoiled = True
                self.stop(reason)
        if type(event) is ReplyReceived and event.served_by:
            self._check_server(event.member, event.served_by)

    def _check_server(self, member: str, served_by: str) -> None:
        if self.tally.served[member, served_by] == 1:
            asked = self._setup.experiment.all_models[member].model
            if warning := substitution(member, asked, served_by):
                self._notify(f"Warning: {warning}.")

    def _spoilage(self, fewest: int) -> list[str]:
        return list(self.tally.spoilage(self._setup.experiment.max_unusable, fewest))

    def expected_calls(self) -> Counter[Stage]:
        totals: Counter[Stage] = Counter()
        for demand in self._setup.demands(bank := self._procedure.team.frozen_bank):
            totals[demand.stage] += round(demand.calls.likely)
        for stage in LEARNING if bank is not None else ():
            totals[stage] = self.tally.calls[stage]
        return totals

    @staticmethod
    def _ending(reasons: list[str]) -> tuple[str, Event]:
        if reasons:
            return "run", RunStopped(reasons=reasons, at=int(time.time()))
        return "finish", RunFinished()


async def drive(
    drivers: Sequence[Driver], batching: Batching | None, *, quiet: bool
) -> list[list[str]]:
    """Why each run stopped short. After an error in one, the others land what is in flight."""
    turns, company = asyncio.Semaphore(RUNS_AT_ONCE), list[Driver]()

    async def in_turn(driver: Driver) -> list[str] | None:
        async with turns:
            try:
                return await driver.run(company)
            except Exception:
                for other in drivers:
                    other.stop("Stopped by an error.")
                raise

    progress = Progress(
        [driver.tally for driver in drivers],
        lambda: sum((driver.expected_calls() for driver in drivers), Counter()),
    )
    display = asyncio.create_task(asyncio.sleep(0) if quiet else progress.show())
    reasons: dict[Driver, list[str] | None] = dict.fromkeys(drivers)
    try:
        while going := [driver for driver in drivers if reasons[driver] is None]:
            if batching and (obstacle := await batching.complete_wave()):
                reasons |= {driver: driver.end_at(obstacle) for driver in going}
                break
            runs = {driver: asyncio.create_task(in_turn(driver)) for driver in going}
            await asyncio.gather(*runs.values(), return_exceptions=True)
            reasons |= {driver: run.result() for driver, run in runs.items()}
        return [reasons[driver] or [] for driver in drivers]
    finally:
        display.cancel()
        with suppress(asyncio.CancelledError):
            await display
