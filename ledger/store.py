"""Opening a ledger file and finding its runs."""

import itertools
import json
import os
import shutil
import sqlite3
from collections.abc import Container, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ledger import locks, schema
from ledger.errors import BadInput, CheckFailed, WriteFailed, suggest
from ledger.files import sqlite_uri
from ledger.notes import Notes, first_notes, read_notes
from ledger.runs import Run
from ledger.sweeps import Cell, Sweep, assignments
from ledger.wal import Writer, is_on_network

FilePath = str | os.PathLike[str]
CACHE_KIB = 16_000
WAIT_FOR_WRITERS_S = 3600  # importing a huge bundle is one transaction
WAIT_FOR_READERS_S = 5


def ledger_file(file: FilePath | None = None) -> Path:
    return Path(file or os.environ.get("SAT_LEDGER") or "sat.db")


def unused_name(name: str, taken: Container[str]) -> str:
    """The name itself, or else NAME-2, NAME-3 and so on."""
    numbered = (f"{name}-{number}" for number in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if each not in taken)


def digests(file: Path) -> dict[str, str]:
    """Each run's digest by its name, or nothing if there is no ledger yet."""
    with suppress(BadInput), reading(file) as ledger:
        return {run.name: run.digest for run in ledger.runs()}
    return {}


class Ledger:
    """An open ledger. Get one from `reading` or `writing`."""

    def __init__(self, file: Path, db: sqlite3.Connection, uri: str) -> None:
        self.file = file
        self.db = db
        self._uri = uri

    @contextmanager
    def apart(self, run: Run) -> Iterator[Run]:
        """The run on a connection of its own, for another thread. It may have grown since."""
        with closing(_connect_reader(self._uri)) as db:
            yield Run(db, run.id, run.name)

    def runs(self) -> list[Run]:
        """Every run, oldest first."""
        rows = self.db.execute("select id, name from runs order by id").fetchall()
        return [Run(self.db, id, name) for id, name in rows]

    def find(self, name: str) -> Run | None:
        found = self.db.execute("select id from runs where name = ?", (name,)).fetchone()
        return Run(self.db, found[0], name) if found else None

    @property
    def format(self) -> int:
        return int(self.db.execute("pragma user_version").fetchone()[0])

    def notes(self) -> dict[int, Notes]:
        return read_notes(self.db) if self.format > 1 else first_notes(self.db, self.file)

    def listed(self) -> list[Run]:
        """The runs that are not hidden."""
        notes = self.notes()
        return [run for run in self.runs() if not notes[run.id].hidden]

    def names(self) -> set[str]:
        """Runs and sweeps share one set of names."""
        return {run.name for run in self.runs()} | set(self.sweeps())

    def sweeps(self) -> dict[str, Sweep]:
        """Hidden cells included."""
        sweeps: dict[str, Sweep] = {}
        notes = self.notes()
        for run in self.runs():
            if name := notes[run.id].sweep:
                cell = Cell(run, json.loads(notes[run.id].settings or "{}"))
                sweeps.setdefault(name, Sweep(name, [])).cells.append(cell)
        return sweeps

    def sweep(self, name: str, *, hidden: bool = False) -> Sweep | None:
        """The named sweep, or a part of one, such as `math@seed=1`.

        Hidden cells are left out unless they are asked for, or there are no others.
        """
        if self.find(name):
            return None
        notes = self.notes()
        for whole, sweep in self.sweeps().items():
            if name == whole or name.startswith(f"{whole}@"):
                wanted = set(filter(None, name[len(whole) + 1 :].split(",")))
                if cells := [c for c in sweep.cells if wanted <= set(assignments(c.settings))]:
                    listed = [cell for cell in cells if hidden or not notes[cell.run.id].hidden]
                    return Sweep(whole, listed or cells)
        return None

    def select(self, name: str, *, hidden: bool = False) -> list[Run]:
        """A sweep's runs, or the one run."""
        sweep = self.sweep(name, hidden=hidden)
        return sweep.runs if sweep else [self.run(name)]

    def run(self, name: str | None = None) -> Run:
        """The named run, or the latest."""
        if not self.runs():
            raise _no_runs(self.file)
        if name is None:
            return self._latest()
        if run := self.find(name):
            return run
        if sweep := self.sweep(name):
            example = sweep.runs[0].name
            raise BadInput(f"{name!r} is a sweep. Name one of its runs, such as {example}.")
        known = [*self.sweeps(), *(run.name for run in self.runs())]
        raise BadInput(f"{self.file} has no run named {name!r}. {suggest(name, known)}")

    def _latest(self) -> Run:
        if not (listed := self.listed()):
            raise BadInput(f"Every run in {self.file} is hidden. `sat runs --all` lists them.")
        return listed[-1]


@contextmanager
def reading(file: FilePath | None = None) -> Iterator[Ledger]:
    """One consistent snapshot of a ledger, whatever is being written. Never creates the file."""
    file = ledger_file(file)
    if not file.exists():
        raise BadInput(
            f"There is no ledger at {file}. Try `sat demo` or `sat run FILE`, "
            "or name one with --ledger."
        )
    with ExitStack() as stack, _explained(file):
        uri = _reader_uri(file.resolve(), stack)
        db = stack.enter_context(closing(_connect_reader(uri)))
        db.execute(f"pragma cache_size = -{CACHE_KIB}")
        db.execute("begin")
        if not schema.stored_format(db, file):
            raise _no_runs(file)
        yield Ledger(file, db, uri)


@contextmanager
def writing(file: FilePath | None = None, *, private: bool = False) -> Iterator[Ledger]:
    """A ledger to append to, created or migrated as needed, and checkpointed on the way out.

    No other process knows of a `private` one, so it is safe on any file system.
    """
    file = ledger_file(file)
    if not private and is_on_network(file):
        raise BadInput(
            f"{file} is on a network file system, where writing could corrupt it. Put it on a "
            "local disk with --ledger or SAT_LEDGER. Once written, it can be copied back and read."
        )
    with _explained(file), closing(Writer(file.resolve(), WAIT_FOR_WRITERS_S)) as db:
        if schema.stored_format(db, file) < schema.FORMAT:
            from ledger.migrations import migrate  # slow to import, and rarely needed

            with locks.migrating(file):
                migrate(db)
        db.execute("pragma synchronous = full")
        db.execute(f"pragma cache_size = -{CACHE_KIB}")
        try:
            yield Ledger(file, db, sqlite_uri(file.resolve()))
        finally:
            db.fold(WAIT_FOR_READERS_S)


def checkpoint(file: FilePath | None) -> None:
    """For a process that must exit without leaving `writing` in the usual way."""
    if ledger_file(file).exists():
        with closing(Writer(ledger_file(file).resolve(), WAIT_FOR_READERS_S)) as db:
            db.fold(WAIT_FOR_READERS_S)


def _connect_reader(uri: str) -> sqlite3.Connection:
    db = sqlite3.connect(
        uri, uri=True, timeout=WAIT_FOR_WRITERS_S, isolation_level=None, check_same_thread=False
    )
    db.execute("pragma query_only = on")
    return db


def _reader_uri(file: Path, stack: ExitStack) -> str:
    """Reading in WAL mode needs side files, which a read-only or network folder cannot hold."""
    wal, shm = Path(f"{file}-wal"), Path(f"{file}-shm")
    usable = os.access(file.parent, os.W_OK) or (wal.exists() and shm.exists())
    if usable and not is_on_network(file):
        return f"{sqlite_uri(file)}?mode=rw"  # unlike "ro", this tidies the side files away again
    if not wal.exists():
        return f"{sqlite_uri(file)}?immutable=1"
    # "immutable" would ignore the commits that the WAL still holds. Copying is safe, since
    # this process can hold no lock on such a file.
    folder = Path(stack.enter_context(TemporaryDirectory()))
    for part in (file, wal):
        shutil.copyfile(part, folder / part.name)
    return sqlite_uri(folder / file.name)


def _no_runs(file: Path) -> BadInput:
    return BadInput(f"{file} holds no runs yet. Try `sat demo` or `sat run FILE`.")


@contextmanager
def _explained(file: Path) -> Iterator[None]:
    """Turn SQLite's complaints about the file itself into errors that say what to do."""
    try:
        yield
    except sqlite3.ProgrammingError:  # the caller's mistake, which says nothing about the file
        raise
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_NOTADB:
            raise BadInput(
                f"{file} is not a ledger. Name one with --ledger; "
                "a bundle goes in with `sat import`."
            ) from None
        if code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM):
            raise BadInput(
                f"Cannot use {file} ({error}). Check that its folder exists and its permissions "
                "allow this, or name another file with --ledger."
            ) from None
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY):
            raise WriteFailed(
                f"Cannot write {file} ({error}). What was committed is safe: "
                "free some disk space, then repeat the command."
            ) from None
        raise CheckFailed(
            f"{file} is damaged or incomplete ({error}). Restore it from a copy or a bundle."
        ) from None
