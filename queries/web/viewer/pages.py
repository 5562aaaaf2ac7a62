"""What only the viewer has: every run and sweep, two runs side by side, and SQL."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ledger.errors import BadInput, SatError
from ledger.store import Ledger
from queries.analysis.diff import diff
from queries.analysis.listings import summaries
from queries.analysis.pooled import pooled_results, pooled_tables
from queries.store.catalog import public_views
from queries.store.reader import Record, reader_of
from queries.tables import Format, Table
from queries.web.report import templating
from queries.web.report.routes import link, link_to
from queries.web.report.templating import SCRIPTS, STYLES, joined
from queries.web.viewer import sandbox
from queries.web.viewer.addresses import Redirect, address
from sat.runs import labellings, refuse_labelling, start_of

FOLDER = Path(__file__).parent
MOST_CHANGES = 500
PLACE = ("benchmark", "problem", "repeat", "method", "strategy")
CHANGES = """
    select benchmark, problem, method, a.score as first, b.score as second
    from scores as a join scores as b using (benchmark, problem, method)
    where a.run = $first and b.run = $second and a.score != b.score
      and method not like 'coverage:%' and method not in ('oracle', 'oracle_all')
    order by method like 'member:%', method != 'sat', method, benchmark, len(problem), problem"""


def first_page(ledger: Ledger, name: str | None) -> str:
    if name is None:
        return "/"
    return address("sweep", name=name) if ledger.sweep(name) else _run(ledger.run(name).name)


def runs_page(ledger: Ledger) -> str:
    return _page("runs", runs=_listed(ledger), sweeps=ledger.sweeps())


def run_page(ledger: Ledger, name: str) -> str | Redirect:
    """A labelling is shown with the run that it read."""
    run = ledger.run(name)
    if "labelling" in start_of(run):
        for labelling, of in labellings(ledger, *ledger.runs()):
            if labelling.id == run.id:
                return Redirect(_run(of["source"]) + link("labels"))
    return _page("run", "live", name=refuse_labelling(run).name)


def sweep_page(ledger: Ledger, name: str) -> str:
    names = [run.name for run in ledger.select(name)]
    with reader_of(ledger, *names) as reader:
        tables = pooled_tables(reader, pooled_results(reader), Format.table)
    return _page("sweep", name=name, runs=_listed(ledger, *names), tables=tables)


def compare_page(ledger: Ledger, first: str, second: str) -> str:
    with reader_of(ledger, first, second) as reader:
        changes = reader.rows(CHANGES, first=first, second=second)
    tables = diff(ledger.file, first, second, Format.table)
    shown = {"tables": tables, "changes": changes[:MOST_CHANGES], "total": len(changes)}
    return _page("compare", first=first, second=second, **shown)


def beside_page(
    ledger: Ledger, first: str, second: str, benchmark: str, id: str, method: str | None = None
) -> str:
    problem = link("problem", benchmark=benchmark, id=id, method=method, at="reading")
    frames = [(name, _run(ledger.run(name).name) + problem) for name in (first, second)]
    return _page("beside", first=first, second=second, id=id, frames=frames)


def sql_page(ledger: Ledger, q: str = "", run: str | None = None) -> str:
    """Over the named run, or else over all."""
    table, error = None, None
    try:
        table = sandbox.ask(ledger.file, run, q) if q.strip() else None
    except SatError as refusal:
        error = str(refusal)
    names = [each.name for each in ledger.runs()]
    only = run or (names[0] if len(names) == 1 else None)
    links = [_source(table, row, only) for row in table.rows] if table else []
    context = {"table": table, "links": links, "error": error, "views": public_views().values()}
    return _page("sql", query=q, run=run, names=names, **context)


def open_row(ledger: Ledger, run: str, path: str | None = None, **place: str) -> Redirect:
    """Where a row of the user's query leads. Whatever it leaves out is looked up."""
    with reader_of(ledger, run) as reader:
        query = f"select path, {', '.join(PLACE)} from replies where path = $path"
        found = reader.rows(query, path=path) if path else []
        if not found and "problem" in place:
            query = """select benchmark, problem from problems
                where problem = $id and benchmark = coalesce($benchmark::varchar, benchmark)"""
            rows = reader.rows(query, id=place["problem"], benchmark=place.get("benchmark"))
            found = [place | row for row in rows]
    if len(found) == 1:
        return Redirect(_run(run) + link_to(found[0]))
    if "strategy" in place and "problem" not in place:
        return Redirect(_run(run) + link("strategy", name=place["strategy"]))
    raise BadInput("This row leads to no one conversation. Select its benchmark and problem too.")


def error_page(error: SatError) -> str:
    return _page("error", error=str(error))


PAGES: dict[str, Callable[..., Any]] = {
    "": runs_page,
    "run": run_page,
    "sweep": sweep_page,
    "compare": compare_page,
    "beside": beside_page,
    "sql": sql_page,
    "open": open_row,
}


def _page(template: str, script: str = "watch", /, **context: Any) -> str:
    scripts = [*SCRIPTS[: None if script == "live" else 1], FOLDER / "assets" / "pulse.js"]
    page = templating.templates(FOLDER / "templates").get_template(f"{template}.html")
    return page.render(
        context,
        address=address,
        style=joined(*STYLES, FOLDER / "assets" / "viewer.css"),
        script=joined(*scripts, FOLDER / "assets" / f"{script}.js"),
    )


def _run(name: str) -> str:
    return address("run", name=name)


def _listed(ledger: Ledger, *names: str) -> list[Record]:
    runs = summaries(ledger, hidden=bool(names))
    return [run for run in runs if not names or run["run"] in names]


def _source(table: Table, values: Sequence[Any], run: str | None) -> str | None:
    """The address of the conversation, problem or strategy that a row speaks of."""
    row = dict(zip(table.columns, values, strict=True))
    run = row.get("run", run)
    place = {key: row.get(key) for key in PLACE} | {"path": row.get("turn") or row.get("path")}
    if "purpose" in row:  # a trial
        place["method"] = "trial"
    is_somewhere = any(place[key] is not None for key in ("path", "problem", "strategy"))
    return address("open", run=run, **place) if run and is_somewhere else None
