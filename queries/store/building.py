"""Building one run's views in a DuckDB schema of their own, each when it is first needed.

Events are copied from the ledger slice by slice. The views that are derived from them are cached
beside the last slice. No text is ever cached: a view fetches those that it needs from the ledger.
"""

from collections.abc import Iterable
from pathlib import Path

import duckdb

from ledger.errors import CheckFailed, WriteFailed
from ledger.locks import is_being_written
from ledger.notes import Notes
from ledger.runs import Run
from queries.store.cache import cache_root, find, keep
from queries.store.catalog import View, copied_events, views
from queries.store.slices import DAY_S, Slice, slices_of
from queries.store.staging import literal, staged

PARQUET = "format parquet, compression zstd, compression_level 1, row_group_size 16384"
# Rows held in memory serve one reader, which most often wants one problem's part of these views.
LARGE = ("replies", "changes")


class RunViews:
    """The views show the run as far as it had got when this was made."""

    def __init__(
        self, db: duckdb.DuckDBPyConnection, ledger: Path, run: Run, notes: Notes, keep_s: float
    ) -> None:
        self.schema = f"run_{run.id}"
        self.files: set[Path] = set()  # those that the views read
        self._run, self._built = run, {"head"}
        head = run.head
        is_finished = head.type == "RunFinished"
        running = not is_finished and is_being_written(ledger, run.name)
        # What a resume would outdate is not worth keeping for days.
        growing = running or (not is_finished and keep_s >= DAY_S)
        self._slices = slices_of(ledger, run, head.seq, keep_s, growing=growing)

        first = run.at(1)
        sweep, settings = (literal(x) if x else "null" for x in (notes.sweep, notes.settings))
        self._db = db.cursor()
        hide_progress_bar(self._db)
        self._db.execute(
            f"""create schema {self.schema}; use memory.{self.schema};
                create view head as select
                    {head.seq} as seq, {literal(head.hash.hex())} as digest, {running} as running,
                    {literal(first.payload if first else "{}")} as start,
                    {sweep}::varchar as sweep, {settings}::varchar as settings"""
        )

    def build(self, names: Iterable[str]) -> None:
        try:
            for name in names:
                if name not in self._built:
                    self._db.execute(f"create view {name} as\n{self._query(views()[name])}")
                    self._built.add(name)
        except duckdb.IOException as error:
            raise WriteFailed(
                f"Cannot use the query cache ({error}). Free some space, or delete {cache_root()}."
            ) from None
        except (duckdb.InvalidInputException, duckdb.ConversionException) as error:
            raise CheckFailed(
                f"Run {self._run.name!r} cannot be read ({error}). Check it with `sat verify`."
            ) from None

    def _query(self, view: View) -> str:
        """A query for a view's rows. Whatever it reads is built first."""
        if view.name in copied_events():
            parts = (self._cached(view, each) or self._copy(view, each) for each in self._slices)
            return " union all ".join(parts)
        last = self._slices[-1]
        if view.cached and (cached := self._cached(view, last)):
            return cached
        self.build(sorted(view.sources))
        if not view.cached or (last.folder is None and view.name in LARGE):
            return view.sql
        return self._store(view, view.sql, last)

    def _copy(self, view: View, part: Slice) -> str:
        wanted = copied_events()[view.name]
        with staged(self._run, wanted, part.start, part.end, part.folder) as stored:
            return self._store(view, f"with stored as ({stored}) {_from_stored(view)}", part)

    def _cached(self, view: View, part: Slice) -> str | None:
        file = part.folder and find(part.folder / f"{view.name}.parquet")
        return self._read(file) if file else None

    def _store(self, view: View, query: str, part: Slice) -> str:
        if part.folder is None:
            self._db.execute(f"create table {view.name}_rows as\n{query}")
            return f"select * from {self.schema}.{view.name}_rows"

        def write(draft: Path) -> None:
            self._db.execute(f"copy (\n{query}\n) to {literal(draft)} ({PARQUET})")

        return self._read(keep(part.folder / f"{view.name}.parquet", write))

    def _read(self, file: Path) -> str:
        self.files.add(file)
        return f"select * from read_parquet({literal(file)}, hive_partitioning = false)"


def hide_progress_bar(db: duckdb.DuckDBPyConnection) -> None:
    """In Jupyter without ipywidgets the bar is off, and DuckDB refuses even to turn it off."""
    if db.execute("select current_setting('enable_progress_bar')").fetchall() == [(True,)]:
        db.execute("set enable_progress_bar = false")


def _from_stored(view: View) -> str:
    """A view's query with its sources written into it, so that it reads only `stored`."""
    sources = ", ".join(f"{name} as ({_from_stored(views()[name])})" for name in view.sources)
    return f"from ({sources and f'with {sources}'} from (\n{view.sql}))"
