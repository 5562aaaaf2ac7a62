"""A run's first events, which hold all that replay needs: writing them, and reading them back."""

import platform
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from importlib.metadata import version
from itertools import chain
from typing import Any, cast

from ledger.appending import Chain, transaction
from ledger.errors import BadInput, CheckFailed
from ledger.notes import note
from ledger.runs import Row, Run
from ledger.store import Ledger
from ledger.sweeps import canonical
from ledger.texts import Blob, Content, Text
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
from sat.core.messages import Image, pack, unpack
from sat.core.places import Split, problem_path
from sat.core.upcasting import upcast
from sat.experiment.files import validate
from sat.experiment.spec import Experiment
from sat.grading.revision import revision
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
        "experiment": setup.experiment.model_dump(mode="json", exclude_none=True),
        "prices": {name: price and price.model_dump(mode="json") for name, price in prices.items()},
        "versions": versions
        | {"python": platform.python_version(), "graders": revision(setup.code.graders)},
        "revisions": setup.code.revisions,
        "at": int(time.time()),
        "parent": parent,
        "reuse": reuse,
    }
    if (run := ledger.find(setup.experiment.name)) is None:
        return _start(ledger, setup, session)
    with transaction(run.db):
        Chain(run).extend([entry("run", RunResumed(**session))])
    return run


def _start(ledger: Ledger, setup: Setup, session: Mapping[str, Any]) -> Run:
    """In one transaction, so a run never exists without its problems."""
    problems, reading, starting = setup.problems, setup.reading, setup.starting_bank
    started = RunStarted(
        **session,
        kind=setup.kind,
        about=setup.about,
        prompts=dict(setup.prompts),
        openings={name: _charged(method, setup) for name, method in setup.methods.items()},
        train_size=len(problems.train),
        test_sizes=dict(problems.test_sizes),
        bank=setup.bank.model_dump(mode="json") if setup.bank else None,
        edits=dict(setup.edits.texts) or None,
        redo=tuple(setup.edits.redo),
        labelling=reading.labelling if reading else None,
        switches=setup.switches,
        tools={name: list(tools) for name, tools in setup.tools.items()},
        starting_bank=starting.model_dump(mode="json") if starting else None,
        left_out=dict(problems.left_out),
    )
    entries = chain(
        [entry("run", started)],
        (entry(*problem_added("train", problem)) for problem in problems.train),
        (entry(*problem_added("test", problem)) for problem in problems.test()),
        (entry("run", *each) for each in (reading.transcripts() if reading else ())),
    )
    with transaction(ledger.db):
        end = Chain.begin(ledger, setup.experiment.name)
        end.extend(entries)
        if setup.cell:
            note(end.run, sweep=setup.cell.sweep, settings=canonical(setup.cell.settings))
    return end.run


def _charged(method: Description, setup: Setup) -> Openings:
    openings = method.charged(setup.experiment)
    return "all" if openings == "read" and not setup.switches.notes_openings_read else openings


def problem_added(split: Split, problem: Problem) -> tuple[str, ProblemAdded, list[Content]]:
    sizes, _, _, context = pack(problem.context)
    counts = {"images": len(problem.images), "examples": len(problem.examples), "context": sizes}
    fields: dict[str, Any] = vars(problem) | counts
    added = ProblemAdded(split=split, **fields)  # which passes over its texts
    further = [*problem.images, *context]
    row = [Text(problem.row or "")] if problem.row or further else []
    path = problem_path(split, problem.benchmark, problem.id)
    return path, added, [Text(problem.text), *row, *further]


def _stored_problem(added: ProblemAdded, contents: Sequence[Content]) -> Problem:
    text, row, *further = *contents, Text("")
    context = unpack(added.context, {}, further[added.images :])
    system = context.pop(0).text if context and context[0].role == "system" else None
    return Problem(
        text=str(text),
        row=str(row) or None,
        images=tuple(Image(cast(Blob, x), x.digest) for x in further[: added.images]),
        system=system,
        examples=tuple(context[: added.examples]),
        earlier=tuple(context[added.examples :]),
        **added.model_dump(exclude={"split", "images", "examples", "context"}),
    )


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
            yield Transcript(decode(row, ConversationAdded), tuple(self.run.texts(row)))

    def _problems(self, rows: Iterator[Row]) -> Iterator[Problem]:
        for row in upcast(self.run, rows):
            yield _stored_problem(decode(row, ProblemAdded), self.run.contents(row))
