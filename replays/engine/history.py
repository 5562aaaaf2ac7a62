"""A run's events in today's shapes, whichever release stored them."""

import sqlite3
import weakref
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from ledger.runs import COLUMNS, PAGE, Row, Run
from sat.core.codec import E, decode
from sat.core.upcasting import is_current, stored_as, upcast

READ_AHEAD = 20_000  # outcomes to keep in memory: a few times what a run has in progress at once


class History:
    def __init__(self, run: Run) -> None:
        self.run = run
        self._has_old_events = any(map(_is_old, run.rows(end=1)))
        self._ahead: dict[str, Row] = {}
        self._next_seq, self._last_seq = 1, 0 if self._has_old_events else run.head.seq

    def outcome(self, path: str) -> Row | None:
        if row := self._ahead.pop(path, None):
            return row
        if self._has_old_events:
            query = f"select {COLUMNS} from outcomes where path = ?"
            if found := self._old_outcomes.execute(query, (path,)).fetchone():
                return Row._make(found)
        row = self.run.outcome(path)
        if row and self._next_seq <= row.seq <= self._last_seq:
            self._scan_past(row.seq)
        return row

    def outcome_at(self, seq: int) -> Row | None:
        row = self.run.at(seq)
        return self.outcome(row.path) if row and _is_old(row) else row

    def outcomes(self, kind: type[E], start: int = 1) -> Iterator[Row]:
        """Rows of a kind that no version renamed. Unlike `events`, old ones get fingerprints."""
        for row in self.run.rows(kind.__name__, start=start):
            yield (self.outcome(row.path) or row) if _is_old(row) else row

    def events(self, *kinds: type[E], start: int = 1) -> Iterator[tuple[Row, E]]:
        by_name = {kind.__name__: kind for kind in kinds}
        stored = self.run.rows(*stored_as(by_name), start=start)
        for row in upcast(self.run, stored):
            if row.type in by_name:
                yield row, decode(row, by_name[row.type])

    def _scan_past(self, seq: int) -> None:
        """Read ahead, since replay needs outcomes in about their stored order."""
        start, self._next_seq = max(self._next_seq, seq - READ_AHEAD // 2), seq + PAGE
        if len(self._ahead) > READ_AHEAD:
            self._ahead = dict(islice(self._ahead.items(), READ_AHEAD // 2, None))
        rows = self.run.scan(start, self._next_seq - 1)
        self._ahead.update({row.path: row for row in rows if row.seq != seq})

    @cached_property
    def _old_outcomes(self) -> sqlite3.Connection:
        """Upcast once, into a temporary file, so that memory stays flat."""
        db = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, db.close)
        db.execute(f"create table outcomes ({COLUMNS}, primary key (path)) without rowid")
        old = (row for row in self.run.rows() if _is_old(row))
        outcomes = (row for row in upcast(self.run, old, fingerprints=True) if row.outcome)
        db.executemany("insert into outcomes values (?, ?, ?, ?, ?, ?, ?, ?)", outcomes)
        return db


def _is_old(row: Row) -> bool:
    """Whether its release stored outcomes in other shapes than today's."""
    return not is_current(row.version, ["ReplyReceived"])
