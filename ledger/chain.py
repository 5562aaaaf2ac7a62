"""The hash chain: each event's hash covers the one before, its own fields and its texts."""

import math
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from orjson import loads

from ledger.errors import CheckFailed
from ledger.runs import COLUMNS, Row, Run, as_row
from ledger.sweeps import Sweep
from ledger.texts import Text, hash_of

# These keep memory flat. What is forgotten is read again.
HASHES_KEPT, BYTES_KEPT = 16384, 8 * 2**20


class Verified(NamedTuple):
    events: int
    kinds: Counter[tuple[str, int, int]]  # by type, version and outcome flag
    digest: str


def link(
    previous: bytes, type: str, version: int, path: str, outcome: int, payload: str, texts: bytes
) -> bytes:
    """An event's hash. `texts` is its texts' hashes, joined; no other field holds a line break."""
    return hash_of(previous + f"{type}\n{version}\n{path}\n{outcome}\n{payload}\n".encode() + texts)


def verify(run: Run, published: str | None = None) -> Verified:
    """Recompute every hash of a run, and compare the last with a published digest, if given."""
    return Verifying(run, published).finish()


def attest(subject: Run | Sweep, published: str | None) -> str:
    """Verify a run or a sweep, and say so."""
    if isinstance(subject, Sweep):
        subject.check_digest(published)
        kind, events = "Sweep", sum(verify(run).events for run in subject.runs)
    else:
        kind, events = "Run", verify(subject, published).events
    return f"{kind} {subject.name!r} is intact: {events:,} events, digest {subject.digest}."


def verify_event(run: Run, seq: int) -> None:
    """Recompute the hash of one event, and of its texts."""
    Verifying(run, after=run.at(seq - 1)).follow(seq)


class Verifying(Run):
    """A run that is verified as it is scanned, so that a replay need not read it all twice.

    Nothing that it gave is to be believed until `finish` has returned.
    """

    def __init__(self, run: Run, published: str | None = None, after: Row | None = None) -> None:
        super().__init__(run.db, run.id, run.name)
        if published is not None and published.strip().lower() != run.digest:
            raise CheckFailed(
                f"Run {run.name!r} has digest {run.digest}, not {published}. It is another run, "
                "or it was rewritten, shortened or continued since that digest was taken."
            )
        self._good, self._hash = (after.seq, after.hash) if after else (0, b"")
        self._kinds: dict[tuple[str, int, int], int] = defaultdict(int)
        self._hashes: dict[int, bytes] = {}  # of texts lately verified
        self._unread: dict[int, tuple[bytes, bytes]] = {}  # the very latest, which `text` awaits
        self._unread_bytes = 0

    def scan(self, start: int, end: int) -> Iterable[Row]:
        if start <= self._good:
            return super().scan(start, end)
        self.follow(start - 1)
        return map(as_row, self._outcomes(end))

    def text(self, id: int) -> Text:
        found = self._unread.pop(id, None)
        return Text(found[0].decode(), found[1]) if found else super().text(id)

    def follow(self, end: float) -> None:
        for _ in self._outcomes(end):
            pass

    def finish(self) -> Verified:
        self.follow(math.inf)
        if not self._good:
            raise self._altered("it is missing")
        return Verified(self._good, Counter(self._kinds), self._hash.hex())

    def _outcomes(self, end: float) -> Iterator[Any]:
        """Verify every event as far as `end`, and yield those that are outcomes."""
        known, kinds, place = self._hashes.get, self._kinds, ""
        query = f"select {COLUMNS} from events where run = ? and seq > ? and seq <= ? order by seq"
        try:
            for row in self.db.execute(query, (self.id, self._good or -math.inf, end)):
                seq, type, version, path, outcome, payload, ids, stored = row
                if seq != self._good + 1:
                    raise ValueError("it is missing")
                place, texts = path, b""
                if ids != "[]":
                    texts = b"".join([known(id) or self._check_text(id) for id in loads(ids)])
                if link(self._hash, type, version, path, outcome, payload, texts) != stored:
                    raise ValueError("it does not match its hash")
                self._good, self._hash, place = seq, stored, ""
                kinds[type, version, outcome] += 1
                if outcome:
                    yield row
        except (ValueError, TypeError, OverflowError, sqlite3.DatabaseError) as error:
            raise self._altered(error, place) from None

    def _check_text(self, id: int) -> bytes:
        query = "select cast(text as blob), hash from texts where id = ?"
        found: tuple[bytes, bytes] | None = self.db.execute(query, (id,)).fetchone()
        if found is None or hash_of(found[0]) != found[1]:
            raise ValueError(f"its text {id} {'was changed' if found else 'is missing'}")
        if len(self._hashes) >= HASHES_KEPT:
            self._hashes.clear()
        if self._unread_bytes >= BYTES_KEPT:
            self._unread, self._unread_bytes = {}, 0
        self._unread[id], self._hashes[id] = found, found[1]
        self._unread_bytes += len(found[0])
        return found[1]

    def _altered(self, cause: object, path: str = "") -> CheckFailed:
        where = f"event {self._good + 1} ({path})" if path else f"event {self._good + 1}"
        return CheckFailed(
            f"Run {self.name!r} was altered at {where}: {cause}. "
            "Restore the ledger from a copy or a bundle."
        )
