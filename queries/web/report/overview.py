"""A run's first page: the finding, then one section for each question that a reader may ask."""

from collections.abc import Callable, Iterator
from typing import Any

from markupsafe import Markup

from queries.analysis.comparisons import Comparisons, Side
from queries.analysis.results import RunResults, correlations, mishaps
from queries.analysis.seeds import Scores
from queries.explain.stability import Stability
from queries.store.reader import Reader, Record
from queries.web.report import plots
from queries.web.report.labels import label_section
from queries.web.report.learning import Learning
from queries.web.report.templating import templates
from sat.runs import edit_notices

Context = dict[str, Any]
RIVALS = {
    "best_member": "its best member",
    "linearized": "the compute-matched control",
    "self_consistency": "its best member's self-consistency",
}


def leading_method(methods: list[str]) -> str | None:
    """The method that a run is about: sat, or else the experiment's first."""
    return "sat" if "sat" in methods else next(iter(methods), None)


def _results(reader: Reader, results: RunResults) -> Context:
    [methods] = reader.column("select methods from setup")
    subject = leading_method(methods)
    figures = [figure for row in results.figures.values() for figure in row.values()]
    return {
        "subject": subject,
        "findings": list(_findings(reader, results, subject)) if subject else [],
        "scored": any(figure.accuracy is not None for figure in figures),
        "mishaps": mishaps(reader),
    }


def _findings(reader: Reader, results: RunResults, subject: str) -> Iterator[Record]:
    """The paired differences that `sat diff` gives, over all benchmarks."""
    comparisons, ours = Comparisons(Scores(reader)), Side.of_run(results.run, subject)
    for rival, words in RIVALS.items():
        comparable = rival != subject and rival in results.figures
        if comparable and None not in (results.overall(m).accuracy for m in (rival, subject)):
            rows = list(comparisons.differences(Side.of_run(results.run, rival), ours, ""))
            yield from (row | {"rival": words} for row in rows[-1:])


def _cost(reader: Reader, results: RunResults) -> Context | None:
    if not results.costs:
        return None
    return {"costs": results.cost_table(), "plot": plots.accuracy_against_cost(reader, results)}


def _coverage(reader: Reader, results: RunResults) -> Context | None:
    rows = reader.rows("select * from coverage where coverage is not null order by method desc")
    return {"coverage": _in_order(results, rows)} if rows else None


def _bank(reader: Reader, results: RunResults) -> Context | None:
    learning = Learning(reader)
    return {"learning": learning} if learning.strategies else None


def _stability(reader: Reader, results: RunResults) -> Context | None:
    stability = Stability.of(reader)
    return {"stability": stability, "plot": plots.prospects(stability)} if stability else None


def _demonstrability(reader: Reader, results: RunResults) -> Context | None:
    if not (rows := _in_order(results, reader.rows("select * from demonstrability"))):
        return None
    return {
        "rows": rows,
        "plot": plots.improvement_against_demonstrability(rows),
        "correlations": correlations(rows),
        "min_eligible": reader.column("select min_eligible from setup")[0],
    }


def _terms(reader: Reader, results: RunResults) -> Context:
    return {}


# Each is drawn by templates/sections/NAME.html, which also sees `run` and `results`, and is linked
# from the bar by its name. One that returns None is left out.
SECTIONS: dict[str, Callable[[Reader, RunResults], Context | None]] = {
    "results": _results,
    "cost": _cost,
    "coverage": _coverage,
    "bank": _bank,
    "stability": _stability,
    "labels": lambda reader, _: label_section(reader),
    "demonstrability": _demonstrability,
    "terms": _terms,
}


def overview(reader: Reader) -> Context:
    """What templates/overview.html needs, for the reader's one run."""
    [run] = reader.rows("select * from runs")
    results = RunResults(reader, run["run"])
    sections = {}
    for name, section in SECTIONS.items():
        if (context := section(reader, results)) is not None:
            template = templates().get_template(f"sections/{name}.html")
            sections[name] = Markup(template.render(context, run=run, results=results))
    members = reader.rows("select * from members order by agent nulls last, member")
    return {
        "run": run,
        "members": members,
        "sections": sections,
        "edits": edit_notices(*reader.runs),
    }


def _in_order(results: RunResults, rows: list[Record]) -> list[Record]:
    return [row for name in results.benchmarks for row in rows if row["benchmark"] == name]
