"""A sweep's page: the tables of `sat results` and `sat diff`, and its figures."""

import base64
from typing import Any

from markupsafe import Markup

from ledger.store import Ledger
from ledger.sweeps import Sweep
from queries.analysis.diff import diff_tables
from queries.analysis.listings import summary
from queries.analysis.result_tables import result_tables
from queries.analysis.seeds import Scores, variants
from queries.store.reader import reader_of
from queries.tables import Format
from queries.web.report.templating import templates


def sweep_overview(ledger: Ledger, sweep: Sweep, name: str) -> dict[str, Any]:
    """What templates/sweep.html needs. `name` may select only some of a sweep's runs."""
    with reader_of(ledger, name, sweeps=True) as reader:
        results = result_tables(reader, Format.table)
        several = len(variants(Scores(reader), [run.name for run in reader.runs])) > 1
    notes = ledger.notes()
    return {
        "name": name,
        "sweep": sweep,
        "runs": [summary(ledger, run, notes[run.id]) for run in sweep.runs],
        "results": results,
        "differences": diff_tables(ledger, name, None, Format.table) if several else [],
    }


def figure_section(ledger: Ledger, name: str) -> Markup:
    from queries.web.figures import figures  # slow to import

    with reader_of(ledger, name, sweeps=True) as reader:
        drawn = figures(reader, "svg").items()
    encoded = {file.removesuffix(".svg"): base64.b64encode(svg).decode() for file, svg in drawn}
    return Markup(templates().get_template("figures.html").render(figures=encoded))
