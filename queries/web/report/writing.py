"""What `sat report` writes: a run's file, a sweep's page of tables and figures, or the figures."""

import base64
from collections.abc import Sequence
from pathlib import Path

from ledger.errors import BadInput
from ledger.files import SIGNATURE, refuse_unsigned, replacing
from ledger.store import Ledger
from ledger.sweeps import Sweep
from queries.analysis.listings import summaries
from queries.analysis.pooled import pooled_results, pooled_tables
from queries.store.reader import reader_of
from queries.tables import Format, Table
from queries.web.report.file import write_report
from queries.web.report.templating import STYLES, joined, templates
from sat.display import counted
from sat.runs import chosen, refuse_labelling


def write_reports(
    ledger: Ledger,
    name: str | None,
    out: Path | None,
    folder: Path | None,
    max_mb: float,
    wanted: Sequence[str],
) -> list[str]:
    """A run's or a sweep's page, its figures in `folder`, or both. Returns what to say."""
    subject, told = chosen(ledger, name), []
    out = out or (None if folder else Path("report.html"))
    if isinstance(subject, Sweep) and wanted:
        raise BadInput(f"--problem is for one run. Name one, such as {subject.runs[0].name}.")
    if not isinstance(subject, Sweep):
        refuse_labelling(subject)
    refuse_unsigned(*filter(None, [out]))
    with reader_of(ledger, name, sweeps=True) as reader:
        if folder or isinstance(subject, Sweep):
            from queries.web import figures  # slow to import

            drawn = figures.figures(pools := pooled_results(reader))
        if folder:
            written = figures.write_figures(drawn, folder)
            told.append(f"Wrote {counted(len(written), 'figure')} to {folder}.")
        if out and isinstance(subject, Sweep):
            _write_page(ledger, subject, pooled_tables(reader, pools, Format.table), drawn, out)
        elif out:
            told += write_report(reader, out, max_mb, wanted)
    return [*told, f"Wrote {out}."] if out else told


def _write_page(
    ledger: Ledger, sweep: Sweep, tables: list[Table], drawn: dict[str, str], out: Path
) -> None:
    names = {run.name for run in sweep.runs}
    page = templates().get_template("sweep_report.html")
    text = page.render(
        sweep=sweep,
        runs=[run for run in summaries(ledger, hidden=True) if run["run"] in names],
        tables=tables,
        figures={name: base64.b64encode(svg.encode()).decode() for name, svg in drawn.items()},
        style=joined(*STYLES),
        script="",
    )
    with replacing(out) as draft:
        draft.write_text(f"{text}\n<!-- {SIGNATURE} -->\n", encoding="utf-8")
