"""Printing tables. Whatever a cell holds stays text, in a terminal, a page or a spreadsheet."""

import csv
import json
import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from itertools import islice
from typing import Any, Self

from sat.display import printable, whoever_listens

MOST_ROWS_SHOWN = 1000
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_FIGURE = re.compile(r"(over )?[-+$]?[\d.,]+%?( .*)?|unknown|–|")
_LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "–": "--",
    "ρ": r"$\rho$",
    "±": r"$\pm$",
    "→": r"$\to$",
}


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    markdown = "markdown"
    latex = "latex"

    @property
    def is_data(self) -> bool:
        """For programs, which want raw values and nothing else on stdout."""
        return self in (Format.json, Format.csv)


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Iterable[Sequence[Any]]
    title: str = ""
    notes: Sequence[str] = ()
    sources: Sequence[Mapping[str, Any]] = ()  # the data behind each row, for a page's links

    @classmethod
    def of(
        cls,
        rows: Sequence[Mapping[str, Any]],
        title: str = "",
        *notes: str,
        sources: Sequence[Mapping[str, Any]] = (),
    ) -> Self:
        columns = list(dict.fromkeys(key for row in rows for key in row))
        return cls(columns, [[row.get(c) for c in columns] for row in rows], title, notes, sources)


class Best(str):
    """A cell that holds the best of the figures that it is compared with. LaTeX sets it in bold."""


def show(format: Format, *tables: Table) -> None:
    writers = {
        Format.table: _terminal,
        Format.json: _json,
        Format.csv: _csv,
        Format.markdown: _markdown,
        Format.latex: _latex,
    }
    with whoever_listens(sys.stdout):
        for number, table in enumerate(tables):
            if number:
                print()
            writers[format](table)


def _plain(value: Any) -> Any:
    """A value as JSON can hold it."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


def cell_text(value: Any, digits: int | None = 4) -> str:
    value = _plain(value)
    if isinstance(value, float) and digits:
        value = round(value, digits) if abs(value) >= 0.01 else float(f"{value:.3g}")
    if value is None or isinstance(value, str):
        return printable(value or "")
    return printable(json.dumps(value, ensure_ascii=False))


def _json(table: Table) -> None:
    names: list[str] = []
    for name in table.columns:  # a join can give two columns one name
        while name in names:
            name += "_"
        names.append(name)
    print("[", end="")
    for number, row in enumerate(table.rows):
        print(
            ",\n " if number else "",
            json.dumps(_plain(dict(zip(names, row, strict=True)))),
            sep="",
            end="",
        )
    print("]")


def _csv(table: Table) -> None:
    def cell(value: Any) -> str:
        text = cell_text(value, digits=None)
        formula = text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text)
        return f"'{text}" if formula else text

    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(cell, table.columns))
    writer.writerows(map(cell, row) for row in table.rows)


def _markdown(table: Table) -> None:
    def escaped(value: Any) -> str:
        text = re.sub(r"[\\`*|<>&$~]|\](?=[(\[])|\b_|_\b", r"\\\g<0>", cell_text(value))
        return text.replace("\n", "<br>")

    if table.title:
        print(f"**{escaped(table.title)}**\n")
    print("| " + " | ".join(map(escaped, table.columns)) + " |")
    print("|" + " --- |" * len(table.columns))
    for row in table.rows:
        print("| " + " | ".join(map(escaped, row)) + " |")
    for note in table.notes:
        print(f"\n{escaped(note)}")


def _latex(table: Table) -> None:
    """It needs the package `booktabs`. The title and the notes become comments."""

    def cell(value: Any) -> str:
        text = "".join(_LATEX.get(c, c) for c in " ".join(cell_text(value).split()))
        return rf"\textbf{{{text}}}" if isinstance(value, Best) else text

    for comment in filter(None, [table.title, *table.notes]):
        print("% " + " ".join(cell_text(comment).split()))
    print(rf"\begin{{tabular}}{{l{'r' * (len(table.columns) - 1)}}}", r"\toprule", sep="\n")
    print(" & ".join(map(cell, table.columns)) + r" \\", r"\midrule", sep="\n")
    for row in table.rows:
        print(" & ".join(map(cell, row)) + r" \\")
    print(r"\bottomrule", r"\end{tabular}", sep="\n")


def _terminal(table: Table) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table as Grid
    from rich.text import Text

    rows = [[cell_text(value) for value in row] for row in islice(table.rows, MOST_ROWS_SHOWN + 1)]
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(table.columns):
        figures = all(_FIGURE.fullmatch(row[index]) for row in rows)
        grid.add_column(
            Text(cell_text(name)), justify="right" if figures else "left", overflow="fold"
        )
    for row in rows[:MOST_ROWS_SHOWN]:
        grid.add_row(*map(Text, row))
    notes = list(table.notes)
    if len(rows) > MOST_ROWS_SHOWN:
        notes.append(
            f"Only the first {MOST_ROWS_SHOWN:,} rows: --format csv or json gives them all."
        )

    console = Console(width=None if sys.stdout.isatty() else 200)
    with console.capture() as drawn:  # left to print, it would exit 1 at a closed pipe
        if table.title:
            console.print(Text(cell_text(table.title), style="bold"))
        console.print(grid)
        for note in notes:
            console.print(Text(cell_text(note), style="dim"))
    print(drawn.get(), end="")
