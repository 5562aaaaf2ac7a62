"""Problem files as rows. Numbers stay as they were written, so `025` and `1.50` are not retyped."""

import csv
import gzip
import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, zip_longest
from operator import itemgetter
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

from ledger.errors import BadInput, suggest
from ledger.files import refuse_database
from sat.problems.cells import BadRow, Cells, Numeral, Shape, as_text, shape_of
from sat.problems.columns import Headings
from sat.problems.spec import Benchmark
from sat.problems.tables import count_parquet, read_arrow, read_parquet

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

HeaderCheck = Callable[[Shape], object]
"""Raises `BadRow` unless these could be the names of the columns."""
Line = tuple[str, list[str]]
"""Where a row of a table is, and its cells."""

MAX_PROBLEMS = 1_000_000
_JSON = json.JSONDecoder(parse_int=Numeral, parse_float=Numeral, parse_constant=lambda _: None)
_TEXT = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".txt")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_COLUMNAR = (".parquet", ".arrow", ".feather")
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 20
_NAME = re.compile(r"[^\W\d][\w -]{0,30}")


class FileRow(NamedTuple):
    file: Path
    place: str
    cells: Cells
    separator: str | None = None
    fault: str | None = None
    """Why the row could not be cut into cells."""

    @property
    def where(self) -> str:
        return f"{self.file}, {self.place}"


def is_readable(path: PurePath) -> bool:
    return suffix_of(path) in (_TEXT if path.suffix == ".gz" else (*_TEXT, *_WORKBOOKS, *_COLUMNAR))


def read_rows(path: Path, benchmark: Benchmark, check_header: HeaderCheck) -> Iterator[FileRow]:
    """The rows of a file, all of which must be readable."""
    for row in read_rows_and_faults(path, benchmark, check_header):
        if row.fault:
            raise BadInput(f"{row.where}: {row.fault}")
        yield row


def read_rows_and_faults(
    path: Path, benchmark: Benchmark, check_header: HeaderCheck
) -> Iterator[FileRow]:
    """The rows of a file, or of a folder: BBEH's task.json files, or a table saved in shards."""
    try:
        files = [path]
        if path.is_dir():
            shards = (file for file in path.iterdir() if file.suffix in _COLUMNAR)
            files = sorted(path.rglob("task.json")) or sorted(shards)
        if not files:
            raise BadInput(f"{path} is a folder with no task.json. Name the problem file itself.")
        for file in files:
            yield from _read_file(file, benchmark, check_header)
    except FileNotFoundError:
        beside = [file.name for file in path.parent.glob(f"*{path.suffix}")]
        hint = suggest(path.name, beside) if beside else "Paths start at the experiment file."
        raise BadInput(f"{path} does not exist. {hint}") from None
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise BadInput(f"Cannot read {path}: {reason}. Check `path`.") from None


def suffix_of(path: PurePath) -> str:
    return PurePath(path.name.lower().removesuffix(".gz")).suffix


def _read_file(path: Path, benchmark: Benchmark, check: HeaderCheck) -> Iterator[FileRow]:
    path.stat()
    refuse_database(path)
    if not is_readable(path):
        raise BadInput(
            f"{path} is not a .jsonl, .json, .csv, .tsv, .xlsx, .parquet or .arrow file. "
            "Save it as one."
        )
    if (suffix := suffix_of(path)) in _COLUMNAR:
        if suffix == ".parquet":
            check_count(path, count_parquet(path))
        table = read_parquet(path) if suffix == ".parquet" else read_arrow(path)
        for number, cells in enumerate(table, 1):
            yield FileRow(path, f"row {number}", cells)
        return
    if suffix in _WORKBOOKS:
        yield from _workbook(path, benchmark, check)
        return
    opener: Any = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rb") as start:
        marked = json.detect_encoding(start.read(4))
    encoding = benchmark.encoding if benchmark.encoding and marked == "utf-8" else marked
    try:
        with opener(path, "rt", encoding=encoding) as file:
            if suffix == ".json":
                yield from _json(path, file)
            elif suffix in (".jsonl", ".ndjson"):
                yield from _json_lines(path, file)
            else:
                yield from _table(path, file, benchmark, check)
    except UnicodeError:
        raise BadInput(
            f"{path} is not {encoding.upper()} text. Name its encoding, as in encoding = "
            '"cp1252" for Excel\'s plain CSV in Western languages, or save it as "CSV UTF-8".'
        ) from None


def check_count(where: object, count: int) -> None:
    if count > MAX_PROBLEMS:
        raise BadInput(
            f"{where}: an experiment reads at most {MAX_PROBLEMS:,} problems. "
            "Split the file between experiments."
        )


def _count_ahead(path: Path, file: TextIO, rows: Iterable[object], spare: int = 0) -> None:
    """Counting is far quicker than reading, so a file past the limit is refused at once."""
    check_count(path, sum(1 for _ in islice(filter(None, rows), MAX_PROBLEMS + spare + 1)) - spare)
    file.seek(0)


def _json_lines(path: Path, file: TextIO) -> Iterator[FileRow]:
    _count_ahead(path, file, map(str.strip, file))
    for number, line in enumerate(file, 1):
        if line := line.strip():
            yield _record(path, f"line {number}", _decode(path, line, number))


def _json(path: Path, file: TextIO) -> Iterator[FileRow]:
    text = file.read().rstrip()
    if not text:
        return
    if text.startswith("{") and text.partition("\n")[0].endswith("}") and "\n{" in text:
        file.seek(0)  # pandas and Hugging Face both write JSON Lines under the name .json.
        yield from _json_lines(path, file)
        return
    if isinstance(document := _decode(path, text, 1), FileRow):
        yield document
        return
    if isinstance(document, dict):
        document = _records_in(document)
    if not isinstance(document, list):
        raise BadInput(f"{path} holds no list. Write a list with one object for each problem.")
    document = [row for record in document for row in _questions_in(record)]
    check_count(path, len(document))
    for number, record in enumerate(document, 1):
        row = _record(path, f"row {number}", record)
        if path.name == "task.json":  # BBEH names a subtask only in its folder.
            row.cells.setdefault("task", path.absolute().parent.name)
        yield row


def _records_in(document: dict[str, Any]) -> list[Any]:
    """An object may hold a list for each column, or its rows, or be one row itself."""
    values = document.values()
    if len(document) > 1 and all(isinstance(v, dict) for v in values):
        if all(Headings(shape_of(v)).has_problem for v in values):
            return list(values)  # by their ids
        if all(key.isdecimal() for v in values for key in v):  # as pandas writes a table
            return [{name: v.get(at) for name, v in document.items()} for at in next(iter(values))]
    lists = _lists_of_objects(document)
    if not lists and all(isinstance(v, list) for v in values):
        return [dict(zip(document, row, strict=True)) for row in zip_longest(*values)]
    if len(lists) != 1 or document.keys() & {"problem", "question"}:
        return [document]
    return _sharing(document, lists[0])


def _questions_in(record: Any, depth: int = 2) -> list[Any]:
    """The record, or the questions that it groups, as SQuAD does by article and paragraph."""
    if not (depth and isinstance(record, dict)) or record.keys() & {"problem", "question"}:
        return [record]
    lists = _lists_of_objects(record)
    if len(lists) != 1 or Headings(shape_of(record)).has_problem:
        return [record]
    rows = [row for item in _sharing(record, lists[0]) for row in _questions_in(item, depth - 1)]
    return rows if isinstance(rows[0], dict) and "question" in rows[0] else [record]


def _lists_of_objects(record: dict[str, Any]) -> list[list[Any]]:
    return [v for v in record.values() if isinstance(v, list) and v and type(v[0]) is dict]


def _sharing(outer: dict[str, Any], rows: list[Any]) -> list[Any]:
    """The rows, each with any passage that the outer object gives for them all."""
    texts = Headings(shape_of(outer)).context()
    shared = {name: outer[name] for name in texts if isinstance(outer.get(name), str)}
    return [shared | row if isinstance(row, dict) else row for row in rows] if shared else rows


def _decode(path: Path, text: str, first_line: int) -> object:
    """The JSON value, or a row that says what is wrong with it."""
    try:
        return _JSON.decode(text)
    except json.JSONDecodeError as error:
        fix = "Write each backslash twice" if "escape" in error.msg else "Correct the JSON"
        if suffix_of(path) != ".json" and "escape" not in error.msg:
            fix += ", with one whole object on each line"
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        return FileRow(path, place, {}, fault=f"{error.msg.removesuffix(' at')}. {fix}.")
    except RecursionError:
        return FileRow(path, f"line {first_line}", {}, fault="nested too deeply. Flatten it.")


def _record(path: Path, place: str, record: object) -> FileRow:
    if isinstance(record, dict):
        return FileRow(path, place, record)
    fault = 'not an object. Write {"problem": "…", "answer": "…"}.'
    return record if isinstance(record, FileRow) else FileRow(path, place, {}, fault=fault)


def _table(path: Path, file: TextIO, benchmark: Benchmark, check: HeaderCheck) -> Iterator[FileRow]:
    csv.field_size_limit(2**31 - 1)  # The limit on a problem's size has the better message.
    starts = {}
    for separator in _SEPARATORS:
        file.seek(0)
        early = csv.reader(file, delimiter=separator, skipinitialspace=True)
        starts[separator] = [(f"line {early.line_num}", c) for c in islice(early, _TITLE_ROWS)]
    if benchmark.header:
        separator, titles = _find_headers(path, starts, check)[0]
    else:
        separator, titles = _even_separator(path, starts), None
    file.seek(0)
    _count_ahead(path, file, map(any, csv.reader(file, delimiter=separator)), (titles or 0) + 1)
    yield from _under_header(path, _lines(path, file, separator), titles, separator)


def _lines(path: Path, file: TextIO, separator: str) -> Iterator[Line]:
    reader = csv.reader(file, delimiter=separator, strict=True, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield f"line {line}", cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise BadInput(
            f"{path}, line {line}: {error}. Close each quoted cell, and double any quote inside it."
        ) from None


def _workbook(path: Path, benchmark: Benchmark, check: HeaderCheck) -> Iterator[FileRow]:
    from python_calamine import CalamineError, CalamineWorkbook

    mark = benchmark.decimal or "."
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            if benchmark.sheet not in (None, *names):
                hint = suggest(benchmark.sheet or "", names)
                raise BadInput(f"{path} has no sheet {benchmark.sheet!r}. {hint}")
            chosen = [benchmark.sheet] if benchmark.sheet else names
            sheets = {n: lines for n in chosen if (lines := _sheet(book, n, path, mark))}
    except CalamineError as error:
        raise BadInput(f"{path} is not a readable workbook ({error}). Save it again.") from None
    starts = {name: lines[:_TITLE_ROWS] for name, lines in sheets.items()}
    usable = (
        _find_headers(path, starts, check) if benchmark.header else dict.fromkeys(sheets).items()
    )
    if len(usable) > 1:
        raise BadInput(
            f"{path} has problems on several sheets: {', '.join(name for name, _ in usable)}. "
            'Choose one with sheet = "…".'
        )
    for name, titles in usable:
        yield from _under_header(path, iter(sheets[name]), titles, ",")


def _sheet(book: "CalamineWorkbook", name: str, path: Path, mark: str) -> list[Line]:
    merges = suffix_of(path) != ".ods"
    sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
    rows = [
        [_as_shown(cell, mark) for cell in cells]
        for cells in sheet.to_python(skip_empty_area=False)
    ]
    # A passage that is merged down beside its questions belongs to each of them.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return [(f"{name} row {number}", cells) for number, cells in enumerate(rows, 1)]


def _as_shown(cell: object, mark: str) -> str:
    """A spreadsheet keeps every number as a float, and shows 15 digits and its decimal `mark`."""
    return f"{cell:.15g}".replace(".", mark) if isinstance(cell, float) else as_text(cell)


def _under_header(
    path: Path, lines: Iterator[Line], titles: int | None, separator: str
) -> Iterator[FileRow]:
    """`titles` counts the rows above the header. With no header, the columns are numbered."""
    filled = (line for line in islice(lines, titles, None) if any(map(str.strip, line[1])))
    if (first := next(filled, None)) is None:
        return
    header = first[1] if titles is not None else [str(n + 1) for n in range(len(first[1]))]
    for place, cells in filled if titles is not None else chain([first], filled):
        is_short = titles is None and len(cells) < len(header)
        if is_short or any(map(str.strip, cells[len(header) :])):
            fault = (
                f"{len(cells)} cells under {len(header)} headings. "
                f"Put double quotes around any cell that contains {separator!r}."
            )
            yield FileRow(path, place, {}, fault=fault)
        elif cells != header:
            cells += [""] * (len(header) - len(cells))
            yield FileRow(path, place, dict(zip(header, cells, strict=False)), separator)


def _find_headers(
    path: Path, starts: dict[str, list[Line]], check: HeaderCheck
) -> list[tuple[str, int]]:
    """Each separator or sheet that gives a usable header, and the number of rows above that."""
    found = []
    objections = [
        (0, "line 1: the file is empty. Add a header with `problem` and `answer`, then the rows.")
    ]
    for key, lines in starts.items():
        for titles, (place, cells) in enumerate(lines):
            try:
                check(tuple((cell, str) for cell in cells))
            except BadRow as reason:
                # Likeliest to be the header: the first row with most cells that read as names.
                names = sum(bool(_NAME.fullmatch(cell)) for cell in cells)
                objections.append((names + bool(cells), f"{place}: {_about_header(cells, reason)}"))
            else:
                found.append((key, titles))
                break
    if not found:
        raise BadInput(f"{path}, {max(objections, key=itemgetter(0))[1]}")
    return found


def _about_header(cells: list[str], reason: BadRow) -> str:
    if Headings(tuple((cell, str) for cell in cells)).has_problem:
        return str(reason)
    if all(_NAME.fullmatch(cell) for cell in cells if cell):
        return f"{reason} If the file has no header row, set header = false."
    return f"this looks like no header row, so set header = false. If it is one, then {reason}"


def _even_separator(path: Path, starts: dict[str, list[Line]]) -> str:
    """The one that cuts the first rows into equally many cells. Tabs are rarest in prose."""
    for separator in "\t,;|":
        widths = {len(cells) for _, cells in starts[separator] if cells}
        if len(widths) == 1 and widths != {1}:
            return separator
    return "\t" if suffix_of(path) == ".tsv" else ","
