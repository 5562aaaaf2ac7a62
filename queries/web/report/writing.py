"""What `sat report` writes: a run's page, a sweep's page, or the figures of either."""

from collections.abc import Sequence
from pathlib import Path

from ledger.errors import BadInput
from ledger.files import SIGNATURE, refuse_unsigned, replacing
from ledger.store import Ledger
from ledger.sweeps import Sweep
from queries.store.reader import reader_of
from queries.tables import Table
from queries.web.report.file import write_report
from queries.web.report.sweeps import figure_section, sweep_overview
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
    """Writes the page to `out`, the figures to `folder`, or both. Returns what to tell the user."""
    subject, told = chosen(ledger, name), []
    name, out = name or subject.name, out or (None if folder else Path("report.html"))
    if isinstance(subject, Sweep) and wanted:
        raise BadInput(f"--problem is for one run. Name one, such as {subject.runs[0].name}.")
    if not isinstance(subject, Sweep):
        refuse_labelling(subject)
    try:
        refuse_unsigned(*filter(None, [out]))
        with reader_of(ledger, name, sweeps=True) as reader:
            if folder:
                from queries.web.figures import write_figures  # slow to import

                written = counted(write_figures(reader, folder), "figure")
                told.append(f"Wrote {written} to {folder}, as SVG and as PDF.")
            if out and not isinstance(subject, Sweep):
                told += write_report(reader, out, max_mb, wanted)
        if out and isinstance(subject, Sweep):
            _write_sweep(ledger, subject, name, out)
    except OSError as error:
        paths = " or ".join(str(path) for path in (out, folder) if path)
        raise BadInput(f"Cannot write {paths}: {error.strerror}. Choose another path.") from None
    return [*told, f"Wrote {out}."] if out else told


def _write_sweep(ledger: Ledger, sweep: Sweep, name: str, out: Path) -> None:
    context = sweep_overview(ledger, sweep, name)
    context["figures"] = figure_section(ledger, name)
    columns = ["run", "status", "calls", "reused_calls", "digest"]
    listed = Table(columns, [[run[column] for column in columns] for run in context["runs"]])
    page = templates().get_template("sweep_report.html")
    text = page.render(context, listed=listed, style=joined(*STYLES), script="")
    with replacing(out) as draft:
        draft.write_text(f"{text}\n<!-- {SIGNATURE} -->\n", encoding="utf-8")
