"""Finding the run that a command names, and reading basic facts about it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import orjson

from ledger.bundles import ledger_or_bundle
from ledger.errors import BadInput, CheckFailed
from ledger.runs import Row, Run
from ledger.store import FilePath, Ledger
from ledger.sweeps import SEEDS, Sweep
from sat.core.places import QUESTIONS, problem_path
from sat.core.upcasting import Json, upcast


def chosen_run(ledger: Ledger, name: str | None) -> Run:
    """The named run, or else the latest experiment, or else the latest smoke test or questions."""
    return refuse_labelling(_latest(ledger) if name is None else ledger.run(name))


def _latest(ledger: Ledger) -> Run:
    last, runs = ledger.run(), ledger.listed()[::-1]
    experiments = (run for run in runs if start_of(run).get("kind") == "experiment")
    others = (run for run in runs if "labelling" not in start_of(run))
    return next(experiments, None) or next(others, last)


def chosen(ledger: Ledger, name: str | None, *, hidden: bool = False) -> Run | Sweep:
    """Like `chosen_run`, but it may return a sweep: a named one, or that of the latest run.

    A command that prints a digest passes `hidden`, so that hiding a run never changes the digest.
    """
    if name is None:
        run = _latest(ledger)
        name = ledger.notes()[run.id].sweep or run.name
    return ledger.sweep(name, hidden=hidden) or ledger.run(name)


def chosen_runs(ledger: Ledger, name: str | None) -> list[Run]:
    return runs_of(chosen(ledger, name))


def runs_of(subject: Run | Sweep) -> list[Run]:
    return subject.runs if isinstance(subject, Sweep) else [subject]


def source_run(ledger: Ledger, name: str) -> Run:
    """The named run. A sweep of seeds alone gives its first run, and any other sweep is refused."""
    sweep = ledger.sweep(name)
    if sweep:
        designs = [{k: v for k, v in c.settings.items() if k not in SEEDS} for c in sweep.cells]
        if designs.count(designs[0]) == len(designs):
            return sweep.runs[0]
    return ledger.run(name)


def holder_of(ledger: FilePath | None, problem: str | None) -> str | None:
    """The latest run that was asked the question with this full id, if `problem` is such an id."""
    if not (problem and problem.startswith("q-")):
        return None
    with ledger_or_bundle(ledger) as book:
        path = problem_path("test", QUESTIONS, problem)
        return next((run.name for run in book.runs()[::-1] if run.outcome(path)), None)


def is_finished(head: Row) -> bool:
    """A run of questions also counts as finished if it stopped with nothing left to answer."""
    is_idle = head.type == "RunStopped" and not orjson.loads(head.payload)["reasons"]
    return is_idle or head.type == "RunFinished"


@contextmanager
def readable(run: Run) -> Iterator[None]:
    """Report malformed events as a failed check. An import verifies hashes, and not contents."""
    try:
        yield
    except (LookupError, ValueError, TypeError, AttributeError, OverflowError) as error:
        raise CheckFailed(
            f"Run {run.name!r} cannot be read ({error!r}). Check it with `sat replay`, "
            "or put it aside with `sat hide`."
        ) from None


def start_of(run: Run) -> Json:
    """The fields of the run's `RunStarted` as plain JSON, since pydantic is slow to import."""
    with readable(run):
        for row in upcast(run, run.rows("RunStarted", end=1)):
            if "experiment" not in (start := orjson.loads(row.payload)):
                raise LookupError("experiment")
            return dict(start)
    return {}


def refuse_labelling(run: Run) -> Run:
    if labelling := start_of(run).get("labelling"):
        raise BadInput(
            f"{run.name!r} is a labelling, which `sat results` and the view `labels` show. "
            f"Name the run that it read, {labelling['source']['name']!r}."
        )
    return run


def labellings(ledger: Ledger, *sources: Run) -> Iterator[tuple[Run, Json]]:
    """The labellings of these runs, matched by digest, since an import may rename a run."""
    for run in ledger.runs():
        if of := start_of(run).get("labelling"):
            for source in sources:
                if source.holds(of["source"]["seq"], of["source"]["digest"]):
                    yield run, of | {"source": source.name}


class Marks(NamedTuple):
    """The replies that a user edited or redid, in a run or in any run or bank that it builds on."""

    edited: tuple[str, ...]
    redone: tuple[str, ...]

    @classmethod
    def of(cls, run: Run) -> "Marks":
        return cls.in_start(start_of(run))

    @classmethod
    def in_start(cls, start: Json) -> "Marks":
        own = {"edited": start.get("edits", ()), "redone": start.get("redo", ())}
        labelled = start.get("labelling", {}).get("source", {})
        banks = start.get("bank", {}), start.get("starting_bank", {})
        origins = start.get("parent", {}), labelled, *banks, own
        found = ([path for each in origins for path in each.get(mark, ())] for mark in cls._fields)
        return cls(*(tuple(dict.fromkeys(paths)) for paths in found))

    def of_learning(self, run: str) -> "Marks":
        """The marks that could have affected the run's bank, each with the run's name added."""
        kept = ([path for path in paths if not path.startswith("test/")] for paths in self)
        return Marks(*(tuple(f"{path} in run {run!r}" for path in paths) for paths in kept))


def edit_notices(*runs: Run) -> list[str]:
    """The warnings that every report and export of an edited or redone run must show."""

    def listed(paths: tuple[str, ...]) -> str:
        return ", ".join(paths[:3]) + (f" and {len(paths) - 3:,} more" if paths[3:] else "")

    notices = []
    for run in runs:
        edited, redone = Marks.of(run)
        if edited:
            notices.append(
                f"Run {run.name!r} is edited: a user's text stands in for a model's reply at "
                f"{listed(edited)}. It shows what might have happened, and measures no model."
            )
        if redone:
            notices.append(
                f"Run {run.name!r} is partly redone: a user chose to ask again at "
                f"{listed(redone)}, which may flatter its figures."
            )
    return notices
