"""What there is to look at: the runs in a ledger, and the views over them."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson

from ledger.locks import is_being_written
from ledger.notes import Notes
from ledger.runs import Run
from ledger.store import Ledger
from queries.store.catalog import public_views
from queries.tables import Format, Table
from sat.display import counted, dollars
from sat.runs import Marks, is_finished, readable, start_of
from sat.totals import Totals

# By ledger and run: the last event counted, its digest, and the totals up to it.
_COUNTED: dict[tuple[Path, int], tuple[int, str, str]] = {}


def summaries(ledger: Ledger, *, hidden: bool = False) -> list[dict[str, Any]]:
    """Like the `runs` view, but read straight from the ledger, so it is quick for many runs."""
    if not ledger.runs():
        ledger.run()  # says so if there are none
    notes, runs = ledger.notes(), ledger.runs() if hidden else ledger.listed()
    found = []
    for run in runs:
        with readable(run):
            found.append(summary(ledger, run, notes[run.id]))
    return found


def summary(ledger: Ledger, run: Run, notes: Notes) -> dict[str, Any]:
    start, head, totals = start_of(run), run.head, _totals(ledger, run, notes)
    status, reason = "finished", None
    if head.type != "RunFinished" and is_being_written(ledger.file, run.name):
        status = "running"
    elif not is_finished(head):
        status, reason = "stopped", "Its process ended without warning."
        if head.type == "RunStopped":
            reason = " ".join(orjson.loads(head.payload)["reasons"])
    if status != "running":
        totals.abandon()
    team, evaluate = start["experiment"]["team"], start["experiment"]["evaluate"]
    problems = sum(start["test_sizes"].values()) or totals.questions
    due = problems * evaluate["repeats"] * len(team + evaluate["methods"])
    due += start.get("labelling", {}).get("conversations", 0)
    return {
        "run": run.name,
        "status": status,
        "parent": start.get("parent", {}).get("name"),
        "digest": head.hash.hex(),
        "calls": totals.calls,
        "reused_calls": totals.reused_calls,
        "cost_usd": None if totals.unknown_cost_calls and not totals.cost_usd else totals.cost_usd,
        "unknown_cost_calls": totals.unknown_cost_calls,
        "unknown_cost_attempts": totals.unknown_cost_attempts,
        "answers": totals.answers,
        "pending": due - totals.answers,
        "stopped_because": reason,
        "started_at": datetime.fromtimestamp(start["at"], UTC).replace(tzinfo=None),
        "kind": start["kind"],
        "sweep": notes.sweep,
        "hidden": bool(notes.hidden),
        **{mark: bool(paths) for mark, paths in Marks.of(run)._asdict().items()},
    }


def _totals(ledger: Ledger, run: Run, notes: Notes) -> Totals:
    """A run stores its totals only when it stops, so the viewer remembers those it has counted."""
    seq, digest, known = _COUNTED.get((ledger.file, run.id), (0, "", None))
    totals = Totals.of(run, known if run.holds(seq, digest) else notes.totals)
    _COUNTED[ledger.file, run.id] = totals.seq, run.digest, orjson.dumps(totals).decode()
    return totals


def list_runs(ledger: Ledger, format: Format, *, hidden: bool = False) -> Table:
    runs = summaries(ledger, hidden=hidden)
    if format.is_data:
        return Table.of(runs)
    rows = [
        {
            "run": run["run"],
            "status": ", ".join([run["status"], *filter(run.get, ("hidden", "edited", "redone"))]),
            "answers": f"{run['answers']:,} of {run['answers'] + run['pending']:,}",
            "calls": f"{run['calls']:,}",
            "reused": f"{run['reused_calls']:,}",
            "spend": dollars(
                run["cost_usd"], run["unknown_cost_calls"] + run["unknown_cost_attempts"]
            ),
            "parent": run["parent"],
        }
        for run in runs
    ]
    notes = (
        f"{r['sweep'] or r['run']}: {r['stopped_because']}" for r in runs if r["stopped_because"]
    )
    left_out = len(ledger.runs()) - len(runs)
    more = [f"{counted(left_out, 'run is', 'runs are')} hidden: add --all."] if left_out else []
    return Table.of(rows, "", *dict.fromkeys(notes), *more)


def list_views(format: Format) -> list[Table]:
    views = public_views().values()
    if format.is_data:
        rows = [[v.name, v.question, *column] for v in views for column in v.columns.items()]
        return [Table(["view", "question", "column", "meaning"], rows)]
    return [
        Table(
            ["column", "meaning"],
            view.columns.items(),
            f"{view.name}: {view.question}",
            [f"One row per {', '.join(view.grain)}."],
        )
        for view in views
    ]
