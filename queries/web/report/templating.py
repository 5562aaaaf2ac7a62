"""The templates, and the one style sheet and script that a page's security policy allows."""

import base64
import hashlib
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from queries.analysis.results import label
from queries.tables import MOST_ROWS_SHOWN, cell_text
from queries.web import plots
from queries.web.report.scatter import Canvas
from queries.web.routes import link, link_to
from sat.display import counted, dollars, printable

FOLDER = Path(__file__).parent
STYLES = [FOLDER / "assets" / f"{name}.css" for name in ("base", "overview", "reading", "prose")]
SCRIPTS = [
    FOLDER / "assets" / f"{name}.js"
    for name in ("dom", "search", "problems", "problem", "pool", "conversation", "router")
]


@cache
def templates(*folders: Path) -> Environment:
    """The shared templates, with any in these folders."""
    environment = Environment(
        loader=FileSystemLoader([FOLDER / "templates", *folders]),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        Canvas=Canvas,
        link=link,
        link_to=link_to,
        counted=counted,
        dollars=dollars,
        figure_columns=_figure_columns,
        MOST_ROWS=MOST_ROWS_SHOWN,
    )
    environment.filters.update(
        label=label,
        kind=plots.kind_of,
        percent=lambda fraction, digits=1: f"{100 * fraction:.{digits}f}",
        points=lambda fraction, digits=1: f"{100 * fraction:+.{digits}f}".replace("-", "−"),
        cell=cell_text,
        hash=_hash,
    )
    return environment


def joined(*files: Path) -> Markup:
    return Markup("\n".join(file.read_text("utf-8") for file in files))


def _figure_columns(rows: Sequence[Sequence[object]]) -> list[bool]:
    """Which columns hold only short figures, and so are aligned to the right."""
    figure = re.compile(r"(over )?[-+$]?\d[^a-z]{0,40}|unknown|–|")
    columns = zip(*rows, strict=True)
    return [all(figure.fullmatch(cell_text(value)) for value in column) for column in columns]


def _hash(source: str) -> str:
    """How a content security policy names a script or a style sheet."""
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"
