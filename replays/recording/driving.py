"""Running the method on a live engine, until it finishes or something stops it."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress

from ledger.errors import SatError
from replays.batches import Batching
from replays.batches.affordable import AffordableProblems
from replays.batches.queueing import BatchQueue
from replays.engine.scheduling import Brake
from replays.loop import INTERRUPTED
from replays.outcomes import MOST_REASONS
from replays.recording.jobs import Job
from replays.recording.live_run import LiveRun
from replays.recording.progress import Progress
from replays.reuse.index import ReplyIndex
from sat.core.events import ReplyReceived, ReplyUnusable, RunFinished, StepTaken
from sat.core.pending import Pending
from sat.core.places import LEARNING, Stage
from sat.core.steps import Event, Services
from sat.providers.health import substitution

FEWEST_TO_JUDGE = 20  # replies of one kind, by one model
RUNS_AT_ONCE = 8  # of a sweep
_REPLIES = (ReplyReceived, ReplyUnusable)


class Driver(Brake):
    """It is also the engine's brake: once stopped, nothing starts, and what is in flight lands."""

    def __init__(
        self,
        job: Job,
        reply_index: ReplyIndex | None,
        services: Services,
        batching: Batching | None,
        notify: Callable[[str], None],
    ) -> None:
        assert job.run
        self._job, self._setup, self.monitor, self._notify = job, job.setup, job.monitor, notify
        self.ended = False
        self._dispatcher = services.dispatcher
        self._halted: str | None = None
        self._too_many_unusable = False
        self._company: Sequence[Driver] = [self]  # those that are spending from the same budget
        self._run = LiveRun(
            job.run, job.setup.code, services._replace(routes=job.routes), self._hear
        )
        self._queue = self._join(batching) if batching else None
        self._new_team = self._run.open_engine(
            self, reply_index, job.inheritance, self._queue, has_company=bool(job.setup.cell)
        )
        self._team, self._program = self._new_team(), self._run.setup.program

    def _join(self, batching: Batching) -> BatchQueue:
        assert self._dispatcher
        recording, totals = self._run.recording, self.monitor.totals
        problems = sum(recording.test_sizes.values()) * self._setup.experiment.evaluate.repeats
        reach = AffordableProblems(
            self._dispatcher.budget, totals, self.expected_calls, problems, batching.runs
        )
        return batching.join(self._setup, recording.history, self._run.journal, reach)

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

    async def run(self, company: list["Driver"]) -> None:
        """Until it has ended, or awaits a wave. It is in `company` meanwhile."""
        self._company = company
        company.append(self)
        try:
            reasons = await self._go_as_far_as_possible()
            if self.stopped or not (self._queue and self._queue.waiting):
                self._end(reasons)
        except SatError as error:
            self._end([str(error)])
            raise
        finally:
            company.remove(self)
            self._run.journal.appender.flush()

    def end_at(self, obstacle: str) -> None:
        """Stop short, since a wave cannot be completed now."""
        self._end([obstacle, *self._hindrances()])

    def _end(self, reasons: list[str]) -> None:
        self.ended, self._job.reasons = True, reasons[:MOST_REASONS]
        if reasons:
            self._run.stop(self._job.reasons)
        else:
            self._run.journal.write("finish", RunFinished())

    async def _go_as_far_as_possible(self) -> list[str]:
        """Gives the reasons why the run is not finished."""
        if reasons := self._unusable(FEWEST_TO_JUDGE):
            return reasons
        if self._run.lender:
            self._run.lender.hindrances.clear()  # the other run may have collected its batches
        try:
            self._team = self._new_team()
            await self._program.run(self._team)
        except Pending as pending:
            reasons = [*filter(None, [self.stopped]), *self._hindrances()] or [str(pending)]
        if self._too_many_unusable and reasons:
            return reasons
        return [*reasons, *self._unusable(1 if self._setup.kind == "smoke" else FEWEST_TO_JUDGE)]

    def _hindrances(self) -> list[str]:
        sources = self._run.live, self._queue, self._run.lender
        causes = {why: path for each in sources if each for why, path in each.hindrances.items()}
        return [
            f"{why} First held up: {path}" for why, path in causes.items() if why != self.stopped
        ]

    def _hear(self, path: str, event: Event) -> None:
        self.monitor.hear(path, event)
        if self.monitor.unusable and type(event) in _REPLIES and not self.stopped:
            for reason in self._unusable(FEWEST_TO_JUDGE):
                self._too_many_unusable = True
                self.stop(reason)
        if type(event) is ReplyReceived and event.served_by:
            self._check_server(event.member, event.served_by)
        elif type(event) is StepTaken and event.revision is None:
            self._notify(
                f"The parent did not record which code its step {event.name!r} ran, and its "
                "results are reused as they are. If you have edited that code, fork again with "
                "--redo '*/step'."
            )

    def _check_server(self, member: str, served_by: str) -> None:
        if self.monitor.served[member, served_by] == 1:
            asked = self._setup.experiment.all_models[member].model
            if warning := substitution(member, asked, served_by):
                self._notify(f"Warning: {warning}.")

    def _unusable(self, fewest: int) -> list[str]:
        return list(self.monitor.too_many_unusable(self._setup.experiment.max_unusable, fewest))

    def expected_calls(self) -> Counter[Stage]:
        totals: Counter[Stage] = Counter()
        for estimate in self._program.estimate(bank := self._team.frozen_bank):
            totals[estimate.stage] += round(estimate.calls.likely)
        for stage in LEARNING if bank is not None else ():
            totals[stage] = self.monitor.totals.calls_by_stage[stage]
        return totals


async def drive(
    drivers: Sequence[Driver], batching: Batching | None, signalled: Future[None], *, quiet: bool
) -> None:
    """Until each run has ended. After an error in one, the others land what is in flight."""
    turns, company = asyncio.Semaphore(RUNS_AT_ONCE), list[Driver]()

    def stop(reason: str) -> None:
        for driver in drivers:
            driver.stop(reason)

    async def in_turn(driver: Driver) -> None:
        async with turns:
            try:
                await driver.run(company)
            except Exception:
                stop("Stopped by an error.")
                raise

    asyncio.wrap_future(signalled).add_done_callback(lambda _: stop(INTERRUPTED))
    if signalled.done():  # the callback would come only after the first calls had begun
        stop(INTERRUPTED)
    progress = Progress(
        [driver.monitor for driver in drivers],
        lambda: sum((driver.expected_calls() for driver in drivers), Counter()),
    )
    display = asyncio.create_task(asyncio.sleep(0) if quiet else progress.show())
    try:
        while going := [driver for driver in drivers if not driver.ended]:
            if batching and (obstacle := await batching.complete_wave()):
                for driver in going:
                    driver.end_at(obstacle)
                break
            for error in await asyncio.gather(*map(in_turn, going), return_exceptions=True):
                if error:
                    raise error
    finally:
        display.cancel()
        with suppress(asyncio.CancelledError):
            await display
