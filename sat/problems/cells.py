"""What one cell of a row holds, however deeply it is nested."""

import datetime
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

_QUOTED = re.compile(r"""'((?:[^'\\]|\\.)*+)'|"((?:[^"\\]|\\.)*+)\"""")
_DEEPEST = 3


class BadRow(ValueError):
    """What is wrong with a row and how to mend it. The caller knows where the row is."""


class Numeral(str):
    """A number of a JSON file, as it was written, so that `1.50` is not retyped."""


Shape = tuple[tuple[str, type], ...]
"""The names of a row's columns, with the types of their cells."""


def shape_of(cells: Mapping[str, Any]) -> Shape:
    """An object is followed by its own columns, as `question` is by `question.stem`."""
    shape = tuple(zip(cells, map(type, cells.values()), strict=True))
    return tuple(_nested(cells, "")) if dict in map(type, cells.values()) else shape


def _nested(cells: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, type]]:
    for name, cell in cells.items():
        yield f"{prefix}{name}", type(cell)
        if isinstance(cell, dict) and prefix.count(".") < _DEEPEST:
            yield from _nested(cell, f"{prefix}{name}.")


def cell_at(cell: Any, name: str) -> Any:
    """`choices.text` is the `text` of `choices`, or of each item in it; `turns.0`, its first."""
    if isinstance(cell, dict) and name in cell:
        return cell[name]
    first, _, rest = name.partition(".")
    if isinstance(cell, list) and not first.isdecimal():
        return [cell_at(item, name) for item in cell]
    if isinstance(cell, list) and int(first) < len(cell):
        return cell_at(cell[int(first)], rest) if rest else cell[int(first)]
    if isinstance(cell, dict) and first in cell:
        return cell_at(cell[first], rest)
    if cell is None:
        return None
    raise BadRow(f"there is no {first!r} in {str(cell)[:60]}. Correct `columns`.")


def as_text(cell: object) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if cell is None or cell != cell:  # Data frames write a missing number as NaN.
        return ""
    if isinstance(cell, list | tuple):
        return f"[{', '.join(map(as_text, cell))}]" if cell else ""
    if isinstance(cell, dict | bytes):
        parts = cell if isinstance(cell, dict) else {}
        part = max(parts, key=lambda name: len(str(parts[name])), default="text")
        raise BadRow(
            f"expected text, but found {str(cell)[:60]}. Name the part that holds it in "
            f'`columns`, as in "COLUMN.{part!s:.40}". A list of names joins several as the problem.'
        )
    if isinstance(cell, datetime.datetime | datetime.time):
        return str(cell).removesuffix(" 00:00:00").removesuffix(":00")
    return str(cell)


def as_prose(cell: object) -> str:
    """Text, a list of paragraphs, a table, or a chat's messages up to its first reply."""
    if not isinstance(cell, list):
        return as_text(cell)
    paragraphs = []
    for item in cell:
        if isinstance(item, dict) and item.get("role") in ("system", "developer", "user"):
            item = item.get("content")
        elif isinstance(item, dict) and "role" in item:
            raise BadRow(
                "the problem is a chat that already has a reply. Name the message to ask, "
                'as in columns = { problem = "messages.0.content" }.'
            )
        elif isinstance(item, dict) and item.get("type") == "text":
            item = item.get("text")
        if isinstance(item, list) and not (item and isinstance(item[0], dict)):
            item = " | ".join(map(as_text, item))  # a row of a table
        paragraphs.append(as_prose(item))
    return "\n\n".join(filter(None, paragraphs))


def unpacked(cell: object) -> object:
    """The list or object that JSON, Python or NumPy wrote into one cell of a table, if any."""
    if not isinstance(cell, str) or not (text := cell.strip()).startswith(("[", "{")):
        return cell
    try:
        return json.loads(text, parse_int=Numeral, parse_float=Numeral)
    except (ValueError, RecursionError):
        if not re.fullmatch(r"\[[\s,]*\]", _QUOTED.sub("", text)):
            return cell
    quoted = (single or double for single, double in _QUOTED.findall(text))
    return [re.sub(r"\\([\\'\"n])", lambda m: m[1].replace("n", "\n"), item) for item in quoted]


def as_json(cells: Mapping[str, Any]) -> str:
    """The row for a user's grader, with its numbers as numbers."""

    def typed(cell: Any) -> Any:
        if isinstance(cell, dict):
            return {str(name): typed(inner) for name, inner in cell.items()}
        if isinstance(cell, list | tuple):
            return list(map(typed, cell))
        return json.loads(cell) if isinstance(cell, Numeral) else cell

    try:
        return json.dumps(typed(cells), default=str)
    except (ValueError, RecursionError):
        raise BadRow("a cell is too long a number, or nested too deeply. Quote it.") from None
