"""Running the user's SQL where it can do no harm.

It runs in a process of its own, which can be ended whatever it is in the middle of. DuckDB there
has given up all files but those that the views themselves read, and only a query is let through.
"""

import multiprocessing
from itertools import islice
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from ledger.errors import BadInput, SatError
from queries.store.reader import read
from queries.tables import Table, cell_text

SECONDS = 10.0
MOST_ROWS = 500
LONGEST_CELL = 2000


def ask(ledger: Path, run: str | None, query: str) -> Table:
    """The first rows of a query over one run or sweep, or over all runs."""
    processes = multiprocessing.get_context("spawn")
    ours, theirs = processes.Pipe(duplex=False)
    process = processes.Process(target=_answer, args=(theirs, ledger, run, query), daemon=True)
    process.start()
    theirs.close()
    try:
        if (answer := ours.recv()) is None:  # the views are built; now time the query
            if not ours.poll(SECONDS):
                raise BadInput(
                    f"The query was stopped after {SECONDS:g} seconds. "
                    "Narrow it, or run it with `sat sql`, which has no limit."
                )
            answer = ours.recv()
    except EOFError:
        raise BadInput("The query needed too much memory. Narrow it, or use `sat sql`.") from None
    finally:
        process.kill()
        process.join()
        ours.close()
    if isinstance(answer, str):
        raise BadInput(answer)
    return Table(*answer)


def _answer(pipe: "Connection[Any, Any]", ledger: Path, run: str | None, query: str) -> None:
    try:
        with read(ledger, *filter(None, [run]), sweeps=True) as reader:
            reader.confine(query)
            pipe.send(None)
            table = reader.table(query)
            rows = [[_cell(value) for value in row] for row in islice(table.rows, MOST_ROWS + 1)]
        more = f"Only the first {MOST_ROWS} rows: `sat sql --format csv` gives them all."
        pipe.send((table.columns, rows[:MOST_ROWS], "", [more] if rows[MOST_ROWS:] else []))
    except SatError as error:
        pipe.send(str(error))


def _cell(value: Any) -> str:
    text = cell_text(value)
    return text if len(text) <= LONGEST_CELL else f"{text[:LONGEST_CELL]}…"
