"""Outcomes from doing the work, which are then recorded."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ledger.texts import Content
from replays.engine import Source
from replays.engine.journal import Journal
from replays.engine.scheduling import priority
from sat.core.pending import Pending
from sat.core.steps import Effect, Event, Outcome, R, Remark, Services


@dataclass(slots=True)
class LiveStep:
    path: str
    journal: Journal
    services: Services
    priority: int = 0
    attempted: bool = False

    def remark(self, event: Remark, texts: Sequence[Content] = ()) -> None:
        self.attempted = True
        self.journal.write(self.path, event, texts)

    async def saved(self) -> None:
        await self.journal.saved()


class Live(Source):
    """A step is tried once in a session. Other callers with the same path share that attempt."""

    def __init__(self, journal: Journal, services: Services) -> None:
        self._journal, self._services = journal, services
        self._underway: dict[str, list[asyncio.Future[Any]]] = {}  # by path, the other callers
        self._given_up: dict[str, Pending] = {}
        self.hindrances: dict[str, str] = {}  # by `Pending` message, the first path that raised it

    async def make(self, path: str, effect: Effect[R]) -> Outcome[R]:
        if path in self._given_up:
            raise self._given_up[path].with_traceback(None)
        if path in self._underway:
            self._underway[path].append(shared := asyncio.get_running_loop().create_future())
            outcome: Outcome[R] = await shared
            return outcome
        waiting = self._underway[path] = []
        step = LiveStep(path, self._journal, self._services, priority())
        try:
            outcome = await effect.perform(step)
            self._journal.write(path, outcome.event, outcome.texts)
        except BaseException as error:
            if isinstance(error, Pending):
                self.hindrances.setdefault(str(error), path)
                if step.attempted:
                    # A copy, so the traceback is freed.
                    self._given_up[path] = type(error)(str(error))
            for shared in waiting:
                if not shared.done():
                    shared.set_exception(error)
            raise
        finally:
            del self._underway[path]
        for shared in waiting:
            if not shared.done():
                shared.set_result(outcome)
        return outcome

    def forget_failures(self) -> None:
        """Let the steps that were given up be tried again."""
        self._given_up.clear()
        self.hindrances.clear()

    def note(self, path: str, event: Event) -> bool:
        self._journal.write(path, event)
        return True
