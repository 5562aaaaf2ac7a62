"""Calls, tokens and dollars by stage and method, and what a fork would reuse."""

import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from ledger.bundles import is_bundle, ledger_or_bundle
from ledger.errors import BadInput
from ledger.runs import Run
from ledger.store import FilePath, Ledger, digests, ledger_file
from replays.loop import finish
from replays.plan.advice import advice, shown_request
from replays.plan.borrowing import why_not_borrowed
from replays.plan.dry_run import DryRun, dry_run, first_request
from replays.plan.lines import Line, priced
from replays.plan.pilot import Pilot
from replays.recording.prepare import ExperimentSource, prepare_cells, read_cells
from replays.recording.setup import Setup
from replays.recording.wording import keeping_wording
from replays.reuse.index import ReplyIndex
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
    async def work(setups: list[Setup], book: Ledger | None) -> Plan:
        dry_runs, reasons = [DryRun() for _ in setups], list[str]()
        if book and (parent or reuse or setups[0].cell):
            with ReplyIndex(book) as reply_index:
                for cell, setup in enumerate(setups):
                    run = parent_of(setup, book, parent) if parent else None
                    fork = Inheritance(run, setup.experiment, None, moved=moved) if run else None
                    setups[cell] = setup = keeping_wording(fork.setup, setup) if fork else setup
                    dry_runs[cell] = await dry_run(setup, fork, reply_index)
                    if (parent or reuse) and not (dry_runs[cell].complete or reasons):
                        reasons.append(why_not_borrowed(setup, book, run, moved=moved))
        pilot = _find_pilot(book, setups[0], like, parent) if book else None
        lines = priced(setups, dry_runs, pilot)
        notes = [*reasons, *advice(setups, dry_runs, pilot, lines)]
        return Plan(lines, [*notes, shown_request(*await first_request(setups[0]))])

    with ExitStack() as held:
        setups = held.enter_context(
            prepare_cells(*read_cells(source, overrides), to_stderr, ledger)
        )
        file = ledger_file(ledger)
        needs_ledger = parent or like or (file.exists() and (is_bundle(file) or digests(file)))
        book = held.enter_context(ledger_or_bundle(ledger)) if needs_ledger else None
        return finish(work(setups, book))


def _find_pilot(book: Ledger, setup: Setup, like: str | None, parent: str | None) -> Pilot | None:
    """The run that was named, or else the parent, or else the experiment's latest smoke test."""
    named = like or parent
    for run in [parent_of(setup, book, named)] if named else _smoke_tests(book, setup.title):
        pilot = Pilot(run)
        if any(pilot.name_for(member) in pilot.turns for member in setup.experiment.team):
            return pilot
    if like:
        raise BadInput(
            f"Run {like!r} has no replies with token counts from any of this team's models, so it "
            "says nothing of their cost. Name a run that has, or leave out --like."
        )
    return None


def _smoke_tests(book: Ledger, experiment: str) -> Sequence[Run]:
    name = re.compile(rf"{re.escape(experiment)}-smoke(-\d+)?")
    named = (run for run in reversed(book.listed()) if name.fullmatch(run.name))
    return [run for run in named if start_of(run).get("kind") == "smoke"]
