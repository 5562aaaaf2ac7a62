"""The replies that were bought in this ledger, found by what was asked.

A reply is offered only by the run that bought it, and never by an imported one. So whatever came
from someone else goes no further than the forks that name its holder as their parent.
The same holds for an edited reply, and for any that could have seen it.
"""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Container, Iterator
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
from replays.reuse.orders import Orders
from sat.core.events import ReplyReceived, RunResumed, StepTaken
from sat.core.places import Place
from sat.providers.model import Model
from sat.providers.preflight import destination
from sat.runs import Marks

LOOK_AGAIN_S = 1.0  # other processes send and collect batches while a session lasts


class Holder:
    """A run that may lend: its models as they last were, and every address that each has had."""

    def __init__(self, recording: Recording) -> None:
        self.history, self.run = recording.history, recording.run
        self.models: dict[str, Model] = {}
        self.addresses: dict[str, set[str]] = defaultdict(set)
        resumed = (event for _, event in self.history.events(RunResumed))
        for session in (recording.started, *resumed):
            self.models = recording.experiment(session).all_models
            for name, model in self.models.items():
                self.addresses[name].add(destination(model)[0])


def replies(history: History, start: int = 1, *, reused: bool) -> Iterator[tuple[str, int]]:
    """The fingerprint and `seq` of each reply that the run bought, or of all that it can lend."""
    edited = [] if reused else _edited_places(history)
    kinds = (ReplyReceived, StepTaken) if reused else (ReplyReceived,)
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


class Library:
    """One serves all the runs of a session. It writes nothing, so a plan can use it too."""

    def __init__(self, ledger: Ledger, own: Container[str] = ()) -> None:
        """`own` names the session's runs, which collect their batches themselves."""
        self.in_flight: dict[str, asyncio.Event] = {}  # by fingerprint
        self._ledger, self._own = ledger, own
        self._orders: dict[int, Orders] = {}  # by run id
        self._outstanding: list[Orders] = []
        self._looked_at = -math.inf
        self._recent = Fingerprints.temporary()
        self._indexes = [self._recent]
        self._holders: dict[int, Holder] = {}
        if ledger.format > 1:
            self._indexes.insert(0, Fingerprints(ledger.db))
        notes = ledger.notes()
        for run in ledger.runs():
            if run.head.seq > (done := notes[run.id].indexed_to):
                self._recent.add(run, replies(History(run), done + 1, reused=False))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._recent.db.close()

    def add(self, run: Run, path: str, fingerprint: str) -> None:
        """Offer an outcome that has just reached the disk."""
        if row := run.outcome(path):
            self._recent.add(run, [(fingerprint, row.seq)])

    def find(self, fingerprint: str) -> Iterator[tuple[Holder, int]]:
        """In one order for all who ask, so that they all get the same reply."""
        self._look_again()
        for index in self._indexes:
            for id, seq in index.find(fingerprint):
                yield self._holder(id), seq

    def awaiting(self, fingerprint: str) -> Iterator[tuple[Holder, str]]:
        """After `find`: each run that has this call in a batch, and the member that it asked."""
        for orders in self._outstanding:
            if member := orders.members.get(fingerprint):
                yield self._holder(orders.run.id), member

    def _look_again(self) -> None:
        """A hidden run's batches are given up."""
        if time.monotonic() < self._looked_at + LOOK_AGAIN_S:
            return
        self._outstanding = []
        for run in self._ledger.listed():
            if run.name in self._own:
                continue
            orders = self._orders.setdefault(run.id, Orders(run))
            awaited, start = bool(orders.members), orders.seq + 1
            orders.catch_up()
            if awaited:  # its run offers what it collects only once the whole wave is in
                self._recent.add(run, replies(History(run), start, reused=False))
            if orders.members:
                self._outstanding.append(orders)
        self._looked_at = time.monotonic()

    def _holder(self, id: int) -> Holder:
        if id not in self._holders:
            [run] = (run for run in self._ledger.runs() if run.id == id)
            self._holders[id] = Holder(Recording(run))
        return self._holders[id]
