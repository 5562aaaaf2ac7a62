"""The sources that are other runs: those that hold an outcome, and those that are buying it."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence

from ledger.chain import verify_event
from ledger.runs import Row, Run
from replays.engine import Engine, Source
from replays.engine.journal import Journal
from replays.engine.live import LiveStep
from replays.engine.scheduling import Scheduler
from replays.reuse.index import LendingRun, ReplyIndex
from replays.reuse.parents import Inheritance
from sat.core.codec import decode
from sat.core.pending import Pending
from sat.core.sameness import address
from sat.core.steps import Effect, Event, Loan, Outcome, R, Services
from sat.display import command_line
from sat.effects.ask import Ask
from sat.providers.model import Model


class Lender(Source):
    """Looks in the parent, then in other runs. It copies what it lends, so a run stands alone."""

    def __init__(
        self,
        models: Mapping[str, Model],
        inheritance: Inheritance | None,
        reply_index: ReplyIndex,
        journal: Journal,
        services: Services,
        redoes: Callable[[str], bool] = lambda path: False,
    ) -> None:
        self._inheritance, self._reply_index, self._redoes = inheritance, reply_index, redoes
        self._journal, self._services = journal, services
        former = inheritance.addresses if inheritance else {}
        self._addresses = {n: {address(m), *former.get(n, ())} for n, m in models.items()}
        self._shared: dict[LendingRun, dict[tuple[str, str], Model]] = {}
        self.hindrances: dict[str, str] = {}  # for each cause, the first step that it left pending

    def find(self, path: str, effect: Effect[R]) -> Outcome[R] | None:
        if not effect.reusable or self._redoes(path):
            return None
        parent = self._inheritance and self._inheritance.lending_run
        for lending_run, row in self._candidates(path, effect):
            if row.type != effect.result.__name__:
                continue
            if (theirs := decode(row, effect.result)).inputs != effect.fingerprint:
                continue
            outcome = Outcome(theirs, lending_run.run.texts(row))
            loan = Loan(
                outcome,
                lending_run.run.name,
                lending_run is parent,
                self._shared_models(lending_run),
            )
            if ours := effect.borrow(loan, LiveStep(path, self._journal, self._services)):
                self._journal.write(path, *ours)
                return ours
        return None

    async def make(self, path: str, effect: Effect[R]) -> None:
        """Keep the later sources from buying what another run has yet to collect."""
        if not isinstance(effect, Ask) or self._redoes(path):
            return
        for lending_run, member in self._reply_index.awaiting(effect.fingerprint):
            if (member, effect.model.name) in self._shared_models(lending_run):
                cause = (
                    f"Run {lending_run.run.name!r} has the same calls in batches, so they are not "
                    "bought again. Collect them by resuming that run with --reuse, or give them "
                    f"up with `{command_line('sat', 'hide', lending_run.run.name)}`."
                )
                self.hindrances.setdefault(cause, path)
                raise Pending(cause)

    def _candidates(self, path: str, effect: Effect[R]) -> Iterator[tuple[LendingRun, Row]]:
        if inheritance := self._inheritance:
            for row in inheritance.outcomes(path, effect.fingerprint):
                yield inheritance.lending_run, row
        for lending_run, seq in self._reply_index.find(effect.fingerprint):
            verify_event(lending_run.run, seq)
            if found := lending_run.history.outcome_at(seq):
                yield lending_run, found

    def _shared_models(self, lending_run: LendingRun) -> dict[tuple[str, str], Model]:
        if lending_run not in self._shared:
            self._shared[lending_run] = {
                (theirs, ours): model
                for theirs, model in lending_run.models.items()
                for ours, addresses in self._addresses.items()
                if addresses & lending_run.addresses[theirs]
            }
        return self._shared[lending_run]


class SharedPurchase(Source):
    """For runs that go on together: while one buys an outcome, the others wait and borrow it."""

    def __init__(
        self,
        run: Run,
        at_hand: Sequence[Source],
        buyers: Sequence[Source],
        journal: Journal,
        reply_index: ReplyIndex,
    ) -> None:
        self._run, self._at_hand = run, at_hand
        self._buyers, self._journal, self._reply_index = (
            Engine(buyers, Scheduler()),
            journal,
            reply_index,
        )

    async def make(self, path: str, effect: Effect[R]) -> Outcome[R]:
        if not effect.reusable:
            return await self._buyers.perform(path, effect)
        in_flight = self._reply_index.in_flight
        while landed := in_flight.get(effect.fingerprint):
            await landed.wait()
            for source in self._at_hand:
                if outcome := source.find(path, effect):
                    return outcome
        landed = in_flight[effect.fingerprint] = asyncio.Event()
        try:
            outcome = await self._buyers.perform(path, effect)
            await self._journal.saved()  # or a crash could leave copies of a reply, and no buyer
            self._reply_index.add(self._run, path, effect.fingerprint)
            return outcome
        finally:
            del in_flight[effect.fingerprint]
            landed.set()

    def note(self, path: str, event: Event) -> bool:
        self._buyers.note(path, event)
        return True
