"""Handing stored events to DuckDB, as a file that SQLite writes and no Python code reads."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkstemp
from typing import NamedTuple

import orjson

from ledger.runs import COLUMNS as ROW
from ledger.runs import Row, Run, as_row
from sat.core.upcasting import VERSION, Upcaster, stored_as

EVENTS_AT_ONCE = 8192
SHORTEST_BUFFER_BYTES = 2**21  # DuckDB reads a file more slowly in smaller pieces
COLUMNS = """{seq: bigint, type: varchar, quoted: varchar, text_ids: varchar, payload: varchar,
    stored_payload: varchar, added: boolean}"""
# JSON holds no control code, so with the path as JSON too, nothing needs quoting.
SEPARATOR = "\x1f"
LINE = SEPARATOR.join(["%d", "%s", "%s", "%s", "%s", "", ""])
_UPCASTING = threading.Lock()  # it is all Python, so two threads at it only slow each other


class Selection(NamedTuple):
    """The events of these types, or else those of all others."""

    types: tuple[str, ...]
    inverted: bool = False
    summed: bool = False  # so that their seqs, paths and texts need not be copied

    def holds(self, type: str) -> bool:
        return (type in self.types) != self.inverted


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def _is_current(run: Run, seq: int) -> bool:
    """Whether the events from here on need no upcasting. Old events come before any new one."""
    row = run.at(seq)
    return row is None or row.version >= VERSION


def slice_of(run: Run, wanted: Selection, start: int, end: int) -> Iterator[bytes]:
    """The events from `start` to `end`, in today's shapes, as blocks of lines."""
    for first in range(start, end + 1, EVENTS_AT_ONCE):
        last = min(first + EVENTS_AT_ONCE - 1, end)
        yield _block(run, wanted, first, "between ? and ?", first, last)


def outcomes_under(run: Run, wanted: Selection, paths: Sequence[str], end: int) -> Iterator[bytes]:
    """As far as `end`, the outcomes at these paths and below, and maybe a few beside them."""
    [(found,)] = run.db.execute(
        """select json_group_array(seq)
           from json_each(?) cross join events indexed by outcomes
           where run = ? and outcome and events.path >= value and events.path < value || '0'""",
        (orjson.dumps(sorted(paths)).decode(), run.id),  # "0" follows "/"
    )
    seqs = sorted({seq for seq in orjson.loads(found) if seq <= end})
    for first in range(0, len(seqs), EVENTS_AT_ONCE):
        some = orjson.dumps(seqs[first : first + EVENTS_AT_ONCE]).decode()
        yield _block(run, wanted, seqs[first], "in (select value from json_each(?))", some)


@contextmanager
def staged(blocks: Iterable[bytes], folder: Path | None) -> Iterator[str]:
    """Write events to a temporary file. Yields a query for them."""
    descriptor, file = mkstemp(dir=folder)
    try:
        longest = SHORTEST_BUFFER_BYTES
        with os.fdopen(descriptor, "wb") as out:
            for block in filter(None, blocks):
                out.writelines([block, b"\n"])
                longest = max(longest, len(block))
        yield _rows_in(file, longest)
    finally:
        Path(file).unlink()


def _rows_in(file: str, longest: int) -> str:
    return f"""
        select
            seq, type, if(contains(quoted, '\\'), quoted->>'$', quoted[2:-2]) as path,
            text_ids::bigint[] as text_ids, payload, stored_payload, added
        from read_csv(
            {literal(file)}, columns = {COLUMNS}, delim = '{SEPARATOR}', quote = '', escape = '',
            new_line = '\\n', header = false, auto_detect = false, hive_partitioning = false,
            max_line_size = {longest + 1024}, buffer_size = {2 * longest + 2048}
        )"""


def _block(run: Run, wanted: Selection, first: int, seqs: str, *values: object) -> bytes:
    """The wanted events among those whose seq, from `first` on, meets a condition."""
    current = _is_current(run, first)
    types = wanted.types if current or wanted.inverted else stored_as(wanted.types)
    is_listed = " or ".join(["false", *["type = ?"] * len(types)])
    fields = "0, type, '', ''" if wanted.summed else "seq, type, json_quote(path), texts"
    lines = f"cast(group_concat(printf('{LINE}', {fields}, payload), char(10)) as blob)"
    found = run.db.execute(
        f"""select {lines if current else ROW} from events
            where run = ? and seq {seqs} and {"not" if wanted.inverted else ""} ({is_listed})""",
        (run.id, *values, *types),
    )
    if current:
        return found.fetchone()[0] or b""
    with _UPCASTING:
        return "\n".join(_upcast(run, wanted, map(as_row, found))).encode()


def _upcast(run: Run, wanted: Selection, rows: Iterable[Row]) -> Iterator[str]:
    upcaster = Upcaster(run, quotations=True)
    for stored in rows:
        for row in upcaster.rows(stored):
            if wanted.holds(row.type):
                path, added = orjson.dumps(row.path).decode(), row.path != stored.path
                fields = (row.type, path, row.texts, row.payload, stored.payload)
                yield SEPARATOR.join((str(row.seq), *fields, str(added)))
