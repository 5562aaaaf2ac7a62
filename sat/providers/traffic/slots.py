"""Deciding which waiting call goes out next."""

import asyncio
import heapq
import itertools
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sat.core.pending import Pending
from sat.providers.traffic.budget import Budget
from sat.providers.traffic.endpoint import Endpoint

# Calls that start together tend to end together, and then compete for the CPU and the disk in
# every round. So idle slots are filled this far apart.
STAGGER_S = 0.003


class _Waiter(NamedTuple):
    priority: int
    arrival: int
    worst_usd: float
    admitted: asyncio.Future[str | None]  # None, or the reason for turning it away


@dataclass(eq=False, slots=True)
class Lane:
    """One named model's calls. Models that differ only in their settings share an endpoint."""

    endpoint: Endpoint
    concurrency: int
    in_flight: int = 0
    waiting: list[_Waiter] = field(default_factory=list)  # a heap

    def has_room(self, now: float) -> bool:
        return self.in_flight < self.concurrency and self.endpoint.has_room(now)


class Slots:
    """Admits a call once it has a slot, its model has room, and its worst case is reserved."""

    def __init__(
        self,
        lanes: Sequence[Lane],
        concurrency: int,
        budget: Budget,
        exhausted: Callable[[], None],
        stagger_s: float,
    ) -> None:
        self._lanes = lanes
        self._concurrency = concurrency
        self._budget = budget
        self._exhausted = exhausted
        self._stagger_s = stagger_s
        self._in_flight = 0
        self._arrivals = itertools.count()
        self._just_freed = 0
        self._next_start = 0.0
        self._review_due = False
        self._alarm: asyncio.TimerHandle | None = None

    async def acquire(self, lane: Lane, priority: int, worst_usd: float) -> None:
        """Wait for a slot, which the caller must release. Raises `Pending` if the lane closes."""
        if lane.endpoint.closed:
            raise Pending(lane.endpoint.closed)
        admitted = asyncio.get_running_loop().create_future()
        heapq.heappush(lane.waiting, _Waiter(priority, next(self._arrivals), worst_usd, admitted))
        self._review_soon()
        try:
            if reason := await admitted or lane.endpoint.closed:
                raise Pending(reason)
        except BaseException:
            if admitted.done() and not admitted.cancelled() and admitted.result() is None:
                self.release(lane, worst_usd, spent_usd=0)
            self._review_soon()
            raise

    def release(self, lane: Lane, worst_usd: float, spent_usd: float) -> None:
        self._budget.settle(worst_usd, spent_usd)
        self._count(lane, -1)
        self._just_freed += 1
        self._review_soon()

    def turn_away(self, endpoint: Endpoint) -> None:
        """Wake the calls that wait for an endpoint which has closed."""
        for lane in self._lanes:
            while lane.endpoint is endpoint and lane.waiting:
                admitted = lane.waiting.pop().admitted
                if not admitted.done():
                    admitted.set_result(endpoint.closed)
        self._review_soon()

    def _review_soon(self) -> None:
        # Not at once: a conversation that has just had its reply is about to ask for the next,
        # and would otherwise lose its slot to a later problem or a slower endpoint every time.
        if not self._review_due:
            self._review_due = True
            asyncio.get_running_loop().call_soon(self._review)

    def _review(self) -> None:
        self._review_due, now = False, time.monotonic()
        freed, self._just_freed = self._just_freed, 0
        while self._in_flight < self._concurrency:
            lane = self._next_lane(now)
            if lane is None:
                self._wake_after_pause(now)
                return
            # Cheaper calls do not overtake: they would spend the rest on later problems.
            if not self._budget.fits(lane.waiting[0].worst_usd):
                if self._in_flight:
                    return
                heapq.heappop(lane.waiting).admitted.set_result(self._budget.refusal)
                self._exhausted()
                continue
            if freed:
                freed -= 1
            elif now < self._next_start:
                self._review_in(self._next_start - now)
                return
            else:
                self._next_start = now + self._stagger_s
            waiter = heapq.heappop(lane.waiting)
            self._budget.reserve(waiter.worst_usd)
            self._count(lane, +1)
            waiter.admitted.set_result(None)

    def _next_lane(self, now: float) -> Lane | None:
        """By priority, except that an endpoint with its share of the slots yields to the rest."""
        for lane in self._lanes:
            while lane.waiting and lane.waiting[0].admitted.cancelled():
                heapq.heappop(lane.waiting)
        ready = [lane for lane in self._lanes if lane.waiting and lane.has_room(now)]
        if len(ready) < 2:
            return ready[0] if ready else None
        share = math.ceil(self._concurrency / len({lane.endpoint for lane in ready}))
        return min(ready, key=lambda lane: (lane.endpoint.in_flight >= share, lane.waiting[0]))

    def _wake_after_pause(self, now: float) -> None:
        ends = [lane.endpoint.paused_until for lane in self._lanes if lane.waiting]
        if waits := [end - now for end in ends if end > now]:
            self._review_in(min(waits))

    def _review_in(self, wait_s: float) -> None:
        if self._alarm:
            self._alarm.cancel()
        self._alarm = asyncio.get_running_loop().call_later(wait_s, self._review)

    def _count(self, lane: Lane, change: int) -> None:
        self._in_flight += change
        lane.in_flight += change
        lane.endpoint.in_flight += change
