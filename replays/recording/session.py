"""One session of a run or a sweep: start, resume or fork it, and record as far as it goes."""

import shlex
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, AsyncExitStack, ExitStack, nullcontext
from dataclasses import dataclass
from functools import cache, cached_property, partial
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
from replays.recording.changes import check_grades, check_unchanged
from replays.recording.driving import Driver, drive
from replays.recording.jobs import Job
from replays.recording.prepare import ExperimentSource
from replays.recording.record import Recording
from replays.recording.setup import Setup
from replays.recording.sharing import check_name, route, spent_by_other_cells
from replays.recording.wording import keeping_wording
from replays.replaying import replay_run
from replays.reuse.library import Library, offer
from replays.reuse.parents import Inheritance, parent_of
from replays.serve.spending import spent_on_questions
from sat.core.steps import Services
from sat.display import to_stderr
from sat.grading.graders import Graders
from sat.grading.revision import revision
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
        jobs = [Job(setup, find_prices(setup.experiment.used_models)) for setup in setups]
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
            turn = spent_on_questions(ledger, first, jobs[0].prices, self.notify, but=first.title)
            spent_usd = held.enter_context(turn)
            spent_usd += spent_by_other_cells(ledger, setups, jobs[0].prices)
            for job in jobs:
                await self._check(ledger, job)
                spent_usd += job.tally.committed_usd
            if not all(job.finished for job in jobs):
                await self._work(ledger, jobs, spent_usd, signalled)
            outcomes = [job.outcome(interrupted=signalled.done()) for job in jobs]
            sweep = first.cell and ledger.sweep(first.title, hidden=True)
            return RunOutcome.of_sweep(sweep, outcomes) if sweep else outcomes[0]

    async def _check(self, ledger: Ledger, job: Job) -> None:
        """Find the job's run and parent, and settle its wording. Nothing is written."""
        job.run, job.reuse = ledger.find(job.setup.experiment.name), self.reuse
        if job.run:
            await self._check_resume(ledger, job.run, job)
            job.tally.catch_up(History(job.run))
        elif self.parent:
            parent = parent_of(job.setup, ledger, self.parent)
            job.inheritance = Inheritance(parent, job.setup.experiment, None, moved=self.moved)
            job.setup = keeping_wording(job.inheritance.setup, job.setup)

    async def _check_resume(self, ledger: Ledger, run: Run, job: Job) -> None:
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
        before = recording.latest()
        job.setup = setup = keeping_wording(before, job.setup)
        job.reuse |= recording.last_session.reuse
        fork = self._fork_command(setup.title, unused_name(setup.title, ledger.names()))
        check_unchanged(run.name, before, setup, moved=self.moved, fork=fork)
        regraded = recording.last_session.versions.get("graders") != revision(setup.code.graders)
        if regraded and not job.finished:
            replayed = await replay_run(run, setup.code, regrade=True)
            check_grades(run.name, replayed.grade_changes, fork=fork)
        if parent and not job.finished:
            job.inheritance = Inheritance.find(ledger, setup.experiment, parent, moved=self.moved)

    def _fork_command(self, parent: str, name: str) -> str:
        file = "FILE" if isinstance(self.source, Mapping) else str(self.source)
        settings = [part for change in self.overrides for part in ("--set", change)]
        settings += ["--ledger", str(self.ledger)] if self.ledger else []
        return shlex.join(["sat", "fork", parent, file, *settings, "--set", f"name={name}"])

    def _connect(self, jobs: Sequence[Job], spent_usd: float) -> Dispatcher | None:
        """Check keys, prices and proxies. Nothing is opened until the first call."""
        if self.offline:
            return None
        experiment, (models, prices) = jobs[0].setup.experiment, route(jobs)
        for job in jobs:
            capped = experiment.budget_usd is not None
            check_models(job.setup.experiment.used_models, job.prices, capped=capped)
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
        self, ledger: Ledger, every_job: Sequence[Job], spent_usd: float, signalled: Future[None]
    ) -> None:
        jobs = [job for job in every_job if not job.finished]
        dispatcher = self._connect(jobs, spent_usd)
        self._announce(every_job)
        async with AsyncExitStack() as stack:
            library = None
            if any(job.borrows for job in jobs):
                offer(ledger, ledger.runs())
                own = {job.setup.experiment.name for job in jobs}
                library = stack.enter_context(Library(ledger, own))
            await stack.enter_async_context(dispatcher or nullcontext())
            graders = await stack.enter_async_context(Graders())
            runs, notify = [job.begin(ledger) for job in jobs], cache(self.notify)
            batching = None
            if dispatcher and any(job.batches for job in jobs):
                shared = partial(offer, ledger, runs)
                batching = Batching(dispatcher, wait=self.wait, after_wave=shared, notify=notify)
                stack.push_async_callback(batching.aclose)
            services = Services(dispatcher, graders)
            drivers = [Driver(job, library, services, batching, notify) for job in jobs]
            await drive(drivers, batching, signalled, quiet=self.quiet)
        offer(ledger, runs)
        store_totals(ledger, runs)

    def _announce(self, jobs: Sequence[Job]) -> None:
        if any(job.run for job in jobs):
            calls = sum(job.tally.calls.total() for job in jobs)
            self.notify(f"Resuming {jobs[0].setup.title!r} after {calls:,} calls.")
        if moved := {name for job in jobs if job.inheritance for name in job.inheritance.elsewhere}:
            self.notify(
                f"Nothing is reused for {', '.join(sorted(moved))}, whose base_url "
                "changed. If the same server only moved, stop and add --moved."
            )
