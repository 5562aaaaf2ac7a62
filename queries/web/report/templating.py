"""The templates, and the one style sheet and script that a page's security policy allows."""

import base64
import hashlib
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from queries.analysis.results import label
from queries.web.report import plots
from queries.web.report.prose import prose
from queries.web.report.routes import link, link_to
from queries.web.report.scatter import Canvas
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
        Canvas=Canvas, link=link, link_to=link_to, counted=counted, dollars=dollars
    )
    environment.filters.update(
        label=label,
        kind=plots.kind_of,
        percent=lambda fraction, digits=1: f"{100 * fraction:.{digits}f}",
        points=lambda fraction, digits=1: f"{100 * fraction:+.{digits}f}".replace("-", "−"),
        prose=lambda text: Markup(prose(text)),
        hash=_hash,
    )
    return environment


def joined(*files: Path) -> Markup:
    return Markup("\n".join(file.read_text("utf-8") for file in files))


def _hash(source: str) -> str:
    """How a content security policy names a script or a style sheet."""
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"
