"""Answering questions as they come. All share one ledger, one set of clients and one cap."""

import asyncio
import itertools
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from ledger import locks
from ledger.errors import BadInput
from ledger.runs import Run
from ledger.store import Ledger, writing
from replays.engine import Engine
from replays.engine.journal import LedgerJournal
from replays.engine.live import Live
from replays.engine.playback import Playback
from replays.engine.scheduling import Brake, ConcurrentScheduler, set_priority
from replays.loop import INTERRUPTED
from replays.recording.record import Prices, Recording, begin_run, problem_added
from replays.recording.setup import Setup
from replays.reuse.lending import Lender
from replays.reuse.library import Library, offer
from replays.serve.answers import Answer, read_answer
from replays.serve.setups import renamed
from replays.serve.spending import spent_on_questions
from sat.core.events import RunStopped
from sat.core.pending import Pending
from sat.core.places import QUESTIONS, problem_path
from sat.core.steps import Services
from sat.grading.graders import Graders
from sat.problems.problem import Problem
from sat.providers.dispatcher import Dispatcher
from sat.providers.preflight import check_models
from sat.providers.prices import find_prices
from sat.questions import Answering, QuestionsProgram
from sat.totals import store_totals


class GrowingRun:
    """One method's run, open for questions. An error in one of them stops no other."""

    def __init__(self, run: Run, setup: Setup, library: Library, services: Services) -> None:
        self.run, recording = run, Recording(run)
        self.journal = journal = LedgerJournal(run, lambda *_: None)
        journal.appender.is_urgent = True  # someone is waiting for each answer
        self.last_hindrance: str | None = None
        self._live = Live(journal, services)
        sources = [
            Playback(recording.history, journal=journal),
            Lender(setup.experiment.all_models, None, library, journal, services),
            self._live,
        ]
        engine = Engine(sources, ConcurrentScheduler(setup.experiment.concurrency, Brake()))
        recorded = recording.setup(setup.code)
        program = recorded.program
        assert isinstance(program, QuestionsProgram)
        self._procedure = Answering(recorded.team(engine), program)

    async def answer(self, problem: Problem) -> str | None:
        """What hindered it, if anything did. Either way, what came of it is on disk."""
        try:
            if self._procedure.team.chosen_lead is None:
                await self._procedure.prepare_team()
            if not self.run.outcome(problem_path("test", QUESTIONS, problem.id)):
                self.journal.appender.make_room(2)  # a crash must keep both or neither
                self.journal.write(*problem_added("test", problem))
                self._procedure.note_asked(problem)
            await self._procedure.answer(problem)
            self.last_hindrance = None
        except Pending as pending:
            self.last_hindrance = str(pending)
            return str(pending)
        finally:
            self._live.forget_failures()
            await self.journal.saved()
        return None

    def close(self) -> None:
        reasons = [self.last_hindrance] if self.last_hindrance else []
        self.journal.write("run", RunStopped(reasons=reasons, at=int(time.time())))
        self.journal.appender.flush()


class Desk:
    """Get one from `open_desk`. A question goes on to its end whether or not anyone still waits."""

    def __init__(
        self,
        ledger: Ledger,
        setups: Mapping[str, Setup],
        prices: Prices,
        dispatcher: Dispatcher,
        services: Services,
        held: AsyncExitStack,
    ) -> None:
        self.setups, self.dispatcher = setups, dispatcher
        self.underway: dict[tuple[str, str], asyncio.Task[Answer]] = {}  # by method and id
        self.broken = asyncio.get_running_loop().create_future()  # done if the ledger fails
        self.digests: dict[str, str] = {}  # by method, once it has closed
        self._ledger, self._prices, self._services, self._held = ledger, prices, services, held
        self._library = held.enter_context(Library(ledger))
        self._runs: dict[str, GrowingRun] = {}
        self._arrivals = itertools.count()

    def ask(self, problem: Problem, method: str) -> asyncio.Task[Answer]:
        """Those who ask what is already underway get the same task, so none may cancel it."""
        key = (method, problem.id)
        if key not in self.underway:
            self.dispatcher.reopen()  # an outage that earlier questions met may be over
            task = self.underway[key] = asyncio.create_task(self._answer(problem, method))
            task.add_done_callback(partial(self._ended, key))
        return self.underway[key]

    def interrupt(self) -> None:
        self.dispatcher.stop(INTERRUPTED)

    async def close(self) -> None:
        self.interrupt()
        await asyncio.gather(*self.underway.values(), return_exceptions=True)
        if self.broken.done():
            raise self.broken.result()
        for method, growing in self._runs.items():
            growing.close()
            self.digests[method] = growing.run.digest
        runs = [growing.run for growing in self._runs.values()]
        offer(self._ledger, runs)
        store_totals(self._ledger, runs)

    async def _answer(self, problem: Problem, method: str) -> Answer:
        set_priority(next(self._arrivals))  # so that the last of the money ends in whole answers
        if method not in self._runs:
            self._runs[method] = self._open(self.setups[method])
        growing = self._runs[method]
        if (known := read_answer(growing.run, problem.id, method)).finished:
            return known
        hindrance = await growing.answer(problem)
        answer = read_answer(growing.run, problem.id, method, hindrance or "")
        return replace(answer, interrupted=hindrance == INTERRUPTED)

    def _ended(self, key: tuple[str, str], task: asyncio.Task[Answer]) -> None:
        del self.underway[key]
        if isinstance(error := task.exception(), sqlite3.Error) and not self.broken.done():
            self.broken.set_result(error)

    def _open(self, setup: Setup) -> GrowingRun:
        """If another process is writing the run, this one takes NAME-2, and so on."""
        ledger, name = self._ledger, setup.experiment.name
        for free in itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2))):
            if not locks.is_being_written(ledger.file, free):
                with suppress(BadInput):
                    self._held.enter_context(locks.writing_run(ledger.file, free))
                    break
        setup = renamed(setup, free)
        run = begin_run(ledger, setup, self._prices, None, reuse=True)
        return GrowingRun(run, setup, self._library, self._services)


@asynccontextmanager
async def open_desk(
    file: Path, setups: Mapping[str, Setup], notify: Callable[[str], None], *, serving: bool = False
) -> AsyncIterator[Desk]:
    """`setups` has one experiment's, by method. Keys and prices are checked before any write."""
    first = next(iter(setups.values()))
    experiment, models = first.experiment, first.experiment.used_models
    prices = find_prices(models)
    check_models(models, prices, capped=experiment.budget_usd is not None)
    async with AsyncExitStack() as held:
        ledger = held.enter_context(writing(file))
        spending = spent_on_questions(ledger, first, prices, notify, serving=serving)
        dispatcher = Dispatcher(
            models,
            prices,
            concurrency=experiment.concurrency,
            retries=experiment.retries,
            budget_usd=experiment.budget_usd,
            spent_usd=held.enter_context(spending),
            notify=notify,
            on_demand=True,
        )
        await held.enter_async_context(dispatcher)
        services = Services(dispatcher, await held.enter_async_context(Graders()))
        offer(ledger, ledger.runs())
        desk = Desk(ledger, setups, prices, dispatcher, services, held)
        try:
            yield desk
        finally:
            await desk.close()
