"""A run's or a sweep's plots as SVG files, one column of a paper wide."""

from collections.abc import Sequence
from pathlib import Path

from ledger.errors import BadInput
from ledger.files import refuse_unsigned, replacing
from ledger.sweeps import cell_name
from queries.analysis.pooled import Pooled
from queries.web.figures import plots
from queries.web.figures.canvas import styled, svg

__all__ = ["figures", "write_figures"]


def figures(pools: Sequence[Pooled]) -> dict[str, str]:
    """Each plot that there is something to show in, by name."""
    of_one = (plots.accuracy_against_cost, plots.coverage_against_selection)
    marked = any(run.notices for pool in pools for run in pool.runs)
    warning = "A user edited or redid replies behind this plot" if marked else ""
    with styled():
        drawn = {
            cell_name(plot.__name__, pool.variant.settings if len(pools) > 1 else {}): plot(pool)
            for plot in (*of_one, plots.accuracy_against_bank_size, plots.demonstrability)
            for pool in pools
        }
        drawn |= plots.ablations(pools)
        return {name: svg(axes, warning) for name, axes in drawn.items() if axes}


def write_figures(drawn: dict[str, str], folder: Path) -> list[Path]:
    if not drawn:
        raise BadInput("No answer is scored yet, so there is nothing to plot. Resume the run.")
    files = {folder / f"{name}.svg": text for name, text in drawn.items()}
    refuse_unsigned(*files)
    for file, text in files.items():
        with replacing(file) as draft:
            draft.write_text(text, encoding="utf-8")
    return list(files)
