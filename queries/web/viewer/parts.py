"""The data behind a run's page. `assets/live.js` asks for each part by its name."""

import sqlite3
from collections.abc import Callable
from typing import Any

import orjson

from ledger.errors import BadInput
from ledger.locks import is_being_written
from ledger.runs import Run
from ledger.store import Ledger
from queries.analysis.diff import Operand
from queries.analysis.listings import summary
from queries.store.reader import Reader, Record, reader_of
from queries.web.report import listing, problems
from queries.web.report.overview import overview
from queries.web.report.strategies import StrategyPages
from queries.web.report.sweeps import figure_section
from queries.web.report.templating import templates
from queries.web.viewer import search
from queries.web.viewer.addresses import address, call
from sat.core.messages import Image
from sat.core.places import Split, problem_path
from sat.display import counted
from sat.runs import labellings


def pulse(
    ledger: Ledger, run: str = "", other: str = "", benchmark: str = "", id: str = ""
) -> Record:
    """`stamp` changes whenever a page would. `run` and `other` are as `sat diff` takes them.

    With an `id`, only that problem counts. With no `run`, every run does.
    """
    names = [name for each in (run, other) if each for name in Operand.parse(ledger, each).runs]
    runs = list(map(ledger.run, names)) or ledger.listed()
    labelled = [labelling for labelling, _ in labellings(ledger, *runs)] if names else []
    running = [is_being_written(ledger.file, each.name) for each in runs]
    stamp: list[object] = [[each.head.seq for each in runs], running]
    if id:
        splits: list[Split] = ["train", "test"]
        stamp = [_outcomes_under(runs[0], problem_path(each, benchmark, id)) for each in splits]
    progress = ""
    if running == [True]:
        so_far = summary(ledger, runs[0], ledger.notes()[runs[0].id])
        due = counted(so_far["answers"] + so_far["pending"], "answer")
        progress = f"running: {counted(so_far['calls'], 'call')}, {so_far['answers']:,} of {due}"
    stamp += [each.head.seq for each in labelled]
    return {"stamp": str(stamp), "running": sum(running), "progress": progress}


def picture(ledger: Ledger, run: str, id: str) -> Image:
    try:
        return problems.picture(ledger.run(run), int(id))
    except (ValueError, TypeError, OverflowError):
        raise BadInput("The address names no picture of this ledger.") from None


def words(ledger: Ledger, run: str, sources: str) -> list[Record]:
    """The words of some turns, by the `source` that each has in its problem's outline."""
    found = ledger.run(run)
    try:
        return [problems.words(found, *source) for source in orjson.loads(sources)]
    except (ValueError, TypeError, OverflowError, sqlite3.ProgrammingError):
        raise BadInput("The address names no turns of this ledger.") from None


def _outcomes_under(run: Run, path: str) -> int:
    query = """select count(*) from events indexed by outcomes
        where run = :run and outcome and path > :path || '/' and path < :path || '0'"""
    return int(run.db.execute(query, {"run": run.id, "path": path}).fetchone()[0])


def _overview(reader: Reader) -> Record:
    context = overview(reader)
    parent, sweep = context["run"]["parent"], context["run"]["sweep"]
    addresses = {
        "parent": parent and reader.ledger.find(parent) and address("run", name=parent),
        "sweep": sweep and address("sweep", name=sweep),
    }
    html = templates().get_template("overview.html").render(context, notes=[], addresses=addresses)
    return {"html": html, "sections": list(context["sections"])}


def _outline(reader: Reader, benchmark: str = "", id: str = "") -> Record | None:
    query = "select problem from problems where benchmark = $benchmark and problem = $id"
    if not reader.rows(query, benchmark=benchmark, id=id):
        return None
    key = benchmark, id
    turns = [
        problems.heading(turn) | {"source": problems.source_of(turn)}
        for turn in problems.turns(reader, [key])[key]
    ]
    return next(problems.outlines(reader, [key])) | {"turns": turns}


def _strategy(reader: Reader, name: str) -> str:
    return StrategyPages(reader).page(name)


def _of_a_run(part: Callable[..., Any]) -> Callable[..., Any]:
    def answer(ledger: Ledger, /, run: str, **parameters: str) -> Any:
        with reader_of(ledger, run) as reader:
            return call(part, reader, parameters)

    return answer


PARTS: dict[str, Callable[..., Any]] = {
    "pulse": pulse,
    "figures": lambda ledger, name: str(figure_section(ledger, name)),
    "words": words,
    "picture": picture,
    "about": _of_a_run(listing.about),
    "overview": _of_a_run(_overview),
    "list": _of_a_run(search.matching_problems),
    "hits": _of_a_run(search.matching_texts),
    "outline": _of_a_run(_outline),
    "strategy": _of_a_run(_strategy),
}
