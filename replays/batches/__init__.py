"""Sending calls through providers' batch services, a wave at a time.

A call to a batch model is written to the ledger and left pending, so the method soon can go no
further. What is queued is then submitted, awaited and recorded, and the method runs again from the
top, as it does on a resume. The ledger is the only queue: memory stays flat, and a crash loses
nothing. The runs of a sweep share their waves.
"""

from collections.abc import Awaitable, Callable
from functools import partial

from replays.batches.backlog import Backlog
from replays.batches.queueing import Affordable, BatchQueue, Wave
from replays.batches.submitter import BatchSubmitter
from replays.engine.history import History
from replays.engine.journal import Journal
from replays.recording.setup import Setup
from sat.core.sameness import address
from sat.display import counted
from sat.providers.batch import SERVICES
from sat.providers.batch.service import BatchService
from sat.providers.dispatcher import Dispatcher

FIRST_WAIT_S, GROWTH, LONGEST_WAIT_S = 1.0, 1.5, 120.0


class Batching:
    """Methods run only between waves, so a direct call never waits for a wave's money."""

    def __init__(
        self,
        dispatcher: Dispatcher,
        *,
        wait: bool,
        after_wave: Callable[[], None],
        notify: Callable[[str], None],
    ) -> None:
        self._dispatcher, self._wait = dispatcher, wait
        self._after_wave, self._notify = after_wave, notify
        self._wave = Wave()
        self._submitters: list[BatchSubmitter] = []

    def join(
        self, setup: Setup, history: History, journal: Journal, affordable: Affordable
    ) -> BatchQueue:
        """Take on a run, and give it the source that queues its calls."""
        dispatcher, experiment = self._dispatcher, setup.experiment
        services = {
            model.name: SERVICES[model.provider](model, dispatcher.scrub)
            for model in experiment.used_models
            if model.provider in SERVICES
        }
        addresses = {name: address(model) for name, model in experiment.all_models.items()}
        queue = BatchQueue(
            services,
            journal,
            self._wave,
            dispatcher.budget,
            affordable,
            addresses=addresses if setup.cell else None,
            with_learning=bool(experiment.learn and experiment.learn.batch),
        )
        busy = partial(self._busy_elsewhere, queue)
        self._submitters.append(
            BatchSubmitter(
                Backlog(history), queue, journal, dispatcher, experiment.retries, busy, self._notify
            )
        )
        return queue

    def runs(self) -> int:
        return len(self._submitters)

    async def aclose(self) -> None:
        for submitter in self._submitters:
            for service in submitter.queue.services.values():
                await service.aclose()

    async def complete_wave(self) -> str | None:
        """Submit what is queued, and wait for every batch. Returns the reason if it cannot."""
        if not await self._open_calls() and self._wave.short_of_money:
            self._dispatcher.out_of_budget()
        wait_s, obstacle = FIRST_WAIT_S, await self._for_each(BatchSubmitter.collect)
        while not obstacle and await self._open_calls():
            obstacle = await self._for_each(partial(BatchSubmitter.submit, look=self._wait))
            if obstacle or not (calls := await self._open_calls()):
                break
            if not self._wait and any(submitter.backlog.batches for submitter in self._submitters):
                return f"Batches with {counted(calls, 'call')} are outstanding."
            await self._dispatcher.sleep(wait_s)
            wait_s = min(wait_s * GROWTH, LONGEST_WAIT_S)
            obstacle = await self._for_each(BatchSubmitter.collect)
        self._wave.clear()
        for submitter in self._submitters:
            submitter.queue.begin_wave()
        self._after_wave()
        return obstacle

    async def _for_each(self, act: Callable[[BatchSubmitter], Awaitable[str | None]]) -> str | None:
        """One at a time, so that one batch at most is in memory."""
        obstacles = [await act(submitter) for submitter in self._submitters]
        return self._dispatcher.stopped or next(filter(None, obstacles), None)

    async def _open_calls(self) -> int:
        for submitter in self._submitters:
            await submitter.save()
        return sum(len(submitter.backlog.calls) for submitter in self._submitters)

    def _busy_elsewhere(self, queue: BatchQueue, service: BatchService) -> bool:
        """Whether another run has batches in the same provider's queue."""
        return any(
            submitter.queue.services[member].base_url == service.base_url
            for submitter in self._submitters
            if submitter.queue is not queue
            for member in submitter.backlog.underway()
        )
