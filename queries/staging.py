"""Handing stored events to DuckDB, as a file that SQLite writes and no Python code reads."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkstemp
from typing import NamedTuple

import orjson

from ledger.runs import Run
from sat.upcasting import VERSION, Upcaster, stored_as

EVENTS_AT_ONCE = 8192
SHORTEST_BUFFER_BYTES = 2**21  # DuckDB reads a file more slowly in smaller pieces
COLUMNS = """{seq: bigint, type: varchar, quoted: varchar, text_ids: varchar, payload: varchar,
    stored_payload: varchar, added: boolean}"""
# JSON holds no control code, so with the path as JSON too, nothing needs quoting.
SEPARATOR = "\x1f"
LINE = SEPARATOR.join(["%d", "%s", "%s", "%s", "%s", "", ""])


class Selection(NamedTuple):
    """The events of these types, or else those of all others."""

    types: tuple[str, ...]
    inverted: bool = False
    summed: bool = False  # so that their seqs, paths and texts need not be copied

    def holds(self, type: str) -> bool:
        return (type in self.types) != self.inverted


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def is_current(run: Run, seq: int = 1) -> bool:
    """Whether the events from here on need no upcasting. Old events come before any new one."""
    row = run.at(seq)
    return row is None or row.version >= VERSION


def slice_of(run: Run, wanted: Selection, start: int, end: int) -> Iterator[bytes]:
    """The events from `start` to `end`, in today's shapes, as blocks of lines."""
    for first in range(start, end + 1, EVENTS_AT_ONCE):
        last = min(first + EVENTS_AT_ONCE - 1, end)
        if is_current(run, first):
            yield _as_stored(run, wanted, "between ? and ?", first, last)
        else:
            yield b"\n".join(_upcast(run, wanted, first, last))


def outcomes_under(run: Run, wanted: Selection, paths: Sequence[str], end: int) -> Iterator[bytes]:
    """Of a current run, the outcomes at these paths and below, and maybe a few beside them."""
    [(found,)] = run.db.execute(
        """select json_group_array(seq)
           from json_each(?) cross join events indexed by outcomes
           where run = ? and outcome and events.path >= value and events.path < value || '0'""",
        (orjson.dumps(sorted(paths)).decode(), run.id),  # "0" follows "/"
    )
    seqs = sorted({seq for seq in orjson.loads(found) if seq <= end})
    for first in range(0, len(seqs), EVENTS_AT_ONCE):
        some = orjson.dumps(seqs[first : first + EVENTS_AT_ONCE]).decode()
        yield _as_stored(run, wanted, "in (select value from json_each(?))", some)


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


def _as_stored(run: Run, wanted: Selection, seqs: str, *values: object) -> bytes:
    is_listed = " or ".join(["false", *["type = ?"] * len(wanted.types)])
    fields = "0, type, '', ''" if wanted.summed else "seq, type, json_quote(path), texts"
    [(block,)] = run.db.execute(
        f"""select cast(group_concat(printf('{LINE}', {fields}, payload), char(10)) as blob)
            from events
            where run = ? and seq {seqs} and {"not" if wanted.inverted else ""} ({is_listed})""",
        (run.id, *values, *wanted.types),
    )
    return block or b""


def _upcast(run: Run, wanted: Selection, first: int, last: int) -> Iterator[bytes]:
    upcaster = Upcaster(run)
    types = () if wanted.inverted else stored_as(wanted.types)
    for stored in run.rows(*types, start=first, end=last):
        if wanted.inverted and not wanted.holds(stored.type):
            continue
        for row in upcaster.rows(stored):
            if wanted.holds(row.type):
                path, added = orjson.dumps(row.path).decode(), row.path != stored.path
                fields = (row.seq, row.type, path, row.texts, row.payload, stored.payload, added)
                yield SEPARATOR.join(map(str, fields)).encode()
