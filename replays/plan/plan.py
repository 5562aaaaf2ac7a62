"""Calls, tokens and dollars by stage and method, and what a fork would reuse."""

import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from ledger.bundles import is_bundle, ledger_or_bundle
from ledger.errors import BadInput
from ledger.runs import Run
from ledger.store import FilePath, Ledger, digests, ledger_file
from replays.loop import finish
from replays.plan.advice import advice
from replays.plan.lines import Line, priced
from replays.plan.pilot import Pilot
from replays.plan.rehearsal import Reuse, rehearse
from replays.recording.prepare import ExperimentSource, prepare_cells, read_cells
from replays.recording.setup import Setup
from replays.reuse.library import Library
from replays.reuse.parents import Inheritance, parent_of
from sat.display import to_stderr
from sat.runs import start_of


@dataclass(frozen=True)
class Plan:
    lines: list[Line]  # the total is last
    notes: list[str]


def plan(
    source: ExperimentSource,
    ledger: FilePath | None,
    overrides: Iterable[str],
    parent: str | None,
    *,
    like: str | None = None,
    moved: bool = False,
    reuse: bool = False,
) -> Plan:
    async def work() -> Plan:
        with (
            prepare_cells(*read_cells(source, overrides), to_stderr) as setups,
            ExitStack() as held,
        ):
            reuses, pilot = [Reuse({}) for _ in setups], None
            if parent or like or _has_runs(ledger_file(ledger)):
                book = held.enter_context(ledger_or_bundle(ledger))
                if parent or reuse or setups[0].cell:
                    reuses = await _rehearse(book, setups, parent, moved)
                pilot = _find_pilot(book, setups[0], like, parent)
            lines = priced(setups, reuses, pilot)
            notes = advice(setups, lines, pilot, lambda others: priced(others, reuses, pilot)[-1])
            return Plan(lines, list(notes))

    return finish(work())


def _has_runs(file: Path) -> bool:
    return file.exists() and (is_bundle(file) or bool(digests(file)))


async def _rehearse(
    book: Ledger, setups: Sequence[Setup], parent: str | None, moved: bool
) -> list[Reuse]:
    reuses = []
    with Library(book) as library:
        for setup in setups:
            run = parent_of(setup, book, parent) if parent else None
            inheritance = Inheritance(run, setup.experiment, None, moved=moved) if run else None
            reuses.append(await rehearse(setup, inheritance, library))
    return reuses


def _find_pilot(book: Ledger, setup: Setup, like: str | None, parent: str | None) -> Pilot | None:
    """The run that was named, or else the parent, or else the experiment's latest smoke test."""
    named = like or parent
    for run in [parent_of(setup, book, named)] if named else _smoke_tests(book, setup.title):
        pilot = Pilot(run)
        if any(pilot.namesake(member) in pilot.lengths() for member in setup.experiment.team):
            return pilot
    if like:
        raise BadInput(
            f"Run {like!r} has no replies with token counts from any of this team's models, so it "
            "says nothing of their cost. Name a run that has, or leave out --like."
        )
    return None


def _smoke_tests(book: Ledger, experiment: str) -> list[Run]:
    name = re.compile(rf"{re.escape(experiment)}-smoke(-\d+)?")
    named = (run for run in reversed(book.listed()) if name.fullmatch(run.name))
    return [run for run in named if start_of(run).get("kind") == "smoke"]
