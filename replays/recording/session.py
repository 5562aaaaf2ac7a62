"""One session of a run or a sweep: start, resume or fork it, and record as far as it goes."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, AsyncExitStack, ExitStack, nullcontext
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import chain
from pathlib import Path

from ledger import locks
from ledger.chain import verify
from ledger.errors import BadInput
from ledger.runs import Run
from ledger.store import FilePath, Ledger, ledger_file, reading, unused_name, writing
from replays.batches import Batching
from replays.engine.history import History
from replays.loop import finish, stop_signal
from replays.outcomes import RunOutcome
from replays.recording.changes import check_code, check_settings
from replays.recording.driving import Driver, drive
from replays.recording.jobs import Job
from replays.recording.prepare import ExperimentSource
from replays.recording.record import Recording
from replays.recording.setup import Setup
from replays.recording.sharing import check_name, route
from replays.recording.spending import committed_usd, sharing_budget
from replays.recording.wording import keeping_wording
from replays.reuse.index import ReplyIndex, offer
from replays.reuse.parents import Inheritance, parent_of
from sat.core.steps import Services
from sat.display import command_line, to_stderr
from sat.experiment.environment import refuse_keys_in
from sat.grading.graders import Graders
from sat.providers.dispatcher import Dispatcher
from sat.providers.preflight import check_models
from sat.providers.prices import find_prices
from sat.totals import store_totals


@dataclass
class Session:
    ledger: FilePath | None
    source: ExperimentSource = "FILE"  # it and `overrides` are for the fork that an error suggests
    overrides: Sequence[str] = ()
    parent: str | None = None
    moved: bool = False
    offline: bool = False
    quiet: bool = False
    reuse: bool = False
    wait: bool = True  # for batches

    @cached_property
    def file(self) -> Path:
        return ledger_file(self.ledger)

    def notify(self, message: str) -> None:
        if not self.quiet:
            to_stderr(message)

    def record(self, prepared: AbstractContextManager[list[Setup]]) -> RunOutcome:
        """One run, or the cells of a sweep. All are checked before any is written."""

        async def work() -> RunOutcome:
            with prepared as setups:
                return await self._record(setups, signalled)

        with stop_signal(self.notify) as signalled:
            return finish(work())

    async def _record(self, setups: Sequence[Setup], signalled: Future[None]) -> RunOutcome:
        first = setups[0]
        for problem in chain(first.problems.train, first.problems.test()):
            refuse_keys_in(problem)
        jobs = [Job(setup, find_prices(setup.program.models)) for setup in setups]
        # Bad input must leave no ledger behind.
        if self.parent:
            with reading(self.file) as ledger:
                first.edits.check(parent_of(first, ledger, self.parent))
        elif not self.file.exists():
            self._connect(jobs, 0)
        with writing(self.file) as ledger, ExitStack() as held:
            check_name(ledger, first)
            for name in dict.fromkeys([first.title, *(s.experiment.name for s in setups)]):
                held.enter_context(locks.writing_run(self.file, name))
            if first.about and first.experiment.budget_usd is not None:
                held.enter_context(locks.spending(self.file, first.about, self.notify))
            for job in jobs:
                job.run, job.reuse = ledger.find(job.setup.experiment.name), self.reuse
            goes_on = not all(job.finished for job in jobs)
            for job in jobs:
                await self._check(ledger, job, goes_on=goes_on)
            if goes_on:
                await self._work(ledger, jobs, signalled)
            outcomes = [job.outcome(interrupted=signalled.done()) for job in jobs]
            sweep = first.cell and ledger.sweep(first.title, hidden=True)
            return RunOutcome.of_sweep(sweep, outcomes) if sweep else outcomes[0]

    async def _check(self, ledger: Ledger, job: Job, *, goes_on: bool) -> None:
        """Find the job's parent, and settle its wording. Nothing is written."""
        if job.run:
            await self._check_resume(ledger, job.run, job, goes_on=goes_on)
            job.monitor.catch_up(History(job.run))
        elif self.parent:
            parent = parent_of(job.setup, ledger, self.parent)
            job.inheritance = Inheritance(parent, job.setup.experiment, None, moved=self.moved)
            job.setup = keeping_wording(job.inheritance.setup, job.setup)

    async def _check_resume(self, ledger: Ledger, run: Run, job: Job, *, goes_on: bool) -> None:
        verify(run)
        recording = Recording(run)
        parent = recording.last_session.parent or recording.started.parent
        if self.parent and not (
            parent
            and parent_of(job.setup, ledger, self.parent).holds(parent.seq, parent.digest)
            and job.setup.edits == recording.edits
        ):
            raise BadInput(
                f"A run named {run.name!r} already exists. Give the fork a name of its own, "
                "in the file or with --set name=NAME."
            )
        job.setup = setup = keeping_wording(recording.latest(), job.setup, and_graders=True)
        job.reuse |= recording.last_session.reuse
        advice = self._how_to_fork(setup, unused_name(setup.title, ledger.names()))
        check_settings(recording, setup, moved=self.moved, advice=advice, notify=self.notify)
        await check_code(recording, setup, goes_on=goes_on, advice=advice)
        if goes_on and job.finished and recording.last_session.revisions != setup.code.revisions:
            self.notify(
                f"Run {run.name!r} finished with another revision of your code, so it is not "
                f"pooled with the runs that finish now. For one table, {advice}"
            )
        if parent and not job.finished:
            job.inheritance = Inheritance.find(ledger, setup.experiment, parent, moved=self.moved)

    def _how_to_fork(self, setup: Setup, name: str) -> str:
        if setup.reading:
            return "pay only for what changed with --set name=NAME --reuse."
        file = "FILE" if isinstance(self.source, Mapping) else str(self.source)
        settings = [part for change in self.overrides for part in ("--set", change)]
        settings += ["--ledger", str(self.ledger)] if self.ledger else []
        command = command_line("sat", "fork", setup.title, file, *settings, "--set", f"name={name}")
        return f"pay only for what changed with:\n  {command}"

    def _connect(self, jobs: Sequence[Job], spent_usd: float) -> Dispatcher | None:
        """Check keys, prices and proxies. Nothing is opened until the first call."""
        if self.offline:
            return None
        experiment, (models, prices) = jobs[0].setup.experiment, route(jobs)
        for job in jobs:
            capped = experiment.budget_usd is not None
            check_models(job.setup.program.models, job.prices, capped=capped)
        return Dispatcher(
            models,
            prices,
            concurrency=experiment.concurrency,
            retries=experiment.retries,
            budget_usd=experiment.budget_usd,
            spent_usd=spent_usd,
            notify=self.notify,
        )

    async def _work(
        self, ledger: Ledger, every_job: Sequence[Job], signalled: Future[None]
    ) -> None:
        jobs = [job for job in every_job if not job.finished]
        spent_usd = committed_usd(ledger, sharing_budget(ledger, jobs[0].setup), jobs[0].prices)
        dispatcher = self._connect(jobs, spent_usd)
        self._announce(every_job)
        async with AsyncExitStack() as stack:
            reply_index = None
            if any(job.borrows for job in jobs):
                offer(ledger, ledger.runs())
                own = {job.setup.experiment.name for job in jobs}
                reply_index = stack.enter_context(ReplyIndex(ledger, own))
            await stack.enter_async_context(dispatcher or nullcontext())
            graders = await stack.enter_async_context(Graders())
            runs, notify = [job.begin(ledger) for job in jobs], cache(self.notify)
            batching = None
            if dispatcher and any(job.batches for job in jobs):
                shared = partial(offer, ledger, runs)
                batching = Batching(dispatcher, wait=self.wait, after_wave=shared, notify=notify)
                stack.push_async_callback(batching.aclose)
            services = Services(dispatcher, graders)
            drivers = [Driver(job, reply_index, services, batching, notify) for job in jobs]
            await drive(drivers, batching, signalled, quiet=self.quiet)
        offer(ledger, runs)
        store_totals(ledger, runs)

    def _announce(self, jobs: Sequence[Job]) -> None:
        if any(job.run for job in jobs):
            calls = sum(job.monitor.totals.calls for job in jobs)
            self.notify(f"Resuming {jobs[0].setup.title!r} after {calls:,} calls.")
        if moved := {name for job in jobs if job.inheritance for name in job.inheritance.elsewhere}:
            self.notify(
                f"Nothing is reused for {', '.join(sorted(moved))}, whose address or "
                "identity changed. If it is the same model, stop and add --moved."
            )
