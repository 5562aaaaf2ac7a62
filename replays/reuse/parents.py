"""What a fork may take from its parent, which lends all that it holds, wherever that came from."""

import weakref
from collections.abc import Iterator
from functools import cached_property
from typing import Self

from ledger.chain import verify
from ledger.fingerprints import Fingerprints
from ledger.runs import Row, Run
from ledger.store import Ledger
from replays.recording.record import Recording
from replays.recording.setup import Setup
from replays.reuse.index import LendingRun, replies
from sat.core.events import Parent
from sat.core.sameness import address
from sat.experiment.spec import Experiment
from sat.runs import Marks, refuse_labelling


def parent_of(setup: Setup, ledger: Ledger, name: str) -> Run:
    """Where one sweep is forked from another, each cell's parent is the cell most like it."""
    if not (setup.cell and (sweep := ledger.sweep(name))):
        return refuse_labelling(ledger.run(name))
    ours = setup.cell.settings.items()
    return max(sweep.cells, key=lambda cell: sum(i in ours for i in cell.settings.items())).run


class Inheritance:
    """The parent as it was when it was forked, whatever it has recorded since.

    Two servers may give one name to different models, so an address is part of a model unless the
    user says that it `moved`. `parent.reusable` names the fork's models that pass that test, and
    `addresses` says where the parent reached each of them.
    """

    def __init__(self, run: Run, fork: Experiment, known: Parent | None, *, moved: bool) -> None:
        verify(run)
        recording = Recording(run)
        self.lending_run, self.setup = LendingRun(recording), recording.latest()
        known = known or Parent(
            name=run.name,
            seq=run.head.seq,
            digest=run.digest,
            reusable=[],
            **Marks.of(run)._asdict(),
        )
        self.addresses: dict[str, set[str]] = {}
        self.elsewhere: list[str] = []
        for name, model in fork.all_models.items():
            alike = [
                n for n, theirs in self.lending_run.models.items() if theirs.model == model.model
            ]
            addresses = {each for n in alike for each in self.lending_run.addresses[n]}
            if address(model) in addresses:
                self.addresses[name] = set()
            elif alike and (moved or name in known.reusable):
                self.addresses[name] = (
                    self.lending_run.addresses[name] if name in alike else addresses
                )
            elif alike:
                self.elsewhere.append(name)
        self.parent = known.model_copy(update={"reusable": list(self.addresses)})

    @classmethod
    def find(cls, ledger: Ledger, fork: Experiment, parent: Parent, *, moved: bool) -> Self | None:
        """By digest, since a run can be imported under any name."""
        run = next((run for run in ledger.runs() if run.holds(parent.seq, parent.digest)), None)
        return cls(run, fork, parent, moved=moved) if run else None

    def outcomes(self, path: str, fingerprint: str) -> Iterator[Row]:
        """The same step first. Only if that will not do is the parent indexed."""
        history = self.lending_run.history
        if (row := history.outcome(path)) and row.seq <= self.parent.seq:
            yield row
        for _, seq in self._index.find(fingerprint):
            if seq <= self.parent.seq and (row := history.outcome_at(seq)):
                yield row

    @cached_property
    def _index(self) -> Fingerprints:
        index = Fingerprints.temporary()
        weakref.finalize(self, index.db.close)
        index.add(self.lending_run.run, replies(self.lending_run.history, reused=True))
        return index
