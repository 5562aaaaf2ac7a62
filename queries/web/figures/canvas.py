"""How every figure looks. Series differ in shape and dash, so they survive printing in grey."""

import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from textwrap import fill
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ledger.files import SIGNATURE
from sat.display import printable

COLUMN_INCHES = 3.3
LEGEND_ROW_INCHES = 0.15
LEGEND_CHARACTERS = 60  # that fit side by side in a column
# Okabe and Ito's colours, which the colour-blind can tell apart, less their yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
GREY = "#555555"
MARKERS = "os^Dv*X<>Pph"
DASHES = ("-", "--", "-.", ":")
STYLE: dict[Any, Any] = {
    "font.size": 8,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "legend.columnspacing": 1.0,
    "legend.handletextpad": 0.4,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "axes.titlesize": 7,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 4.5,
    "text.parse_math": False,  # names and dollar signs stay text
    "pdf.fonttype": 42,  # embedded TrueType; publishers refuse the default, Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "sat",  # so that the same results give the same file
}
# Without dates, the same results give the same file. A PDF's metadata stands near its end.
METADATA = {"svg": {"Date": None}, "pdf": {"CreationDate": None, "Creator": SIGNATURE}}
_STYLING = threading.Lock()  # Matplotlib's settings are global, and the viewer has threads


@contextmanager
def styled() -> Iterator[None]:
    with _STYLING, style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # an SVG's text is drawn in the reader's fonts
        yield


def canvas(x: str, y: str, height_inches: float = 2.2) -> Axes:
    axes = Figure((COLUMN_INCHES, height_inches), layout="constrained").add_subplot()
    axes.set(xlabel=printable(x), ylabel=wrapped(y))
    return axes


def series(number: int, *, hollow: bool = False, joined: bool = True) -> dict[str, Any]:
    """The look of the series with this number. Hollow ones are grey, and stand for members."""
    colour = GREY if hollow else COLOURS[number % len(COLOURS)]
    marker = MARKERS[number % len(MARKERS)]
    dashes = ":" if hollow else DASHES[number % len(DASHES)]
    return {
        "color": colour,
        "marker": marker,
        "markersize": {"*": 7, "X": 5.5, "D": 4}.get(marker, 4.5),
        "markerfacecolor": "none" if hollow else colour,
        "linestyle": dashes if joined else "none",
    }


def wrapped(name: str, width: int = 24) -> str:
    """A legend drops a label that starts with an underscore, so that gets a space before it."""
    text = fill(printable(name), width, max_lines=3, placeholder="…")
    return f" {text}" if text.startswith("_") else text


def files(axes: Axes, formats: Sequence[str], warning: str) -> Iterator[tuple[str, bytes]]:
    """The figure in each format, with its legend below, where it hides nothing."""
    figure = axes.get_figure(root=True)
    assert figure
    if warning:
        figure.suptitle(warning, color=COLOURS[1], fontsize=7)
    handles, labels = axes.get_legend_handles_labels()
    if labels:
        widest = max(len(line) for text in labels for line in text.splitlines())
        columns = max(1, LEGEND_CHARACTERS // (widest + 5))
        figure.legend(handles, labels, loc="outside lower center", ncols=columns)
        rows = -(-sum(text.count("\n") + 1 for text in labels) // columns)
        figure.set_figheight(figure.get_figheight() + LEGEND_ROW_INCHES * rows)
    for format in formats:
        figure.savefig(out := io.BytesIO(), format=format, metadata=METADATA[format])
        signature = f"<!-- {SIGNATURE} -->\n" if format == "svg" else ""
        yield format, out.getvalue() + signature.encode()
