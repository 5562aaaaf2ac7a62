"""A run's first page: the finding, then one section for each question that a reader may ask."""

from collections.abc import Iterator
from typing import Any

from markupsafe import Markup

from queries.analysis.listings import summary
from queries.analysis.result_tables import accuracy_table, cost_table, further_tables
from queries.analysis.results import Results, results_of
from queries.explain.stability import Stability
from queries.store.reader import Reader
from queries.web import plots
from queries.web.report.labels import label_section
from queries.web.report.learning import Learning
from queries.web.report.templating import templates
from sat.runs import edit_notices

Context = dict[str, Any]
RIVALS = {
    "best_member": "the best member",
    "linearized": "the compute-matched control",
    "self_consistency": "a vote among samples of the best member",
}


def leading_method(methods: list[str]) -> str | None:
    """The method that a run is about: sat, or else the experiment's first."""
    return "sat" if "sat" in methods else next(iter(methods), None)


def overview(reader: Reader) -> Context:
    """What templates/overview.html needs, for the reader's one run."""
    [stored], [results] = reader.runs, results_of(reader)
    run = summary(reader.ledger, stored, reader.ledger.notes()[stored.id])
    sections = {
        name: Markup(
            templates()
            .get_template(f"sections/{name}.html")
            .render(context, run=run, results=results)
        )
        for name, context in _sections(reader, results)
    }
    members = reader.rows("select * from members order by agent nulls last, member")
    return {"run": run, "members": members, "sections": sections, "edits": edit_notices(stored)}


def _sections(reader: Reader, results: Results) -> Iterator[tuple[str, Context]]:
    """Each section that has something to show. templates/sections/NAME.html draws it."""
    further = list(further_tables(reader, [results]))
    of_panel = [table for table in further if "demonstrability" in table.title.lower()]
    yield "results", _results(results) | {"tables": [t for t in further if t not in of_panel]}
    if results.spenders:
        yield "cost", {"costs": cost_table([results]), "plot": plots.accuracy_against_cost(results)}
    if coverage := plots.coverage_against_selection(results):
        yield "coverage", {"coverage": coverage}
    if (learning := Learning(reader)).strategies:
        yield "bank", {"learning": learning}
    if stability := Stability.of(reader):
        yield "stability", {"stability": stability}
    if labels := label_section(reader):
        yield "labels", labels
    if of_panel:
        plot = plots.improvement_against_demonstrability(results.demonstrability())
        yield "demonstrability", {"tables": of_panel, "plot": plot}
    yield "terms", {}


def _results(results: Results) -> Context:
    """The findings are the paired differences that `sat diff` gives, over all benchmarks."""
    subject, findings = leading_method(results.methods), []
    for rival, words in RIVALS.items():
        if subject and rival != subject and rival in results.figures:
            scored = None not in (results.overall(m).accuracy for m in (rival, subject))
            if scored and (gain := results.gain(rival, subject)):
                findings.append(gain | {"rival": words})
    figures = [figure for row in results.figures.values() for figure in row.values()]
    return {
        "subject": subject,
        "findings": findings,
        "scored": any(figure.accuracy is not None for figure in figures),
        "notes": accuracy_table([results]).notes,
    }
