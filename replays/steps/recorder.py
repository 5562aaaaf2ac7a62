"""Steps that make what the record lacks: by copying a parent's outcome, or by doing the work."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from contextvars import ContextVar
from itertools import count
from typing import TypeVar

from ledger.group_commit import Appender
from ledger.runs import Row, Run
from replays.codec import entry
from replays.parents import Inheritance
from replays.sessions.tally import Tally
from replays.steps.calls import Call
from replays.steps.inheriting import Inheriting
from sat.events import Event, RunStopped, Stage
from sat.experiment.spec import Experiment
from sat.grading.graders import Graders
from sat.providers.dispatcher import Dispatcher
from sat.providers.exchange import Pending, Request
from sat.steps import Question, Said

T = TypeVar("T")

# Per slot: enough work to keep it busy, and little enough that memory stays flat.
WINDOW = 2  # problems in progress
BACKLOG = 8  # calls waiting or in flight, beyond which no problem is begun

# Earlier problems get free slots first, so that a stopped run holds whole problems.
PRIORITY: ContextVar[int] = ContextVar("priority", default=0)


class Recorder(Inheriting):
    """Without a dispatcher it is offline, and a step that needs a call stays pending."""

    def __init__(
        self,
        run: Run,
        experiment: Experiment,
        dispatcher: Dispatcher | None,
        graders: Graders,
        inheritance: Inheritance | None,
        tally: Tally,
    ) -> None:
        super().__init__(run, experiment.seed, graders, inheritance)
        self.appender = Appender(run)
        self.dispatcher = dispatcher
        self.tally = tally
        self._first_session = run.head.type == "ProblemAdded"
        self._concurrency = experiment.concurrency
        self._open_calls = 0
        self._backlog_is_short = asyncio.Event()
        self._backlog_is_short.set()
        self._priorities = count(1)
        self._given_up: dict[str, str] = {}  # openings are asked for twice, but tried once
        self._halted: str | None = None

    def stop(self, reason: str) -> None:
        """Start nothing more. Calls in flight still land in the ledger."""
        self._halted = self._halted or reason
        if self.dispatcher:
            self.dispatcher.stop(reason)

    @property
    def stopped(self) -> str | None:
        return self._halted or (self.dispatcher.stopped if self.dispatcher else None)

    async def ask_anew(self, path: str, stage: Stage, question: Question, inputs: str) -> Said:
        call = Call(self.appender, path, stage, question, inputs)
        if self.inheritance and (
            inherited := self.inheritance.reply(path, inputs, question.model.name)
        ):
            said = await call.copy(*inherited)
            self.tally.reused += 1
        else:
            said = await self._buy(call)
        self.tally.calls[stage] += 1
        return said

    async def _buy(self, call: Call) -> Said:
        model, messages, temperature, max_tokens, schema = call.question
        if call.path in self._given_up:
            raise Pending(self._given_up[call.path])
        self._count_open_calls(+1)
        try:
            if self.dispatcher is None:
                raise self.tally.needs_call(call.path)
            joined = [(message.role, "".join(message.parts)) for message in messages]
            request = Request(model, joined, temperature, max_tokens, schema)
            reply = await self.dispatcher.call(request, call, PRIORITY.get())
        except Pending as pending:
            self.tally.pending[str(pending)] += 1
            if call.stage == "opening":
                self._given_up[call.path] = str(pending)
            raise
        finally:
            self._count_open_calls(-1)
        self.tally.add_cost(reply.cost_usd)
        return call.said

    def note_anew(self, path: str, decision: Event) -> None:
        self.appender.append(entry(path, decision))

    def note_stop(self, reasons: list[str]) -> None:
        self.note_anew("run", RunStopped(reasons=reasons, at=int(time.time())))

    async def together(self, work: Iterable[Awaitable[T]]) -> list[T]:
        jobs = list(work)
        if len(jobs) == 1:
            return [await jobs[0]]
        outcomes = await asyncio.gather(*map(self._guarded, jobs), return_exceptions=True)
        _raise_gravest(outcome for outcome in outcomes if isinstance(outcome, BaseException))
        return outcomes  # type: ignore[return-value]

    async def each(self, items: Iterable[T], work: Callable[[T], Awaitable[None]]) -> None:
        window = asyncio.Semaphore(self._concurrency * WINDOW)
        errors: dict[type[Exception], Exception] = {}

        async def do(item: T) -> None:
            PRIORITY.set(next(self._priorities))
            try:
                await self._guarded(work(item))
            except Exception as error:
                errors.setdefault(type(error), error)
            finally:
                window.release()

        async with asyncio.TaskGroup() as group:
            for item in items:
                await window.acquire()
                await self._backlog_is_short.wait()
                if reason := self.stopped:
                    errors.setdefault(Pending, Pending(reason))
                    break
                group.create_task(do(item))
                await asyncio.sleep(0)  # lets its calls join the backlog before the next is weighed
        self.appender.flush()  # what follows may look these steps up
        _raise_gravest(errors.values())

    def _recorded(self, path: str) -> Row | None:
        """In a run's first session, only an opening can be met again."""
        if self._first_session and "/opening/" not in path:
            return None
        return super()._recorded(path)

    def _count_open_calls(self, change: int) -> None:
        self._open_calls += change
        if self._open_calls < self._concurrency * BACKLOG:
            self._backlog_is_short.set()
        else:
            self._backlog_is_short.clear()

    async def _guarded(self, job: Awaitable[T]) -> T:
        """After a fault, cancelling the other jobs would lose replies that are already paid for."""
        try:
            return await job
        except Pending:
            raise
        except Exception:
            self.stop("Stopped by an error.")
            raise


def _raise_gravest(errors: Iterable[BaseException]) -> None:
    if found := sorted(errors, key=lambda error: isinstance(error, Pending)):
        raise found[0]
