"""Appending events to a run: chained, and with each text stored once."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import orjson

from ledger.chain import link
from ledger.runs import Run
from ledger.store import Ledger
from ledger.texts import Content, digest_of
from ledger.wal import Writer


class Entry(NamedTuple):
    """An event to append. A run holds at most one `outcome` per path."""

    type: str
    version: int
    path: str
    outcome: bool
    payload: str
    texts: Sequence[Content] = ()


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("begin immediate")
    with db:
        yield
    if isinstance(db, Writer):
        db.fold_if_long()


class Chain:
    """The growing end of a run. Use it inside a transaction, and never after one has failed."""

    def __init__(self, run: Run) -> None:
        self.run = run
        head = run.head
        self.seq, self.hash = head.seq, head.hash
        self._ids: dict[bytes, int] = {}

    @classmethod
    def begin(cls, ledger: Ledger, name: str) -> "Chain":
        [(id,)] = ledger.db.execute("insert into runs (name) values (?) returning id", (name,))
        return cls(Run(ledger.db, id, name))

    def extend(self, entries: Iterable[Entry]) -> None:
        insert = "insert or fail into events values (?, ?, ?, ?, ?, ?, ?, ?, ?)"
        self.run.db.executemany(insert, map(self._row, entries))

    def _row(self, entry: Entry) -> tuple[object, ...]:
        type, version, path, outcome, payload, texts = entry
        hashes = list(map(digest_of, texts))
        ids = list(map(self._ids.get, hashes))
        if None in ids:
            ids = [id or self.store(text) for id, text in zip(ids, texts, strict=True)]
        self.seq += 1
        self.hash = link(self.hash, type, version, path, int(outcome), payload, b"".join(hashes))
        stored = (type, version, path, int(outcome), payload, orjson.dumps(ids).decode())
        return (self.run.id, self.seq, *stored, self.hash)

    def store(self, text: Content) -> int:
        """The id of a text, which is added unless the ledger has it."""
        if len(self._ids) >= 16384:  # keeps memory flat; a forgotten id costs one look-up
            self._ids.clear()
        db = self.run.db
        if found := db.execute("select id from texts where hash = ?", (text.digest,)).fetchone():
            id = found[0]
        else:
            insert = "insert or fail into texts (hash, text) values (?, ?)"
            id = db.execute(insert, (text.digest, text)).lastrowid
        self._ids[text.digest] = id
        return int(id)
