"""The replies that were bought in this ledger, found by what was asked.

A reply is offered only by the run that bought it. Replies in an imported run are not offered, since
nothing proves that a model gave them. Nor are those of a hidden run, edited replies, or any that
could have seen an edit. To build on such a run, fork it by name.
"""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import chain
from typing import Self

import orjson

from ledger.appending import transaction
from ledger.fingerprints import Fingerprints
from ledger.notes import note
from ledger.runs import Run
from ledger.store import Ledger
from replays.engine.history import History
from replays.recording.record import Recording
from replays.reuse.outstanding import OutstandingCalls
from sat.core.events import ReplyReceived, RunResumed, StepTaken, ToolCalled
from sat.core.places import Place
from sat.core.sameness import address
from sat.core.steps import Result
from sat.providers.model import Model
from sat.runs import Marks

LOOK_AGAIN_S = 1.0  # other processes buy replies, and send batches, while a session lasts


class LendingRun:
    """A run that may lend: its models as they last were, and every address that each has had."""

    def __init__(self, recording: Recording) -> None:
        self.history, self.run = recording.history, recording.run
        self.models: dict[str, Model] = {}
        self.addresses: dict[str, set[str]] = defaultdict(set)
        resumed = (event for _, event in self.history.events(RunResumed))
        for session in (recording.started, *resumed):
            self.models = recording.experiment(session).all_models
            for name, model in self.models.items():
                self.addresses[name].add(address(model))


def replies(history: History, start: int = 1, *, reused: bool) -> Iterator[tuple[str, int]]:
    """The fingerprint and `seq` of each reply that the run bought, or of all that it can lend."""
    edited = [] if reused else _edited_places(history)
    kinds: list[type[Result]] = [ReplyReceived, ToolCalled, *([StepTaken] if reused else [])]
    for row in chain.from_iterable(history.outcomes(kind, start=start) for kind in kinds):
        reply = orjson.loads(row.payload)
        offered = not reply.get("reused") and not any(_reaches(e, reply["place"]) for e in edited)
        if reply["inputs"] and (reused or offered):
            yield reply["inputs"], row.seq


def _edited_places(history: History) -> list[Place]:
    rows = history.outcomes(ReplyReceived) if Marks.of(history.run).edited else ()
    return [each["place"] for row in rows if (each := orjson.loads(row.payload)).get("edited")]


def _reaches(edit: Place, place: Place) -> bool:
    """Whether a reply could have seen an edit, at whatever remove. Training reaches the bank."""
    if edit.get("split") == "train":
        return place.get("method") != "opening"
    same_task = all(edit.get(key) == place.get(key) for key in ("benchmark", "problem", "repeat"))
    readers = (edit.get("method"), "panel")
    return same_task and (edit.get("method") == "opening" or place.get("method") in readers)


def offer(ledger: Ledger, runs: list[Run]) -> None:
    """Index what these runs have bought since they were last indexed."""
    notes = ledger.notes()
    for run in runs:
        if run.head.seq > (done := notes[run.id].indexed_to):
            with transaction(ledger.db):
                bought = replies(History(run), done + 1, reused=False)
                Fingerprints(ledger.db).add(run, bought)
                note(run, indexed_to=run.head.seq)


class ReplyIndex:
    """One serves all the runs of a session. It writes nothing, so a plan can use it too."""

    def __init__(self, ledger: Ledger, own: Collection[str] = ()) -> None:
        """`own` names the session's runs, which collect their batches themselves."""
        self.in_flight: dict[str, asyncio.Event] = {}  # by fingerprint
        self._ledger, self._own = ledger, own
        self._calls: dict[int, OutstandingCalls] = {}  # by run id
        self._outstanding: list[OutstandingCalls] = []
        self._looked_at = -math.inf
        self._lenders: dict[int, Run] = {}  # by id
        self._lending_runs: dict[int, LendingRun] = {}
        self._read_to: dict[int, int] = {}  # by run id, how far `_recent` goes
        self._recent = Fingerprints.temporary()  # what the ledger's own index lacks
        self._indexes = [*([Fingerprints(ledger.db)] if ledger.format > 1 else []), self._recent]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._recent.db.close()

    def add(self, run: Run, path: str, fingerprint: str) -> None:
        """Offer an outcome that has just reached the disk."""
        if row := run.outcome(path):
            self._lenders[run.id] = run
            self._recent.add(run, [(fingerprint, row.seq)])

    def find(self, fingerprint: str) -> Iterator[tuple[LendingRun, int]]:
        """In one order for all who ask, so that they all get the same reply."""
        if time.monotonic() >= self._looked_at + LOOK_AGAIN_S:
            self.look_again()
        for index in self._indexes:
            for id, seq in index.find(fingerprint):
                if id in self._lenders:
                    yield self._lending_run(self._lenders[id]), seq

    def awaiting(self, fingerprint: str) -> Iterator[tuple[LendingRun, str]]:
        """After `find`: each run that has this call in a batch, and the member that it asked."""
        for calls in self._outstanding:
            if member := calls.members.get(fingerprint):
                yield self._lending_run(calls.run), member

    def look_again(self) -> None:
        """Find what other processes have bought. A hidden run's batches are given up."""
        notes, self._outstanding = self._ledger.notes(), []
        self._lenders = {run.id: run for run in self._ledger.listed()}
        for id, run in self._lenders.items():
            is_own = run.name in self._own
            done, head = max(self._read_to.get(id, 0), notes[id].indexed_to), run.head.seq
            if head > done and not (is_own and id in self._read_to):
                self._recent.add(run, replies(History(run), done + 1, reused=False))
            self._read_to[id] = head
            if not is_own:
                (calls := self._calls.setdefault(id, OutstandingCalls(run))).catch_up()
                self._outstanding += [calls] if calls.members else []
        self._looked_at = time.monotonic()

    def _lending_run(self, run: Run) -> LendingRun:
        if run.id not in self._lending_runs:
            self._lending_runs[run.id] = LendingRun(Recording(run))
        return self._lending_runs[run.id]
