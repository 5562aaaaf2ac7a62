"""Submitting what is queued, waiting for it, and recording what comes back."""

import asyncio
import secrets
import sys
import tempfile
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from contextlib import aclosing

from replays.batches.backlog import Backlog, Batch, QueuedCall, QueueLimit
from replays.batches.queueing import BatchQueue
from replays.engine.journal import Journal
from sat.core.events import AttemptFailed, BatchEnded, BatchIntended, BatchSubmitted
from sat.core.steps import Event
from sat.display import counted
from sat.providers.batch.service import BatchResult, BatchService, EndedBatch, Ending, Undecided
from sat.providers.dispatcher import Dispatcher
from sat.providers.exchange import Reply, Request
from sat.providers.faults import ADAPTABLE, TRANSIENT, Fault
from sat.providers.preflight import destination
from sat.providers.prices import direct_price, reservation_usd
from sat.providers.wire.client import Client

ARRIVAL_S = 5.0  # for a submission that was cut off to show in the provider's list
KEPT_S = 30 * 86400  # the longest that every provider may be asked for results
RESULTS_AT_ONCE = 200


class BatchSubmitter:
    """Acts for one run. `submit` and `collect` return a reason to stop waiting, or None."""

    def __init__(
        self,
        backlog: Backlog,
        queue: BatchQueue,
        journal: Journal,
        dispatcher: Dispatcher,
        retries: int,
        busy_elsewhere: Callable[[BatchService], bool],
        notify: Callable[[str], None],
    ) -> None:
        self.backlog, self.queue, self._journal = backlog, queue, journal
        self._dispatcher, self._budget = dispatcher, dispatcher.budget
        self._retries, self._busy_elsewhere, self._notify = retries, busy_elsewhere, notify
        self._faults: Counter[str] = Counter()  # in a row, by member
        self._adapted: dict[tuple[str, str], str] = {}  # the batch that showed a need to adapt
        self._causes: dict[tuple[str, str], str] = {}
        self._reserved: set[int] = set()
        backlog.catch_up()
        # The budget starts from all that earlier sessions committed, these reservations included.
        self._budget.spent_usd -= sum(call.reserved_usd for call in backlog.calls.values())
        sent = backlog.calls.keys() - {call.seq for call in backlog.unsent()}
        self._reserve(backlog.calls[seq] for seq in sent)

    async def submit(self, *, look: bool) -> str | None:
        """With `look`, see at once whether what was sent has already ended."""
        known = len(self.backlog.known_ids)
        unsent: dict[str, list[QueuedCall]] = {}
        for call in self.backlog.unsent():
            service = self.queue.services[call.member]
            # The cap may have been lowered since, or direct calls may have had the money.
            if service.model.batch and (
                call.seq in self._reserved or self._budget.fits(call.reserved_usd)
            ):
                self._reserve([call])
                unsent.setdefault(call.member, []).append(call)
            else:
                self._fail(call, Fault("not_run", "withdrawn before it was sent"), give_up=False)
        for member, calls in unsent.items():
            service = self.queue.services[member]
            # By path, so that calls with one beginning stand together, and hit the cache.
            waiting = deque(sorted(calls, key=lambda call: call.path))
            while waiting and not self._dispatcher.stopped:
                limit = self.backlog.limits.get(member, QueueLimit(service.most_lines, sys.maxsize))
                crowded = member in self.backlog.limits and self._busy_elsewhere(service)
                if crowded or self.backlog.underway()[member] >= limit.batches:
                    break
                try:
                    await self._submit_one(service, waiting, limit.lines)
                except Fault as fault:
                    if obstacle := self._obstacle(service, fault):
                        return obstacle
                    break
        return await self.collect() if look and len(self.backlog.known_ids) > known else None

    async def _submit_one(
        self, service: BatchService, waiting: deque[QueuedCall], most: int
    ) -> None:
        label, dropped = f"sat-{secrets.token_hex(8)}", False
        calls: list[QueuedCall] = []
        with tempfile.TemporaryFile() as lines:
            while waiting and len(calls) < max(most, 1):
                ask = self.backlog.ask(waiting[0], service.model)
                encoded = service.encode(ask.request)
                line = service.line(f"{label}-{waiting[0].seq}", encoded.body)
                if calls and lines.tell() + len(line) >= service.most_bytes:
                    break
                lines.write(line + b"\n")
                calls.append(waiting.popleft())
                dropped |= encoded.temperature_dropped
                await asyncio.sleep(0)
            lines.seek(0)
            intent = BatchIntended(
                label=label,
                member=service.model.name,
                lines=[call.seq for call in calls],
                temperature_dropped=dropped,
                at=int(time.time()),
            )
            await self.save(intent)
            try:
                with service.faults():
                    id = await service.submit(label, lines)
            except Fault as fault:
                if fault.reason in TRANSIENT - {"throttled"}:
                    raise  # it may have arrived, so it is looked for before it is sent again
                ending: Ending = "crowded" if fault.reason == "throttled" else "failed"
                await self._end(intent, EndedBatch(ending, fault.detail, {}), fault)
                return
        await self.save(BatchSubmitted(label=label, id=id))
        self._faults[intent.member] = 0
        self._notify(f"Sent {counted(len(calls), 'call')} to {intent.member} as batch {id}.")

    async def collect(self) -> str | None:
        obstacle = None
        for batch in list(self.backlog.batches.values()):
            service = self.queue.services[batch.intent.member]
            if self._dispatcher.stopped:
                break
            try:
                with service.faults():
                    await self._look_at(batch, service)
            except Undecided:
                pass
            except Fault as fault:
                if fault.reason == "unknown_model" and time.time() > batch.intent.at + KEPT_S:
                    await self._end(batch.intent, EndedBatch("completed", "no longer kept", {}))
                else:
                    obstacle = obstacle or self._obstacle(service, fault, batch)
            await self.save()
        return obstacle

    async def _look_at(self, batch: Batch, service: BatchService) -> None:
        intent = batch.intent
        if (id := batch.id or await self._find(intent, service)) is None:
            return await self._end(intent, EndedBatch("unsent", None, {}))
        if batch.id is None:
            await self.save(BatchSubmitted(label=intent.label, id=id))
        ended = await service.ended(id)
        if ended:
            waiting = {
                f"{intent.label}-{seq}": seq for seq in intent.lines if seq in self.backlog.calls
            }
            async for result in service.results(ended):
                if seq := waiting.pop(result.id, None):
                    await self._record(self.backlog.calls[seq], result, intent, service)
                    if len(waiting) % RESULTS_AT_ONCE == 0:
                        await self.save()
            await self._end(intent, ended)
        if batch.id or ended:
            self._faults[intent.member] = 0

    async def _find(self, intent: BatchIntended, service: BatchService) -> str | None:
        sought = intent.label, len(intent.lines), intent.at, self.backlog.known_ids
        if id := await service.find(*sought):
            return id
        await asyncio.sleep(ARRIVAL_S)
        return await service.find(*sought)

    async def _record(
        self, call: QueuedCall, result: BatchResult, intent: BatchIntended, service: BatchService
    ) -> None:
        ask = self.backlog.ask(call, service.model)
        dropped = intent.temperature_dropped and ask.request.temperature is not None
        try:
            reply = service.reply(result, ask.request, temperature_dropped=dropped)
        except Fault as fault:
            mended = (
                fault.reason in ADAPTABLE
                and self._adapted.setdefault((call.member, fault.reason), intent.label)
                == intent.label
                and service.encoder.adapt(fault.reason, ask.request)
            )
            return self._fail(call, fault, give_up=not mended)
        if service.is_first_part(reply):
            reply = await self._with_rest(reply, result, ask.request, service)
        self._settle(call, call.reserved_usd if reply.cost_usd is None else reply.cost_usd)
        self._journal.write(call.path, *ask.answered(reply))

    async def _with_rest(
        self, first: Reply, result: BatchResult, request: Request, service: BatchService
    ) -> Reply:
        """Ask directly for the rest of a reply. After a fault, the batch is collected again."""
        price, scrub = direct_price(service.model), self._dispatcher.scrub
        async with aclosing(Client(service.model, price, scrub, capped=False)) as client:
            encoded = client.encode(request)
            worst_usd = reservation_usd(price, encoded.most_input_tokens, request.max_tokens) or 0
            if not self._budget.fits(worst_usd):
                self._dispatcher.out_of_budget()
                raise Undecided
            try:
                whole = await client.send_rest(encoded, result.body)
            except Fault as fault:
                if fault.reason != "rejected":
                    self._budget.spent_usd += worst_usd if fault.billable else 0
                    raise
                whole = await client.send(encoded)  # the token for continuing has expired
        if first.cost_usd is None or whole.cost_usd is None:
            self._budget.spent_usd += worst_usd
            return whole._replace(cost_usd=None)
        return whole._replace(cost_usd=first.cost_usd + whole.cost_usd)

    async def _end(
        self, intent: BatchIntended, ended: EndedBatch, fault: Fault | None = None
    ) -> None:
        """Close a batch. Its unanswered calls fail, unless the provider never took them."""
        await self.save()
        alone = self.backlog.underway()[intent.member] == len(intent.lines) == 1
        hopeless = alone and not self._busy_elsewhere(self.queue.services[intent.member])
        if ended.ending != "unsent" and (ended.ending != "crowded" or hopeless):
            detail = ": ".join(filter(None, [f"the batch ended as {ended.ending}", ended.detail]))
            fault = fault or Fault("not_run", detail, billable=ended.ending == "completed")
            left = [self.backlog.calls.get(seq) for seq in intent.lines]
            if ended.ending == "crowded":
                left += [call for call in self.backlog.unsent() if call.member == intent.member]
            for call in filter(None, left):
                self._fail(call, fault)
        await self.save(BatchEnded(label=intent.label, ending=ended.ending, detail=ended.detail))

    def _fail(self, call: QueuedCall, fault: Fault, *, give_up: bool = True) -> None:
        self._settle(call, call.reserved_usd if fault.billable else 0.0)
        failed = AttemptFailed(
            member=call.member, reason=fault.reason, detail=fault.detail, billable=fault.billable
        )
        self._journal.write(call.path, failed)
        if give_up:
            self.queue.given_up[call.path] = self._cause(self.queue.services[call.member], fault)

    def _obstacle(
        self, service: BatchService, fault: Fault, batch: Batch | None = None
    ) -> str | None:
        """Why to stop waiting, if this fault is a reason to. Nothing is lost by stopping."""
        self._faults[service.model.name] += 1
        if fault.reason in TRANSIENT and self._faults[service.model.name] <= self._retries:
            return None
        if batch and batch.id and fault.reason == "unknown_model":
            return (
                f"Batch {batch.id} is not known at {service.base_url}. Resume with the key that "
                "sent it, or, if it was deleted, `sat hide` the run and `sat fork` it."
            )
        return self._cause(service, fault)

    def _cause(self, service: BatchService, fault: Fault) -> str:
        subject = f"The batch service for {service.model.model} at {service.base_url}"
        text = f"{fault.describe(subject)} {fault.advise(destination(service.model)[1])}"
        return self._causes.setdefault((service.model.name, fault.reason), text)

    def _reserve(self, calls: Iterable[QueuedCall]) -> None:
        for call in calls:
            if call.seq not in self._reserved:
                self._reserved.add(call.seq)
                self._budget.reserve(call.reserved_usd)

    def _settle(self, call: QueuedCall, spent_usd: float) -> None:
        if call.seq in self._reserved:
            self._reserved.remove(call.seq)
            self._budget.settle(call.reserved_usd, spent_usd)

    async def save(self, event: Event | None = None) -> None:
        if event:
            self._journal.write("batches", event)
        await self._journal.saved()
        self.backlog.catch_up()
