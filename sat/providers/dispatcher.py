"""Turning a request into a reply, through however many attempts that takes."""

import asyncio
import contextlib
import math
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, Self

from tenacity import AsyncRetrying, retry_if_exception

from sat.core.pending import Pending
from sat.core.secrets import Scrubber
from sat.providers.exchange import Reply, Request
from sat.providers.faults import ADAPTABLE, FATAL, TRANSIENT, Fault, counted_failures
from sat.providers.model import Model, Price
from sat.providers.preflight import destination, secrets_of
from sat.providers.prices import reservation_usd
from sat.providers.traffic.budget import Budget
from sat.providers.traffic.endpoint import Endpoint
from sat.providers.traffic.retry_policy import RetryPolicy
from sat.providers.traffic.slots import STAGGER_S, Lane, Slots
from sat.providers.wire.client import Client
from sat.providers.wire.requests import Encoded

_LARGE_BODY_BYTES = 100_000
_NOTICE_INTERVAL_S = 60.0
_RETRY_POLICY = RetryPolicy()


class AttemptLog(Protocol):
    """Is told of each attempt at one call. If it raises, the call ends."""

    async def sent(self, reserved_usd: float | None) -> None:
        """An attempt is about to go out. Its worst case is None if nothing bounds it."""

    async def failed(self, reason: str, detail: str, *, billable: bool) -> None:
        """The attempt brought no reply. If it is billable, its reservation counts as spent."""


@dataclass(frozen=True, slots=True)
class _Route:
    client: Client
    lane: Lane
    price: Price | None
    base_url: str
    key_variable: str | None
    flex: bool

    def prepare(self, request: Request) -> tuple[Encoded | None, float | None]:
        """The body and the worst case. Hundreds of calls may wait, so a large body is not kept."""
        encoded = self.client.encode(request)
        worst_usd = reservation_usd(self.price, encoded.most_input_tokens, request.max_tokens)
        return encoded if len(encoded.body) < _LARGE_BODY_BYTES else None, worst_usd


class Dispatcher:
    """Sends calls within the limits on concurrency and money. Belongs to one event loop."""

    stagger_s = STAGGER_S

    def __init__(
        self,
        models: Sequence[Model],
        prices: Mapping[str, Price | None],
        *,
        concurrency: int,
        retries: int,
        budget_usd: float | None,
        spent_usd: float,
        notify: Callable[[str], None],
        policy: RetryPolicy = _RETRY_POLICY,
    ) -> None:
        self.stopped: str | None = None
        self._retries, self._policy, self._notify = retries, policy, notify
        self.budget = Budget(budget_usd, spent_usd)
        self._stopping = asyncio.Event()
        self._answered: set[str] = set()  # base URLs
        self._causes: dict[tuple[Endpoint, str], str] = {}
        self._announced: dict[tuple[Endpoint, str], float] = {}
        self._routes: dict[str, _Route] = {}
        self.scrub = Scrubber(secrets_of(models))
        endpoints: dict[tuple[str, str | None], Endpoint] = {}
        for model in models:
            base_url, key_variable = destination(model)
            label = f"{model.model} at {base_url}"
            endpoint = endpoints.setdefault((label, key_variable), Endpoint(label, concurrency))
            lane = Lane(endpoint, model.concurrency or concurrency)
            price = prices.get(model.name)
            client = Client(model, price, self.scrub, capped=budget_usd is not None)
            self._routes[model.name] = _Route(
                client, lane, price, base_url, key_variable, model.flex
            )
        lanes = [route.lane for route in self._routes.values()]
        self._slots = Slots(lanes, concurrency, self.budget, self.out_of_budget, self.stagger_s)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for route in self._routes.values():
            await route.client.aclose()

    @property
    def spent_usd(self) -> float:
        return self.budget.spent_usd

    def stop(self, reason: str) -> None:
        """Send nothing more. Attempts in flight finish and are journalled."""
        self.stopped = self.stopped or reason
        self._stopping.set()
        for route in self._routes.values():
            route.lane.endpoint.closed = self.stopped
            self._slots.turn_away(route.lane.endpoint)

    def reopen(self) -> None:
        """Give the endpoints that have closed another chance, unless all has been stopped."""
        for route in self._routes.values():
            route.lane.endpoint.closed = self.stopped

    async def call(self, request: Request, log: AttemptLog, priority: int) -> Reply:
        """The request's outcome, or `Pending`. A lower priority goes first."""
        route = self._routes[request.model.name]
        attempt = partial(self._attempt, route, request, log, priority)
        try:
            return await attempt()  # most succeed, and tenacity would add a sixth to their CPU
        except Fault as fault:
            return await self._retry(route, request, attempt, fault)

    async def _retry(
        self, route: _Route, request: Request, attempt: Callable[[], Awaitable[Reply]], first: Fault
    ) -> Reply:
        faults: list[Fault] = []
        should_retry = partial(self._should_retry, route, request, faults)

        async def pause(wait_s: float) -> None:
            self._announce(route, faults[-1], wait_s)
            await self.sleep(wait_s)

        if not should_retry(first):
            raise self._abandon(route, first) from None
        await pause(self._policy.backoff_s(faults))
        retrying = AsyncRetrying(
            retry=retry_if_exception(should_retry),
            wait=lambda _: self._policy.backoff_s(faults),
            sleep=pause,
        )
        try:
            return await retrying(attempt)
        except Fault as fault:
            raise self._abandon(route, fault) from None

    def _should_retry(
        self, route: _Route, request: Request, faults: list[Fault], fault: BaseException
    ) -> bool:
        if not isinstance(fault, Fault) or route.lane.endpoint.closed:
            return False
        faults.append(fault)
        if fault.reason in ADAPTABLE:
            first_time = all(earlier.reason != fault.reason for earlier in faults[:-1])
            return first_time and route.client.encoder.adapt(fault.reason, request)
        retries = self._retries
        if route.base_url not in self._answered:
            retries = min(retries, self._policy.retries_before_first_answer)
        return fault.reason in TRANSIENT and retries > 0 and counted_failures(faults) <= retries

    async def sleep(self, wait_s: float) -> None:
        """Wait that long, or until stopped."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), wait_s)

    def _abandon(self, route: _Route, fault: Fault) -> Pending:
        endpoint = route.lane.endpoint
        endpoint.abandoned += 1
        never_answered = route.base_url not in self._answered and self._retries > 0
        if never_answered or endpoint.abandoned >= self._policy.abandoned_calls:
            self._close(route, fault)
        return Pending(endpoint.closed or self._cause(route, fault))

    async def _attempt(
        self, route: _Route, request: Request, log: AttemptLog, priority: int
    ) -> Reply:
        encoded, worst_usd = route.prepare(request)
        reserved_usd, spent_usd = worst_usd or 0.0, 0.0
        await self._slots.acquire(route.lane, priority, reserved_usd)
        try:
            await log.sent(worst_usd)
            spent_usd, sent_at = reserved_usd, time.monotonic()
            try:
                reply = await route.client.send(encoded or route.client.encode(request))
            except Fault as fault:
                spent_usd = reserved_usd if fault.billable else 0.0
                self._react(route, fault, sent_at)
                await log.failed(fault.reason, fault.detail, billable=fault.billable)
                raise
            spent_usd = reserved_usd if reply.cost_usd is None else reply.cost_usd
            self._answered.add(route.base_url)
            route.lane.endpoint.replied()
            return reply
        finally:
            self._slots.release(route.lane, reserved_usd, spent_usd)

    def _react(self, route: _Route, fault: Fault, sent_at: float) -> None:
        """Apply what one failure says about the endpoint to all of its calls."""
        endpoint, policy = route.lane.endpoint, self._policy
        if fault.reason == "unreachable":
            outage_s = endpoint.outage_s()
            if route.base_url not in self._answered or outage_s > policy.longest_outage_s:
                self._close(route, fault)
            elif self._retries:
                endpoint.pause(policy.probe_s(outage_s))
            return
        endpoint.reached()
        if fault.reason not in ("timeout", "disconnected"):
            self._answered.add(route.base_url)
        if fault.reason in FATAL:
            self._close(route, fault)
        elif fault.wait_s and fault.wait_s > policy.longest_asked_wait_s:
            detail = f"{fault.detail}; it asks for a wait of {fault.wait_s:.0f} s"
            self._close(route, replace(fault, detail=detail))
        elif fault.reason == "throttled" and self._retries:
            endpoint.throttled(sent_at, fault.wait_s or policy.first_wait_s)

    def _close(self, route: _Route, fault: Fault) -> None:
        endpoint = route.lane.endpoint
        if not endpoint.closed:
            endpoint.closed = self._cause(route, fault)
            self._slots.turn_away(endpoint)
            self._notify(endpoint.closed)

    def _cause(self, route: _Route, fault: Fault) -> str:
        """The first message of each kind is reused, since later ones differ only in their ids."""
        endpoint = route.lane.endpoint
        text = f"{fault.describe(endpoint.label)} {fault.advise(route.key_variable)}"
        if route.flex and fault.reason == "throttled":
            text += " If flex has no capacity, resume with flex = false."
        return self._causes.setdefault((endpoint, fault.reason), text)

    def _announce(self, route: _Route, fault: Fault, wait_s: float) -> None:
        now, topic = time.monotonic(), (route.lane.endpoint, fault.reason)
        if now - self._announced.get(topic, -math.inf) < _NOTICE_INTERVAL_S:
            return
        self._announced[topic] = now
        if fault.reason == "unreachable":
            plan = f"Waiting up to {self._policy.longest_outage_s / 60:g} minutes for it."
        elif fault.reason in ADAPTABLE:
            plan = "Asking another way."
        else:
            plan = f"Trying again in {wait_s:.1f} s."
        self._notify(f"{fault.describe(route.lane.endpoint.label)} {plan}")

    def out_of_budget(self) -> None:
        self.stop(self.budget.refusal)


class OnDemandDispatcher(Dispatcher):
    """For questions that arrive one by one. Each call starts at once."""

    stagger_s = 0.0

    def out_of_budget(self) -> None:
        """Only the call that the cap cannot cover is refused: a cheaper one may come later."""
