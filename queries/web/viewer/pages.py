"""The pages that only the viewer has: every run and sweep, comparisons, and SQL."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ledger.errors import BadInput, SatError
from ledger.store import Ledger
from ledger.sweeps import SEEDS, cell_name
from queries.analysis.diff import Operand, diff_tables
from queries.analysis.listings import summaries
from queries.store.catalog import public_views
from queries.store.reader import Record, reader_of
from queries.tables import Format, Table
from queries.web.report import templating
from queries.web.report.sweeps import sweep_overview
from queries.web.report.templating import SCRIPTS, STYLES, joined
from queries.web.routes import link, link_to
from queries.web.viewer import sql_box
from queries.web.viewer.addresses import Redirect, address
from queries.web.viewer.parts import pulse
from sat.runs import labellings, refuse_labelling, start_of

FOLDER = Path(__file__).parent
PLACE = ("benchmark", "problem", "repeat", "method", "strategy")
# The reply that a path names, lies within or holds, and then the last reply of that turn.
TURN_AT = f"""
    with named as (
        select coalesce(follows, path) as turn, {", ".join(PLACE)}
        from (from received union all by name from replies where kind = 'output')
        where starts_with($path || '/', path || '/') or starts_with(path, $path || '/')
        order by path = $path desc, seq desc limit 1
    )
    select named.*, path from named left join replies on turn = coalesce(follows, path)"""


def runs_page(ledger: Ledger) -> str:
    runs = summaries(ledger)
    return _page("runs", **_watching(ledger), runs=runs, choices=_choices(ledger, runs))


def run_page(ledger: Ledger, name: str) -> str | Redirect:
    """A labelling is shown with the run that it read, and several runs as their sweep."""
    run, *others = ledger.select(name)
    if others or run.name != name:
        return Redirect(address("sweep", name=name) if others else _run(run.name))
    if "labelling" in start_of(run):
        for labelling, of in labellings(ledger, *ledger.runs()):
            if labelling.id == run.id:
                return Redirect(_run(of["source"]) + link("labels"))
    return _page("run", "live", name=refuse_labelling(run).name)


def sweep_page(ledger: Ledger, name: str) -> str | Redirect:
    if not (sweep := ledger.sweep(name)):
        return Redirect(_run(ledger.run(name).name))
    context = _watching(ledger, run=name) | sweep_overview(ledger, sweep, name)
    return _page("sweep_page", **context, links=_links, choices=_choices(ledger, context["runs"]))


def compare_page(ledger: Ledger, first: str, second: str = "") -> str:
    """What `sat diff FIRST SECOND` prints, and then what it prints with `--problems`."""
    watching, sides = _watching(ledger, run=first, other=second), (first, second or None)
    tables = diff_tables(ledger, *sides, Format.table)
    [changes] = diff_tables(ledger, *sides, Format.table, problems=True)
    operands = {}
    for text in filter(None, sides):
        method = Operand.parse(ledger, text).method
        operands[text] = _run(text.removesuffix(f":{method}") if method else text)
    links = [_beside(row, first, second) for row in changes.sources]
    shown = {"tables": tables, "changes": changes, "links": links}
    return _page("compare", **watching, operands=operands, **shown)


def beside_page(
    ledger: Ledger, first: str, left: str, right: str, problem: str, second: str | None = None
) -> str:
    """`left` and `right` are the addresses of two runs' pages."""
    if not (left.startswith("/run?") and right.startswith("/run?")):
        raise BadInput("The address does not name two runs.")
    back = address("compare", first=first, second=second)
    return _page("beside", back=back, problem=problem, frames=[("first", left), ("second", right)])


def sql_page(ledger: Ledger, q: str = "", run: str = "") -> str:
    """Over the named run or sweep, or else over all runs."""
    table, error, watching = None, None, _watching(ledger, run=run) if q.strip() else {}
    try:
        table = sql_box.ask(ledger.file, run, q) if q.strip() else None
    except SatError as refusal:
        error = str(refusal)
    names = [*(each.name for each in ledger.runs()), *ledger.sweeps(), *filter(None, [run])]
    only, *others = ledger.select(run) if run else ledger.listed() or ledger.runs()
    rows = [dict(zip(table.columns, row, strict=True)) for row in table.rows] if table else []
    links = [row_address(row, None if others else only.name) for row in rows]
    context = {"table": table, "links": links, "error": error, "views": public_views().values()}
    return _page("sql", **watching, query=q, run=run, names=dict.fromkeys(names), **context)


def open_row(ledger: Ledger, run: str, path: str | None = None, **place: str) -> Redirect:
    """Where a row of the user's query leads. Whatever it leaves out is looked up."""
    with reader_of(ledger, run) as reader:
        found = reader.rows(TURN_AT, path=path) if path else []
        if not found and "problem" in place:
            query = """select benchmark, problem from problems
                where problem = $id and benchmark = coalesce($benchmark::varchar, benchmark)"""
            rows = reader.rows(query, id=place["problem"], benchmark=place.get("benchmark"))
            found = [place | row for row in rows]
    if len(found) == 1:
        return Redirect(_run(run) + link_to(found[0]))
    if "strategy" in place and "problem" not in place:
        return Redirect(_run(run) + link("strategy", name=place["strategy"]))
    raise BadInput("This row names no single conversation. Select its benchmark and problem too.")


def error_page(error: SatError, *, waiting: bool) -> str:
    return _page("error", error=str(error), waiting=waiting)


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


def _watching(ledger: Ledger, **runs: str) -> Record:
    """What a page needs to notice that these runs have moved on. Take it before reading them."""
    return {"watched": runs, "stamp": pulse(ledger, **runs)["stamp"]}


def _run(name: str) -> str:
    return address("run", name=name)


def _choices(ledger: Ledger, runs: Sequence[Record]) -> tuple[list[str], Sequence[str]]:
    """What can be compared, and the likeliest pair: a fork with its parent, or two variants."""
    names = [run["run"] for run in runs if run["kind"] != "labelling"]
    variants, pair = dict[str, None](), list[str]()
    for sweep in ledger.sweeps().values():
        own = {
            cell_name(sweep.name, {k: v for k, v in cell.settings.items() if k not in SEEDS}): None
            for cell in sweep.cells
            if cell.run.name in names
        }
        variants |= own
        pair = list(own)[:2] if len(own) > 1 else pair
    forks = [[r["parent"], r["run"]] for r in runs if r["parent"] in names and not r["sweep"]]
    choices = list(variants | dict.fromkeys(names))
    return choices, forks[-1] if forks else pair or (choices if len(choices) == 2 else [])


def _links(table: Table) -> list[str | None]:
    """A row of a sweep's results leads to its problems, and a difference to its comparison."""

    def target(row: Mapping[str, Any]) -> str | None:
        if "first_run" in row:
            sides = {s: f"{row[f'{s}_run']}:{row[f'{s}_method']}" for s in ("first", "second")}
            return address("compare", **sides)
        if "run" not in row or row["method"].startswith("("):  # such as "(learning)"
            return None
        return _run(row["run"]) + link("problems", method=row["method"])

    return list(map(target, table.sources))


def _beside(row: Mapping[str, Any], first: str, second: str) -> str:
    """A changed outcome, in the runs and the repeat in which it changed."""

    def page(side: str, benchmark: str, problem: str) -> str:
        place = {"method": row[f"{side}_method"], "repeat": row["repeat"], "at": "reading"}
        return _run(row[f"{side}_cell"]) + link("problem", benchmark=benchmark, id=problem, **place)

    left = page("first", row["benchmark"], row["problem"])
    right = page("second", row["second_benchmark"], row["second_problem"])
    sides = {"first": first, "second": second or None}
    return address("beside", **sides, problem=row["problem"], left=left, right=right)


def row_address(row: Record, run: str | None) -> str | None:
    """The address of the conversation, problem or strategy that a row of the SQL box speaks of."""
    run = row.get("run", run)
    place = {key: row.get(key) or None for key in PLACE}
    place["path"] = row.get("turn") or row.get("path") or None
    if "purpose" in row:  # a trial
        place["method"] = "trial"
    is_somewhere = any(place[key] for key in ("path", "problem", "strategy"))
    return address("open", run=run, **place) if run and is_somewhere else None
