"""Answering questions as they come. All share one ledger, one set of clients and one cap."""

import asyncio
import itertools
import sqlite3
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from ledger import locks
from ledger.errors import BadInput
from ledger.hiding import is_hidden
from ledger.runs import Run
from ledger.store import Ledger, writing
from replays.engine.scheduling import Brake, set_priority
from replays.loop import INTERRUPTED
from replays.recording.live_run import LiveRun
from replays.recording.record import Prices, begin_run
from replays.recording.setup import Setup
from replays.recording.spending import committed_usd, sharing_budget
from replays.reuse.index import ReplyIndex, offer
from replays.serve.answers import Answer, read_answer
from replays.serve.setups import renamed
from sat.core.pending import Pending
from sat.core.places import QUESTIONS, problem_path
from sat.core.steps import Services
from sat.core.stored_problems import problem_added
from sat.experiment.environment import refuse_keys_in
from sat.grading.graders import Graders
from sat.problems.problem import Problem
from sat.providers.dispatcher import Dispatcher, OnDemandDispatcher
from sat.providers.preflight import check_models
from sat.providers.prices import find_prices
from sat.questions import Answering, QuestionsProgram
from sat.totals import store_totals


class GrowingRun:
    """One method's run, open for questions. An error in one of them stops no other."""

    def __init__(self, run: Run, setup: Setup, reply_index: ReplyIndex, services: Services) -> None:
        self._live_run = LiveRun(run, setup.code, services, lambda *_: None)
        self.run, self.journal = run, self._live_run.journal
        self.journal.appender.is_urgent = True  # someone is waiting for each answer
        self.last_hindrance: str | None = None
        program = self._live_run.setup.program
        assert isinstance(program, QuestionsProgram)
        new_team = self._live_run.open_engine(Brake(), reply_index, has_company=True)
        self._procedure = Answering(new_team(), program)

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
            self._live_run.live.forget_failures()
            await self.journal.saved()
        return None

    def close(self) -> None:
        self._live_run.stop([self.last_hindrance] if self.last_hindrance else [])


class QuestionService:
    """Get one from `open_service`. A question is finished even if nobody waits for it."""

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
        self._names: set[str] = set()  # of the runs that it has opened
        self._reply_index = held.enter_context(ReplyIndex(ledger, self._names))
        self._runs: dict[str, GrowingRun] = {}
        self._arrivals = itertools.count()

    def ask(self, problem: Problem, method: str) -> asyncio.Task[Answer]:
        """Those who ask what is already underway get the same task, so none may cancel it."""
        refuse_keys_in(problem)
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
        self._reply_index.look_again()
        hindrance = await growing.answer(problem)
        answer = read_answer(growing.run, problem.id, method, hindrance or "")
        return replace(answer, interrupted=hindrance == INTERRUPTED)

    def _ended(self, key: tuple[str, str], task: asyncio.Task[Answer]) -> None:
        del self.underway[key]
        if isinstance(error := task.exception(), sqlite3.Error) and not self.broken.done():
            self.broken.set_result(error)

    def _open(self, setup: Setup) -> GrowingRun:
        """If the run is hidden, or another process is writing it, this one takes NAME-2."""
        ledger, name = self._ledger, setup.experiment.name
        for free in itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2))):
            if not (is_hidden(ledger, free) or locks.is_being_written(ledger.file, free)):
                with suppress(BadInput):
                    self._held.enter_context(locks.writing_run(ledger.file, free))
                    break
        setup = renamed(setup, free)
        self._names.add(free)
        run = begin_run(ledger, setup, self._prices, None, reuse=True)
        return GrowingRun(run, setup, self._reply_index, self._services)


@asynccontextmanager
async def open_service(
    file: Path, setups: Mapping[str, Setup], notify: Callable[[str], None]
) -> AsyncIterator[QuestionService]:
    """`setups` has one experiment's, by method. Keys and prices are checked before any write."""
    first = next(iter(setups.values()))
    experiment, models = first.experiment, first.program.models
    prices = find_prices(models)
    check_models(models, prices, capped=experiment.budget_usd is not None)
    async with AsyncExitStack() as held:
        ledger = held.enter_context(writing(file))
        spent_usd = 0.0
        if first.about and experiment.budget_usd is not None:
            held.enter_context(locks.spending(file, first.about, notify))
            spent_usd = committed_usd(ledger, sharing_budget(ledger, first), prices)
        dispatcher = OnDemandDispatcher(
            models,
            prices,
            concurrency=experiment.concurrency,
            retries=experiment.retries,
            budget_usd=experiment.budget_usd,
            spent_usd=spent_usd,
            notify=notify,
        )
        await held.enter_async_context(dispatcher)
        services = Services(dispatcher, await held.enter_async_context(Graders()))
        offer(ledger, ledger.runs())
        service = QuestionService(ledger, setups, prices, dispatcher, services, held)
        try:
            yield service
        finally:
            await service.close()
