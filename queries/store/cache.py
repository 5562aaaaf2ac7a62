"""A disposable Parquet cache of each run's events and views. It never holds a text.

Texts are most of a ledger, and forks share them there, so the views fetch them from it.

A chain's prefix never changes, so events are copied in slices, each named by its last hash. A run
at rest also keeps its derived views. Of a running run only whole slices are kept, and the rest is
held in memory: any number of readers then leave the same few files.

Every file is sealed and renamed into place, and made again if its seal is broken. Each folder's
`lease` file is dated to when the folder stops being in use.
"""

import os
import shutil
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from functools import cache
from inspect import getfile
from pathlib import Path
from typing import Any, NamedTuple

import orjson
from duckdb import DuckDBPyConnection

from ledger.files import ending, replacing
from ledger.locks import is_being_written
from ledger.runs import Run
from ledger.store import Ledger
from ledger.texts import hash_of
from queries.store.catalog import excerpts, views
from queries.store.staging import Selection, literal, outcomes_under, slice_of, staged
from sat.core.upcasting import Upcaster
from sat.files import cache_folder

SLICE_EVENTS = 2**17
GROWING_SLICE_EVENTS = 2**15  # these stand in until a whole slice can take their place
PARQUET = "format parquet, compression zstd, compression_level 1, row_group_size 16384"
DAY_S = 86400
ABANDONED_S = 30 * DAY_S
SEALED_BYTES = 4 * 2**20


def cache_root() -> Path:
    root = cache_folder("queries")
    root.mkdir(mode=0o700, parents=True, exist_ok=True)  # transcripts may be private
    return root


def remembered(key: str, compute: Callable[[], Any]) -> Any:
    """A small JSON value that is slow to compute, and that `key` wholly determines."""
    file = cache_root() / "values" / hash_of(key.encode()).hex()
    if not _is_sealed(file):
        with _sealing(file) as draft:
            draft.write_bytes(orjson.dumps(compute()))
    return orjson.loads(file.read_bytes())


@cache
def _views_version() -> str:
    sql = "".join(view.sql for view in views().values())
    return hash_of(sql.encode() + Path(getfile(Upcaster)).read_bytes()).hex()


class Slice(NamedTuple):
    start: int
    end: int
    folder: Path | None  # None where its rows are held in memory


class RunCache:
    """One run's rows, as far as its head at the time of opening. Its tables go in `schema`."""

    def __init__(self, db: DuckDBPyConnection, ledger: Ledger, run: Run, keep_s: float) -> None:
        self._db = db
        self._cursors: dict[int, DuckDBPyConnection] = {}  # by thread
        self.ledger, self.run = ledger, run
        self.schema = f"run_{run.id}"
        db.execute(f"create schema if not exists {self.schema}")
        self.head = run.head
        self.running = self.head.type != "RunFinished" and is_being_written(ledger.file, run.name)
        # What a resume would outdate is not worth keeping for days.
        self._keeps_views = not self.running and (self.head.type == "RunFinished" or keep_s < DAY_S)
        self.files: set[Path] = set()
        self._home = cache_root() / hash_of(f"{ledger.file.resolve()} {run.id}".encode()).hex()
        if not self._home.exists():
            _prune(self._home.parent.glob("*/*"), time.time() - ABANDONED_S)
        self._slices = list(self._sliced())
        for each in self._slices:
            if each.folder:  # all but the last serve every later reader too
                _lease(each.folder, keep_s if each is self._slices[-1] else max(keep_s, DAY_S))
        _prune(self._home.glob("*"), time.time())

    @property
    def db(self) -> DuckDBPyConnection:
        """This thread's own connection, in the run's schema."""
        if (thread := threading.get_ident()) not in self._cursors:
            settings = f"use memory.{self.schema}; set enable_progress_bar = false"
            self._cursors[thread] = self._db.cursor().execute(settings)
        return self._cursors[thread]

    def interrupt(self) -> None:
        for cursor in list(self._cursors.values()):
            cursor.interrupt()

    def close_cursors(self) -> None:
        while self._cursors:
            self._cursors.popitem()[1].close()

    def kept(self, name: str) -> str | None:
        """A query for a derived view's rows, if they have been computed before."""
        folder = self._slices[-1].folder
        if folder and _is_sealed(file := folder / f"{name}.parquet"):
            return self._read([file])
        return None

    def keep(self, name: str, query: str) -> str:
        """Compute a derived view's rows. Returns a query for them."""
        return self._store(name, query, self._slices[-1].folder)

    def hold(self, name: str, query: str) -> str:
        """Like `keep`, for rows that no other reader should get."""
        return self._store(name, query, None)

    def copying(self, name: str, copiers: Executor) -> Callable[[], str]:
        """Begin to copy the slices that an excerpt lacks. The result waits, and gives a query."""
        files = [each.folder / f"{name}.parquet" for each in self._slices if each.folder]
        copies = {
            each: copiers.submit(self._copy_slice, name, each)
            for each in self._slices
            if each.folder is None or not _is_sealed(each.folder / f"{name}.parquet")
        }

        def query() -> str:
            copied = {each: copy.result() for each, copy in copies.items()}
            held = [rows for each, rows in copied.items() if each.folder is None]
            return " union all ".join([self._read(files), *held] if files else held)

        return query

    def looked_up(self, events: Selection, paths: Sequence[str]) -> str:
        """A query for a `log` of just the outcomes under these paths. It is not kept."""
        with self.ledger.apart(self.run) as run:
            return self._copy("log", outcomes_under(run, events, paths, self.head.seq), None)

    def _sliced(self) -> Iterator[Slice]:
        done = 0
        for size in (SLICE_EVENTS,) if self._keeps_views else (SLICE_EVENTS, GROWING_SLICE_EVENTS):
            for end in range(done + size, self.head.seq, size):
                yield Slice(done + 1, end, self._folder(done + 1, end))
                done = end
        rest = self._folder(done + 1, self.head.seq) if self._keeps_views else None
        yield Slice(done + 1, self.head.seq, rest)

    def _folder(self, start: int, end: int) -> Path:
        """Text ids belong to the ledger, not the chain, so the latest are part of the name."""
        [(digest, ids)] = self.run.db.execute(
            """select lower(hex(hash)), (
                   select texts from events where run = :run and seq <= :end and texts != '[]'
                   order by seq desc limit 1
               )
               from events where run = :run and seq <= :end order by seq desc limit 1""",
            {"run": self.run.id, "end": end},
        )
        stamp = hash_of(f"{start} {ids} {_views_version()}".encode()).hex()[:8]
        return self._home / f"{digest}-{stamp}"

    def _copy_slice(self, name: str, part: Slice) -> str:
        with self.ledger.apart(self.run) as run:
            blocks = slice_of(run, excerpts()[name].events, part.start, part.end)
            return self._copy(name, blocks, part.folder)

    def _copy(self, name: str, blocks: Iterator[bytes], folder: Path | None) -> str:
        with staged(blocks, folder) as stored:
            query = f"with stored as ({stored})\n{excerpts()[name].sql}"
            return self._store(name, query, folder)

    def _store(self, name: str, query: str, folder: Path | None) -> str:
        if folder is None:
            table = f"{self.schema}.{name}_{os.urandom(4).hex()}"
            self.db.execute(f"create table {table} as\n{query}")
            return f"select * from {table}"
        with _sealing(file := folder / f"{name}.parquet") as draft:
            self.db.execute(f"copy (\n{query}\n) to {literal(draft)} ({PARQUET})")
        return self._read([file])

    def _read(self, files: list[Path]) -> str:
        self.files.update(files)
        listed = ", ".join(map(literal, files))
        return f"select * from read_parquet([{listed}], hive_partitioning = false)"


@contextmanager
def _sealing(file: Path) -> Iterator[Path]:
    with replacing(file) as draft:
        yield draft
        os.utime(draft, (time.time(), _seal(draft)))
        if _is_sealed(file):  # another reader was quicker, and may be using its own
            draft.unlink()


def _seal(file: Path) -> int:
    """A checksum of a file's size and end, kept as its date, so that any later write shows too."""
    checksum = zlib.crc32(ending(file, SEALED_BYTES), file.stat().st_size % 2**32)
    return 10**9 + 2 * (checksum % 2**28)  # in even seconds, which any file system can hold


def _is_sealed(file: Path) -> bool:
    return file.exists() and file.stat().st_mtime == _seal(file)


def _lease(folder: Path, seconds: float) -> None:
    lease, until = folder / "lease", time.time() + seconds
    if not lease.exists() or lease.stat().st_mtime < until:
        with replacing(lease) as draft:  # dated first, or another reader would see it as expired
            draft.touch()
            os.utime(draft, (until, until))


def _prune(folders: Iterable[Path], before: float) -> None:
    for folder in folders:
        with suppress(OSError):  # another process may be pruning too
            if (folder / "lease").stat().st_mtime < before:
                shutil.rmtree(folder)
