"""A run's first events, which hold all that replay needs: writing them, and reading them back."""

import platform
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from itertools import chain, starmap
from typing import Any

from ledger.appending import Chain, transaction
from ledger.errors import BadInput, CheckFailed
from ledger.notes import note
from ledger.runs import Row, Run
from ledger.store import Ledger
from ledger.sweeps import canonical
from ledger.texts import Content, Text
from replays.engine.history import History
from replays.recording.setup import OwnCode, Setup
from replays.reuse.edits import Edits
from sat.banks import Bank
from sat.core.codec import decode, entry
from sat.core.events import (
    BankFrozen,
    ConversationAdded,
    Openings,
    Parent,
    ProblemAdded,
    RunResumed,
    RunStarted,
    SessionBegan,
)
from sat.core.messages import Image
from sat.core.sameness import AddedProblem, Design
from sat.core.stored_problems import problem_added, stored_problem
from sat.core.upcasting import upcast
from sat.experiment.files import validate
from sat.experiment.spec import Experiment
from sat.grading.revision import built_in_revision
from sat.labelling import Reading, Transcript
from sat.methods.catalog import Description
from sat.problems.problem import Problem
from sat.providers.model import Price
from sat.runs import Marks

PACKAGES = ("sat-ledger", "math-verify", "genai-prices")
Prices = Mapping[str, Price | None]


def begin_run(
    ledger: Ledger, setup: Setup, prices: Prices, parent: Parent | None, *, reuse: bool
) -> Run:
    """Resume the run of that name, or else start it."""
    versions = {package: version(package) for package in PACKAGES}
    session: dict[str, Any] = {
        **_session(setup, parent),
        "prices": {name: price and price.model_dump(mode="json") for name, price in prices.items()},
        "versions": versions
        | {"python": platform.python_version(), "graders": built_in_revision()},
        "reuse": reuse,
    }
    if run := ledger.find(setup.experiment.name):
        with transaction(run.db):
            Chain(run).extend([entry("run", RunResumed(**session))])
        return run
    entries = chain(
        [entry("run", _started(setup, session))],
        starmap(entry, _problems_added(setup)),
        (entry("run", *each) for each in (setup.reading.transcripts() if setup.reading else ())),
    )
    with transaction(ledger.db):  # so that a run never exists without its problems
        end = Chain.begin(ledger, setup.experiment.name)
        end.extend(entries)
        if setup.cell:
            note(end.run, sweep=setup.cell.sweep, settings=canonical(setup.cell.settings))
    return end.run


def design_of(setup: Setup, resuming: "Recording | None" = None) -> Design:
    """As it would be recorded. A fork that is resumed keeps its parent and its edits."""

    def added() -> Iterator[AddedProblem]:
        for _, event, contents in _problems_added(setup):
            yield event, [content.digest for content in contents]

    parent = None
    if resuming:
        setup, parent = replace(setup, edits=resuming.edits), resuming.started.parent
    started = _started(setup, _session(setup, parent) | {"prices": {}, "versions": {}})
    return Design(started, started, added)


def _session(setup: Setup, parent: Parent | None) -> dict[str, Any]:
    return {
        "experiment": setup.experiment.model_dump(mode="json", exclude_none=True),
        "revisions": setup.code.revisions,
        "parent": parent,
        "at": int(time.time()),
    }


def _started(setup: Setup, session: Mapping[str, Any]) -> RunStarted:
    problems, starting = setup.problems, setup.starting_bank
    return RunStarted(
        **session,
        kind=setup.kind,
        about=setup.about,
        prompts=dict(setup.prompts),
        openings={name: _charged(method, setup) for name, method in setup.methods.items()},
        train_size=len(problems.train),
        test_sizes=dict(problems.test_sizes),
        left_out=dict(problems.left_out),
        bank=setup.bank.model_dump(mode="json") if setup.bank else None,
        starting_bank=starting.model_dump(mode="json") if starting else None,
        tools={name: list(tools) for name, tools in setup.tools.items()},
        switches=setup.switches,
        edits=dict(setup.edits.texts) or None,
        redo=tuple(setup.edits.redo),
        labelling=setup.reading.labelling if setup.reading else None,
        shard=setup.cell.shard if setup.cell else None,
    )


def _problems_added(setup: Setup) -> Iterator[tuple[str, ProblemAdded, list[Content]]]:
    yield from (problem_added("train", problem) for problem in setup.problems.train)
    yield from (problem_added("test", problem) for problem in setup.problems.test())


def _charged(method: Description, setup: Setup) -> Openings:
    openings = method.charged(setup.experiment)
    return "all" if openings == "read" and not setup.switches.notes_openings_read else openings


class Recording:
    """What a run was started from. It also serves as the run's `Problems`."""

    def __init__(self, run: Run) -> None:
        first = run.at(1)
        if first is None:
            raise CheckFailed(f"Run {run.name!r} has lost its first event. Restore it from a copy.")
        if first.version > RunStarted.version:
            raise BadInput(f"Run {run.name!r} is from a newer release. Upgrade sat-ledger.")
        self.run, self.history = run, History(run)
        self.started = decode(next(upcast(run, [first])), RunStarted)
        self.edits = Edits(self.started.edits or {}, self.started.redo)
        self.left_out = self.started.left_out
        self.grows = self.started.kind == "questions" and not any(self.started.test_sizes.values())
        self.train = list(self._problems(self.run.rows(start=2, end=1 + self.started.train_size)))

    @cached_property
    def test_sizes(self) -> Mapping[str, int]:
        return Counter(p.benchmark for p in self.test()) if self.grows else self.started.test_sizes

    def test(self) -> Iterator[Problem]:
        if self.grows:
            return self._problems(self.run.rows(ProblemAdded.__name__))
        start, count = 2 + self.started.train_size, sum(self.test_sizes.values())
        return self._problems(self.run.rows(start=start, end=start + count - 1))

    def experiment(self, session: SessionBegan) -> Experiment:
        return validate(Experiment, session.experiment, f"Run {self.run.name!r}")

    def setup(self, code: OwnCode, session: SessionBegan | None = None) -> Setup:
        started, origin = self.started, f"Run {self.run.name!r}"
        banks = started.bank, started.starting_bank
        loaded, starting = (validate(Bank, bank, origin) if bank else None for bank in banks)
        return Setup(
            self.experiment(session or started),
            started.prompts,
            self,
            loaded,
            starting,
            started.tools,
            code,
            started.switches,
            started.kind,
            started.about,
            edits=self.edits,
            read_by_earlier_rules=started.read_by_earlier_rules,
            reading=Reading(started.labelling, self._transcripts) if started.labelling else None,
        )

    @cached_property
    def last_session(self) -> SessionBegan:
        resumed = [event for _, event in self.history.events(RunResumed)]
        return resumed[-1] if resumed else self.started

    def latest(self) -> Setup:
        """With the addresses and operational settings that were last in force."""
        return self.setup(OwnCode(), self.last_session)

    def frozen_bank(self) -> Bank:
        row = self.run.outcome("bank")
        if row is None:
            raise BadInput(
                f"Run {self.run.name!r} has no bank: it uses none, or is still learning. "
                "`sat runs` lists the others."
            )
        loaded = self.setup(OwnCode()).bank
        marks = loaded or Marks.of(self.run).of_learning(self.run.name)
        bank = Bank.from_event(decode(row, BankFrozen))
        return bank.model_copy(update={"edited": marks.edited, "redone": marks.redone})

    def _transcripts(self) -> Iterator[Transcript]:
        count = self.started.labelling.conversations if self.started.labelling else 0
        for row in self.run.rows(start=2, end=1 + count):
            contents = self.run.contents(row)
            parts = (x if isinstance(x, Text) else Image(x, x.digest) for x in contents)
            yield Transcript(decode(row, ConversationAdded), tuple(parts))

    def _problems(self, rows: Iterator[Row]) -> Iterator[Problem]:
        for row in upcast(self.run, rows):
            yield stored_problem(decode(row, ProblemAdded), self.run.contents(row))
