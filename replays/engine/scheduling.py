"""Deciding when work runs. No outcome depends on this, so none of it is recorded."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

from sat.core.pending import Pending, gravest, in_turn

T = TypeVar("T")
Owed = Callable[[int], float]

# Limits for each slot of `concurrency`: enough work to keep it busy, while memory stays flat.
WINDOW = 2  # items in progress
BACKLOG = 8  # jobs of those items. Above this, no new item starts
RECHECK_S = 0.05  # the budget may free up without any item ending, so waiters also poll


class Scheduler:
    """Runs one job after another. Replay uses it, since no step has to wait."""

    def together(self, work: Iterable[Awaitable[T]]) -> Awaitable[list[T]]:
        return in_turn(work)

    async def each(
        self, items: Iterable[T], work: Callable[[T], Awaitable[None]], *, owed: Owed | None = None
    ) -> None:
        await in_turn(map(work, items))


class Brake:
    """Tells the scheduler when to start no more work. The base class never does."""

    @property
    def stopped(self) -> str | None:
        """Why nothing more is to be started."""
        return None

    def stop(self, reason: str) -> None:
        """Start nothing more."""

    def affords(self, calls: float) -> bool:
        return True


@dataclass(slots=True)
class Load:
    """What one `each` has in progress."""

    items: int = 0
    jobs: int = 0


_CONTEXT: ContextVar[tuple[int, Load | None]] = ContextVar("context", default=(-1, None))


def priority() -> int:
    """The current item's index. Earlier items get slots first, so a stopped run has whole ones."""
    return _CONTEXT.get()[0]


def set_priority(index: int) -> None:
    """Set the priority of work that did not start through `each`, such as a served question."""
    _CONTEXT.set((index, None))


class ConcurrentScheduler(Scheduler):
    def __init__(self, slots: int, brake: Brake) -> None:
        self._slots, self._brake = slots, brake
        self._waiters: dict[asyncio.Future[None], Callable[[], bool]] = {}

    async def together(self, work: Iterable[Awaitable[T]]) -> list[T]:
        jobs = list(work)
        if len(jobs) < 2:
            return [await job for job in jobs]
        outcomes = await asyncio.gather(*map(self._job, jobs), return_exceptions=True)
        if errors := [outcome for outcome in outcomes if isinstance(outcome, BaseException)]:
            raise gravest(errors)
        return outcomes  # type: ignore[return-value]

    async def each(
        self, items: Iterable[T], work: Callable[[T], Awaitable[None]], *, owed: Owed | None = None
    ) -> None:
        load, errors = Load(), dict[type[Exception], Exception]()

        async def do(index: int, item: T) -> None:
            _CONTEXT.set((index if owed else -1, load))
            try:
                await self._job(work(item))
            except Exception as error:
                errors.setdefault(type(error), error)
            finally:
                load.items -= 1
                self._wake_waiters()

        def may_begin() -> bool:
            has_room = load.items < self._slots * WINDOW and load.jobs < self._slots * BACKLOG
            return has_room and (owed is None or self._brake.affords(owed(index)))

        async with asyncio.TaskGroup() as group:
            for index, item in enumerate(items):
                await self._until(lambda: bool(self._brake.stopped) or may_begin())
                if reason := self._brake.stopped:
                    errors.setdefault(Pending, Pending(reason))
                    break
                load.items += 1
                group.create_task(do(index, item))
                await asyncio.sleep(0)  # let it start its jobs, so that `may_begin` counts them
        if errors:
            raise gravest(errors.values())

    async def _job(self, job: Awaitable[T]) -> T:
        """An error stops new work. Running jobs finish, so that no paid reply is lost."""
        load = _CONTEXT.get()[1] or Load()
        load.jobs += 1
        try:
            return await job
        except Pending:
            raise
        except (Exception, SystemExit) as error:
            self._brake.stop("Stopped by an error.")
            if isinstance(error, SystemExit):  # it would end the event loop, replies and all
                raise RuntimeError(f"sys.exit({error.code!r}) was called") from error
            raise
        finally:
            load.jobs -= 1

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            released = asyncio.get_running_loop().create_future()
            self._waiters[released] = condition
            await asyncio.wait([released], timeout=RECHECK_S)
            self._waiters.pop(released, None)

    def _wake_waiters(self) -> None:
        for released, condition in list(self._waiters.items()):
            if condition():
                del self._waiters[released]
                released.set_result(None)
