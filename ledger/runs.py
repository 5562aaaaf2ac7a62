"""Reading one run's events."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import orjson

from ledger.errors import CheckFailed
from ledger.texts import Blob, Content, Text

COLUMNS = "seq, type, version, path, outcome, payload, texts, hash"
OUTCOME = f"select {COLUMNS} from events indexed by outcomes where run = ? and path = ? and outcome"
PAGE = 500


class Row(NamedTuple):
    """An event as it is stored. `texts` is a JSON array of ids in the texts table."""

    seq: int
    type: str
    version: int
    path: str
    outcome: int
    payload: str
    texts: str
    hash: bytes

    @property
    def text_ids(self) -> list[int]:
        ids: list[int] = orjson.loads(self.texts)
        return ids


as_row: Callable[[Any], Row] = partial(tuple.__new__, Row)  # three times as quick as `_make`


class Run:
    """One hash chain. Its name is a label in this ledger, and no part of the chain."""

    def __init__(self, db: sqlite3.Connection, id: int, name: str) -> None:
        self.db = db
        self.id = id
        self.name = name

    @property
    def head(self) -> Row:
        return self._one("order by seq desc limit 1") or Row(0, "", 0, "", 0, "", "[]", b"")

    @property
    def digest(self) -> str:
        return self.head.hash.hex()

    def at(self, seq: int) -> Row | None:
        return self._one("and seq = ?", seq)

    def once_had(self, digest: str) -> bool:
        query = "select 1 from events where run = ? and lower(hex(hash)) = ?"
        return bool(self.db.execute(query, (self.id, digest)).fetchone())

    def holds(self, seq: int, digest: str) -> bool:
        """Whether this run had that digest at that event."""
        row = self.at(seq)
        return row is not None and row.hash.hex() == digest

    def outcome(self, path: str) -> Row | None:
        """The one outcome recorded for a step."""
        row = self.db.execute(OUTCOME, (self.id, path)).fetchone()
        return as_row(row) if row else None

    def outcomes_under(self, path: str, *types: str) -> list[Row]:
        """Those of the steps below a path, in order. With no `types`, all of them."""
        query = (
            f"select {COLUMNS} from events indexed by outcomes where run = ? and outcome "
            f"and path > ? and path < ? {_of_types(types)}"
        )
        below = (f"{path}/", f"{path}0")  # "0" follows "/"
        return sorted(map(as_row, self.db.execute(query, (self.id, *below, *types))))

    def rows(
        self, *types: str, start: int = 1, end: int | None = None, outcomes: bool = False
    ) -> Iterator[Row]:
        """Events in order, a page at a time, so that the caller may write between them."""
        wanted = _of_types(types) + (" and outcome" if outcomes else "")
        query = (
            f"select {COLUMNS} from events where run = ? and seq between ? and ? {wanted} "
            f"order by seq limit {PAGE}"
        )
        end = self.head.seq if end is None else end
        while page := self.db.execute(query, (self.id, start, end, *types)).fetchall():
            yield from map(as_row, page)
            start = page[-1][0] + 1

    def scan(self, start: int, end: int) -> Iterable[Row]:
        """The outcomes among these events."""
        return self.rows(start=start, end=end, outcomes=True)

    def payloads(self, *types: str, start: int, end: int) -> Iterator[tuple[str, str, str]]:
        """Quicker than `rows`: just type, path and payload, for a caller that writes nothing."""
        query = (
            "select type, path, payload from events where run = ? and seq between ? and ? "
            f"{_of_types(types)} order by seq"
        )
        return self.db.execute(query, (self.id, start, end, *types))

    def text(self, id: int) -> Text:
        """A stored text. Its hash is taken on trust, so verify the chain first."""
        return Text(*self.db.execute("select text, hash from texts where id = ?", (id,)).fetchone())

    def content(self, id: int) -> Content:
        """Like `text`, where the id may also be a blob's."""
        value, hash = self.db.execute("select text, hash from texts where id = ?", (id,)).fetchone()
        return Blob(value, hash) if isinstance(value, bytes) else Text(value, hash)

    def contents(self, row: Row) -> list[Content]:
        return list(map(self.content, row.text_ids))

    def digests(self, row: Row) -> list[bytes]:
        """The hashes of an event's texts, without reading those."""
        query = "select hash from texts where id = ?"
        return [self.db.execute(query, (id,)).fetchone()[0] for id in row.text_ids]

    def text_with_hash(self, hash: bytes) -> str | None:
        found = self.db.execute("select text from texts where hash = ?", (hash,)).fetchone()
        return found[0] if found else None

    def first_text(self, row: Row) -> Text:
        if row.texts == "[]":
            raise CheckFailed(f"Event {row.seq} ({row.path}) lacks its text. Restore the run.")
        return self.text(row.text_ids[0])

    def texts(self, row: Row) -> list[Text]:
        return [] if row.texts == "[]" else list(map(self.text, row.text_ids))

    def _one(self, clause: str, *values: object) -> Row | None:
        query = f"select {COLUMNS} from events where run = ? {clause}"
        row = self.db.execute(query, (self.id, *values)).fetchone()
        return as_row(row) if row else None


def _of_types(types: tuple[str, ...]) -> str:
    return f"and type in ({', '.join('?' * len(types))})" if types else ""
