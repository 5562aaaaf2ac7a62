"""What one cell of a row holds, however deeply it is nested."""

import datetime
import json
import re
from collections.abc import Container, Iterator, Mapping
from typing import Any

from sat.grading.literals import parse_literal

MAX_PROBLEM_BYTES = 1_000_000
ODD_SHARE = 0.01
"""The share of a file's rows that may be unusable before the file is refused."""
ENCODED_PICTURE = re.compile(r"data:[^,]{0,99};base64,|(?=iVBORw0KGgo|/9j/|R0lGOD|UklGR)")
"""The start of a data URL, or of a PNG, JPEG, GIF or WebP file in bare base64."""

_BLANKS = ("", "none", "null", "nan", "n/a", "[]")
_QUOTED = re.compile(r"""'((?:[^'\\]|\\.)*+)'|"((?:[^"\\]|\\.)*+)\"""")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_JSON = json.JSONEncoder(default=str)
_DEEPEST = 3
_LONGEST_NUMBER = 4300  # Python's limit on the digits of an integer


class BadRow(ValueError):
    """Says what is wrong with a row and how to fix it. The caller adds where the row is."""


class Numeral(str):
    """A number of a JSON file, as it was written, so that `1.50` is not retyped."""


Cells = dict[str, Any]
Shape = tuple[tuple[str, type], ...]
"""The names of a row's columns, with the types of their cells."""


def shape_of(cells: Mapping[str, Any]) -> Shape:
    """A cell that is an object adds its own keys, such as `question.stem` after `question`."""
    shape = tuple(zip(cells, map(type, cells.values()), strict=True))
    return tuple(_nested(cells, "")) if dict in map(type, cells.values()) else shape


def _nested(cells: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, type]]:
    for name, cell in cells.items():
        yield f"{prefix}{name}", type(cell)
        if isinstance(cell, dict) and prefix.count(".") < _DEEPEST:
            yield from _nested(cell, f"{prefix}{name}.")


def cell_at(cell: Any, name: str) -> Any:
    """Follows a dotted name: `choices.text` is each choice's text, and `turns.0` the first turn."""
    if isinstance(cell, dict) and name in cell:
        return cell[name]
    first, _, rest = name.partition(".")
    if isinstance(cell, list) and not first.removeprefix("-").isdecimal():
        return [cell_at(item, name) for item in cell]
    if isinstance(cell, list) and -len(cell) <= int(first) < len(cell):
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


def is_blank(cell: object) -> bool:
    """Whether the cell is empty, in any of the ways that programs write that."""
    if isinstance(cell, dict):
        return all(map(is_blank, cell.values()))
    return not cell if isinstance(cell, bytes | list) else str(cell).strip()[:5].lower() in _BLANKS


def check_text(text: str) -> None:
    """Refuses what a ledger cannot store."""
    if (not text.isascii() or "\0" in text) and (found := _NOT_TEXT.search(text)):
        kind = "a NUL character" if found[0] == "\0" else "half of a surrogate pair"
        raise BadRow(f"the text contains {found[0]!a}, which is {kind}. Remove it.")
    if (size := len(text.encode())) > MAX_PROBLEM_BYTES:
        raise BadRow(f"the problem takes {size:,} bytes, and the limit is 1 MB. Shorten it.")


def unpacked(cell: object) -> object:
    """The list or object that JSON, Python or NumPy wrote into one cell of a table, if any."""
    if not isinstance(cell, str) or not (text := cell.strip()).startswith(("[", "{")):
        return cell
    try:
        return json.loads(text, parse_int=Numeral, parse_float=Numeral)
    except (ValueError, RecursionError):
        if not re.fullmatch(r"\[[\s,]*\]", _QUOTED.sub("", text)):
            return parsed[0] if (parsed := parse_literal(text)) else cell
    # NumPy puts no commas between strings, so Python would read them as one.
    quoted = (single or double for single, double in _QUOTED.findall(text))
    return [re.sub(r"\\([\\'\"n])", lambda m: m[1].replace("n", "\n"), item) for item in quoted]


def as_json(cell: object, without: Container[str] = ()) -> str:
    """A row or a cell with its numbers as numbers, and null for the bytes of any picture."""

    def typed(cell: Any, path: str) -> Any:
        if isinstance(cell, dict):
            named = ((str(name), f"{path}{name}", inner) for name, inner in cell.items())
            return {name: typed(inner, f"{at}.") for name, at, inner in named if at not in without}
        if isinstance(cell, list | tuple):
            return [typed(item, path) for item in cell]
        if isinstance(cell, Numeral):
            return json.loads(cell) if len(cell) < _LONGEST_NUMBER else str(cell)
        if isinstance(cell, str) and not ENCODED_PICTURE.match(cell):
            return cell if cell.isascii() else cell.encode(errors="replace").decode()
        return None if isinstance(cell, str | bytes) or cell != cell else cell

    try:
        return _JSON.encode(typed(cell, ""))
    except RecursionError:
        raise BadRow("a cell is nested too deeply. Flatten it.") from None
