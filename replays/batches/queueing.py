"""The source that queues a call for the next wave."""

from collections.abc import Callable, Mapping

from replays.engine import Source
from replays.engine.journal import Journal
from replays.engine.scheduling import priority
from sat.core.events import Batched
from sat.core.pending import Faulted, Pending
from sat.core.steps import Effect, Outcome, R
from sat.effects.ask import Ask
from sat.providers.batch.service import BatchService
from sat.providers.prices import reservation_usd
from sat.providers.traffic.budget import Budget

# Given the first problem that waits, and the worst case of its call: how many the cap will pay for.
Affordable = Callable[[int, float], float]


class Wave:
    """What the runs of a session have queued since the last wave ended."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.claims: set[str] = set()  # the requests that are queued
        self.worst_usd = 0.0
        self.short_of_money = False


class BatchQueue(Source):
    """Learning takes many waves, so it is left to the next source unless `learn.batch` is set."""

    def __init__(
        self,
        services: Mapping[str, BatchService],
        journal: Journal,
        wave: Wave,
        budget: Budget,
        affordable: Affordable,
        *,
        addresses: Mapping[str, str] | None,
        with_learning: bool,
    ) -> None:
        self.services = services
        self.given_up: dict[str, str] = {}  # why each failed call is not sent again, by path
        self.hindrances: dict[str, str] = {}  # for each cause, the first step that it left pending
        self._journal, self._wave, self._budget = journal, wave, budget
        self._affordable, self._with_learning = affordable, with_learning
        self._addresses = addresses  # by member, if it borrows what other runs buy
        self.begin_wave()

    def begin_wave(self) -> None:
        self.waiting = False
        self._horizon: float | None = None  # the first problem, in their order, that is put off

    async def make(self, path: str, effect: Effect[R]) -> Outcome[R] | None:
        if not isinstance(effect, Ask):
            return None
        if cause := self.given_up.get(path):
            self.hindrances.setdefault(cause, path)
            raise Faulted(cause)
        addresses = self._addresses
        claim = effect.fingerprint + addresses[effect.model.name] if addresses else path
        if claim not in self._wave.claims:  # if another run has queued it, that reply is borrowed
            service = self.services.get(effect.model.name)
            is_direct_learning = "split" in effect.place and not self._with_learning
            if service is None or not service.model.batch or is_direct_learning:
                return None
            if self._enqueue(path, effect, service):
                self._wave.claims.add(claim)
        self.waiting = True
        raise Pending("It waits for a batch.")

    def _enqueue(self, path: str, ask: Ask, service: BatchService) -> bool:
        tokens = service.encode(ask.request).most_input_tokens
        worst_usd = reservation_usd(service.price, tokens, ask.request.max_tokens)
        if worst_usd and not self._affords(worst_usd):
            self._wave.short_of_money = True
            return False
        self._wave.worst_usd += worst_usd or 0.0
        sent, texts = ask.sent(worst_usd)
        batched = Batched(
            inputs=ask.fingerprint,
            place=ask.place,
            stage=ask.stage,
            follows=ask.follows,
            **ask.request.caching._asdict(),
        )
        self._journal.write(path, sent.model_copy(update={"batched": batched}), texts)
        return True

    def _affords(self, worst_usd: float) -> bool:
        problem = priority()  # negative for work that belongs to no test problem
        if self._horizon is None and problem >= 0:
            self._horizon = self._affordable(problem, worst_usd)
        is_affordable = problem < (self._horizon or 0)
        return is_affordable and self._budget.fits(self._wave.worst_usd + worst_usd)
