"""DuckDB over a ledger's runs. A view is built when a query first mentions it."""

import os
import re
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import duckdb

from ledger.bundles import ledger_or_bundle
from ledger.errors import BadInput, suggest
from ledger.runs import Run
from ledger.store import FilePath, Ledger
from queries.store.building import RunViews, hide_progress_bar
from queries.store.cache import cache_root
from queries.store.catalog import mentioned_in, needs_texts, public_views, sources_of, views
from queries.store.staging import literal
from queries.store.texts import add_text_functions
from queries.tables import Table
from sat.display import to_stderr
from sat.runs import chosen_run, chosen_runs, labellings, start_of

Record = dict[str, Any]
# How long the cache keeps what a command, or a notebook's connection, has read.
COMMAND_S = 300
NOTEBOOK_S = 7 * 86400
MEMORY_MIB = 320  # for DuckDB, which spills what it can to disk
UNLIMITED = "set memory_limit = '80%'"  # DuckDB's own default
THREADS = 4
# These are queried once for each run. As views, each query would open every run's file.
ASKED_OFTEN = {"head", "setup", "oracle", "costs", "accuracy", "scores", "demonstrability"}
LONG_TEXTS = {"messages", "requests", "certificates", "distillation", "tool_calls"}


class Reader:
    """Each run has a schema of its own; the public views are their unions, with `run` added."""

    def __init__(self, ledger: Ledger, runs: Sequence[Run], keep_s: float = COMMAND_S) -> None:
        self.ledger = ledger
        self.runs = runs
        spill = str(cache_root() / f"spill-{os.urandom(4).hex()}")  # DuckDB makes and removes it
        self.db = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "temp_directory": spill,
                "memory_limit": f"{MEMORY_MIB}MiB",
                "threads": min(os.cpu_count() or 1, THREADS),
            }
        )
        hide_progress_bar(self.db)
        self._notes, self._keep_s = ledger.notes(), keep_s
        self._views: dict[int, RunViews] = {}
        self._own = [(run.name, self._views_of(run)) for run in runs]
        self._fetches_texts = self._confined = False
        self._exposed: set[str] = set()
        self._published: set[str] = set()

    def rows(self, query: str, /, **values: Any) -> list[Record]:
        """One of our own queries, with `$name` parameters."""
        self.expose(sources_of(query))
        result = self.db.execute(query, values)
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def column(self, query: str, /, **values: Any) -> list[Any]:
        return [value for row in self.rows(query, **values) for value in row.values()]

    def table(self, query: str) -> Table:
        """A user's query. Its rows are fetched as they are printed."""
        self.publish(_needed_by(query))
        with _explained():
            if not self.db.extract_statements(query):
                raise BadInput('The query is empty. Try: sat sql "from accuracy".')
            result = self._execute(query)

        def fetch() -> Iterator[Sequence[Any]]:
            with _explained():
                while rows := result.fetchmany(128):
                    yield from rows

        return Table([column[0] for column in result.description or ()], fetch())

    def _execute(self, query: str) -> duckdb.DuckDBPyConnection:
        """DuckDB cannot spill long texts that it must sort. Better to use memory than to fail."""
        try:
            return self.db.execute(query)
        except duckdb.OutOfMemoryException:
            if self._confined or not _only_reads(self.db, query):
                raise
        to_stderr(f"This query needs over {MEMORY_MIB} MiB. To use less, sort before taking texts.")
        return self.db.execute(f"{UNLIMITED}; {query}")

    def confine(self, query: str) -> None:
        """Prepare for one untrusted query. DuckDB can then open no file but those that it needs."""
        with _explained():
            if not _only_reads(self.db, query):
                raise BadInput("Only one query that reads can be run here. `sat sql` runs any.")
        self._confined = True
        self.publish(_needed_by(query))
        files = [str(file) for each in self._views.values() for file in each.files]
        self.db.execute("set allowed_paths = $files", {"files": files})
        self.db.execute(
            """set python_enable_replacements = false; set enable_external_access = false;
               set lock_configuration = true"""
        )

    def publish(self, names: Iterable[str]) -> None:
        """Expose views as users see them, with long answers in place of their stand-ins."""
        self.expose(names := set(names))
        for name in (names & set(public_views())) - self._published:
            if replaced := views()[name].answers_in_full:
                self._fetch_texts()
                query = f"select * replace ({replaced}) from ({self._across_runs(name)})"
                self.db.execute(f"create or replace view memory.main.{name} as {query}")
            self._published.add(name)

    def expose(self, names: Iterable[str]) -> None:
        """Build these views, and make each one visible as its union over the runs."""
        if not (names := sorted(set(names) - self._exposed)):
            return
        if any(map(needs_texts, names)):
            self._fetch_texts()
        labelled = self._labellings() if "labels" in names else []
        for _, each in self._own:
            each.build(name for name in names if not (labelled and name == "labels"))
        for _, each in labelled:
            each.build(["labels"])
        for name in names:
            query = self._across_runs(name, labelled if name == "labels" else ())
            kind = "table" if name in ASKED_OFTEN and len(self.runs) > 2 else "view"
            self.db.execute(f"create {kind} memory.main.{name} as {query}")
            self._exposed.add(name)
        if not LONG_TEXTS.isdisjoint(names):
            self.db.execute("set threads = 1")  # to save memory, as each holds many texts at once

    def _across_runs(self, name: str, others: Sequence[tuple[str, RunViews]] = ()) -> str:
        return " union all ".join(
            f"select {literal(run)} as run, * from {each.schema}.{name}"
            for run, each in others or self._own
        )

    def _views_of(self, run: Run) -> RunViews:
        if run.id not in self._views:
            notes = self._notes[run.id]
            self._views[run.id] = RunViews(self.db, self.ledger.file, run, notes, self._keep_s)
        return self._views[run.id]

    def _labellings(self) -> list[tuple[str, RunViews]]:
        """The labellings of these runs or among them, each with the name of the run it read."""
        found = [
            (of["source"], run)
            for run, of in labellings(self.ledger, *self.runs)
            if not self._notes[run.id].hidden
        ]
        placed = {run.id for _, run in found}
        for run in self.runs:
            if run.id not in placed and (of := start_of(run).get("labelling")):
                found.append((of["source"]["name"], run))
        return [(source, self._views_of(run)) for source, run in found]

    def _fetch_texts(self) -> None:
        if not self._fetches_texts:  # DuckDB imports NumPy to define a function, which is slow
            add_text_functions(self.db, self.runs[0])
            self._fetches_texts = True


@contextmanager
def read(source: FilePath | None, *runs: str | None, sweeps: bool = False) -> Iterator[Reader]:
    """A reader over the named runs, where None is the latest. With no names, over them all.

    With `sweeps`, a name may also stand for the cells of a sweep.
    """
    with ledger_or_bundle(source) as ledger, reader_of(ledger, *runs, sweeps=sweeps) as reader:
        yield reader


@contextmanager
def reader_of(ledger: Ledger, *runs: str | None, sweeps: bool = False) -> Iterator[Reader]:
    reader = Reader(ledger, _chosen(ledger, runs, sweeps))
    with closing(reader.db):
        yield reader


def connect(
    source: FilePath | None = None, *, runs: Sequence[str] = ()
) -> duckdb.DuckDBPyConnection:
    """Open a ledger or a bundle as a DuckDB connection that has every view.

    It shows all runs not hidden, or the runs and sweeps named, as they stand now.
    Connect again to see later events.
    """
    with ExitStack() as opened:
        ledger = opened.enter_context(ledger_or_bundle(source))
        reader = Reader(ledger, _chosen(ledger, runs, True), NOTEBOOK_S)
        reader.db.execute(UNLIMITED)
        reader.publish(public_views())
        reader.db.execute("reset threads")
        ledger.db.rollback()  # texts never change, and a snapshot would keep the WAL growing
        weakref.finalize(reader.db, opened.pop_all().close)  # it needs the ledger for its texts
        return reader.db


def _only_reads(db: duckdb.DuckDBPyConnection, query: str) -> bool:
    return [each.type for each in db.extract_statements(query)] == [duckdb.StatementType.SELECT]


def _needed_by(query: str) -> Iterable[str]:
    listing = re.search(r"(?i)\bshow\b.*\btables\b|information_schema|duckdb_", query)
    return public_views() if listing else mentioned_in(query)


def _chosen(ledger: Ledger, names: Sequence[str | None], sweeps: bool) -> list[Run]:
    if not names:
        ledger.run()  # raises an error if there are no runs
        return ledger.listed()
    named = (chosen_runs(ledger, name) if sweeps else [chosen_run(ledger, name)] for name in names)
    return list({run.id: run for runs in named for run in runs}.values())


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        message = str(error)
        if isinstance(error, duckdb.OutOfMemoryException):
            raise BadInput(
                "The query needs more memory than it may have. Sort or join before selecting "
                "texts, or in `sat sql` begin it with: set memory_limit = '4GB';"
            ) from None
        # DuckDB can suggest only among the views built so far.
        if unknown := re.search(r"Table with name \"?(\w+)\"? does not exist", message):
            message = (
                f"There is no view named {unknown[1]!r}. {suggest(unknown[1], public_views())}"
            )
        raise BadInput(f"{message}\n`sat sql` alone lists the views and their columns.") from None
