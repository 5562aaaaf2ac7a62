"""Tables with typed columns as plain rows: Parquet and Arrow files, and tables in memory."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path, PurePath
from typing import Any
from uuid import UUID

from ledger.errors import BadInput
from sat.problems.cells import Cells

_BATCH_ROWS = 16  # few, since each row may hold a picture


def count_parquet(path: Path) -> int:
    """Also checks the file's footer, since arro3 panics at a broken one."""
    import duckdb

    # DuckDB takes a path for a pattern.
    literal = "".join(f"[{c}]" if c in "*?[" else c for c in str(path.absolute()))
    with _refusing(path, "Parquet"), duckdb.connect(config={"threads": 1}) as connection:
        return len(connection.read_parquet(literal, hive_partitioning=False))


def read_parquet(path: Path) -> Iterator[Cells]:
    """DuckDB would hold 2,048 rows at once, which is too many pictures."""
    import arro3.io

    with _refusing(path, "Parquet"):
        yield from _arrow_rows(arro3.io.read_parquet(str(path), batch_size=_BATCH_ROWS))


def read_arrow(path: Path) -> Iterator[Cells]:
    """Hugging Face writes Arrow's stream format, and pandas its file format."""
    import arro3.io

    with path.open("rb") as file:
        is_stream = file.read(4) == b"\xff\xff\xff\xff"
    with _refusing(path, "Arrow"):
        read = arro3.io.read_ipc_stream if is_stream else arro3.io.read_ipc
        yield from _arrow_rows(read(str(path)))


@contextmanager
def _refusing(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # arro3 raises nothing narrower.
        reason = str(error).partition("\n")[0]
        raise BadInput(f"{path} is not readable {kind} ({reason}). Export it again.") from None


def rows_of(table: Any) -> list[Cells]:
    """The rows of a list of dicts, or of a pandas, Polars or Arrow table."""
    if hasattr(table, "iloc"):  # pandas can export Arrow only if pyarrow is installed
        table = table.reset_index() if any(table.index.names) else table
        narrow = dict.fromkeys(table.select_dtypes("float32"), str)
        table = table.astype(narrow).astype(dict.fromkeys(narrow, float))
        table = table.astype(object).where(table.notna(), None).to_dict("records")
    elif hasattr(table, "__arrow_c_stream__"):
        from arro3.core import RecordBatchReader

        return list(_arrow_rows(RecordBatchReader.from_arrow(table)))
    rows = list(table) if isinstance(table, Iterable) else [table]
    if not all(isinstance(row, Mapping) for row in rows):
        raise ValueError("give a list of dicts, or a pandas, Polars or Arrow table")
    return list(map(_plain, rows))


def _plain(cell: Any) -> Any:
    """A Python object as a file would hold it."""
    if isinstance(cell, Mapping):
        return {str(name): _plain(inner) for name, inner in cell.items()}
    if isinstance(cell, list | tuple):
        return list(map(_plain, cell))
    if hasattr(cell, "tolist"):  # NumPy's arrays and numbers
        return _plain(cell.tolist())
    if hasattr(cell, "getpixel"):  # Pillow's images
        cell.convert("RGBA").save(file := BytesIO(), "PNG")
        return file.getvalue()
    return str(cell) if isinstance(cell, PurePath) else cell


def _arrow_rows(batches: Any) -> Iterator[Cells]:
    for batch in batches:
        names = batch.column_names
        for start in range(0, batch.num_rows, _BATCH_ROWS):
            columns = batch.slice(start, min(_BATCH_ROWS, batch.num_rows - start)).columns
            for values in zip(*map(_values, columns), strict=True):
                yield dict(zip(names, values, strict=True))


def _values(column: Any) -> list[Any]:
    from arro3.core import DataType

    if DataType.is_float32(column.type):  # or 0.1 would become 0.10000000149011612
        column = column.cast(DataType.string()).cast(DataType.float64())
    elif DataType.is_interval(column.type):  # which arro3 cannot give as a Python value
        column = column.cast(DataType.string())
    values: list[Any] = column.to_pylist()
    if DataType.is_map(column.type):
        return [pairs and {str(key): value for key, value in pairs} for pairs in values]
    if column.type == DataType.binary(16):
        return [value and UUID(bytes=value) for value in values]
    return values
