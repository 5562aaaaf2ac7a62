"""Handing a run's events from SQLite to DuckDB, through a temporary file of delimited lines."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import orjson

from ledger.runs import Run
from sat.core.upcasting import is_current, stored_as, upcast

EVENTS_AT_ONCE = 8192
SHORTEST_BUFFER_BYTES = 2**21  # DuckDB reads a file more slowly in smaller pieces
# JSON holds no control code, so with the path written as JSON too, no field needs quoting.
SEPARATOR = "\x1f"
LINE = SEPARATOR.join(["%d", "%s", "%s", "%s", "%s"])


class WantedEvents(NamedTuple):
    """The events of some types, in today's shapes. With no types, all events as they are stored."""

    types: tuple[str, ...] = ()
    quotations: bool = False  # whether to work out who an old run's requests quote, which is slow


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


@contextmanager
def staged(
    run: Run, wanted: WantedEvents, start: int, end: int, folder: Path | None
) -> Iterator[str]:
    """Write the wanted events from `start` to `end` to a file, and yield a query that reads it."""
    with TemporaryDirectory(dir=folder) as temporary:
        file, longest = Path(temporary, "events"), SHORTEST_BUFFER_BYTES
        with file.open("wb") as out:
            for first in range(start, end + 1, EVENTS_AT_ONCE):
                if lines := _lines(run, wanted, first, min(first + EVENTS_AT_ONCE - 1, end)):
                    out.writelines([lines, b"\n"])
                    longest = max(longest, len(lines))
        yield f"""
            select
                seq, type, if(contains(quoted, '\\'), quoted->>'$', quoted[2:-2]) as path,
                text_ids::bigint[] as text_ids, payload
            from read_csv(
                {literal(file)}, delim = '{SEPARATOR}', quote = '', escape = '', new_line = '\\n',
                columns = {{
                    seq: bigint, type: varchar, quoted: varchar, text_ids: varchar, payload: varchar
                }},
                header = false, auto_detect = false, hive_partitioning = false,
                max_line_size = {longest + 1024}, buffer_size = {2 * longest + 2048}
            )"""


def _lines(run: Run, wanted: WantedEvents, start: int, end: int) -> bytes:
    # Old events come before any new one, so the first has the oldest version.
    first, (types, quotations) = run.at(start), wanted
    if types and first and not is_current(first.version, types, quotations=quotations):
        return "\n".join(_upcast_lines(run, wanted, start, end)).encode()
    # SQLite joins the lines itself, which is several times quicker than passing rows to Python.
    line = f"printf('{LINE}', seq, type, json_quote(path), texts, payload)"
    is_wanted = f"type in ({', '.join(map(literal, types))})" if types else "true"
    [(lines,)] = run.db.execute(
        f"""select cast(group_concat({line}, char(10)) as blob) from events
            where run = ? and seq between ? and ? and {is_wanted}""",
        (run.id, start, end),
    )
    return lines or b""


def _upcast_lines(run: Run, wanted: WantedEvents, start: int, end: int) -> Iterator[str]:
    stored = run.rows(*stored_as(wanted.types), start=start, end=end)
    for row in upcast(run, stored, quotations=wanted.quotations):
        if row.type in wanted.types:
            path = orjson.dumps(row.path).decode()
            yield LINE % (row.seq, row.type, path, row.texts, row.payload)
