"""A run's or a sweep's plots as SVG and PDF files, one column of a paper wide."""

from pathlib import Path

from ledger.errors import BadInput
from ledger.files import refuse_unsigned, replacing
from ledger.sweeps import cell_name
from queries.analysis.results import results_of
from queries.store.reader import Reader
from queries.web.figures import drawing
from queries.web.figures.canvas import files, styled
from sat.runs import edit_notices


def figures(reader: Reader, *formats: str) -> dict[str, bytes]:
    """Each plot that has something to show, in each format, by the name of its file."""
    variants, marked = results_of(reader), edit_notices(*reader.runs)
    warning = "A user edited or redid replies behind this plot" if marked else ""
    with styled():
        drawn = drawing.ablations(variants) | {
            cell_name(name, each.variant.settings if len(variants) > 1 else {}): axes
            for each in variants
            for name, axes in drawing.of_variant(each).items()
        }
        return {
            f"{name}.{format}": content
            for name, axes in sorted(drawn.items())
            if axes
            for format, content in files(axes, formats, warning)
        }


def write_figures(reader: Reader, folder: Path) -> int:
    """Writes each figure as SVG and as PDF. Returns the number of figures."""
    if not (drawn := figures(reader, "svg", "pdf")):
        raise BadInput("No answer is scored yet, so there is nothing to plot. Resume the run.")
    refuse_unsigned(*(folder / name for name in drawn))
    for name, content in drawn.items():
        with replacing(folder / name) as draft:
            draft.write_bytes(content)
    return len(drawn) // 2
