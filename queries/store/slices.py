"""Cutting a run into slices, each with a folder in the cache.

A run's earlier events never change, so a slice that has been copied once serves every later reader.
"""

import time
from functools import cache
from inspect import getfile
from pathlib import Path
from typing import NamedTuple

from ledger.runs import Run
from ledger.texts import hash_of
from queries.store.cache import cache_root, lease, prune
from queries.store.catalog import views
from sat.core.upcasting import upcast

SLICE_EVENTS = 2**17
GROWING_SLICE_EVENTS = 2**15  # these stand in until a whole slice can take their place
DAY_S = 86400
ABANDONED_S = 30 * DAY_S


class Slice(NamedTuple):
    start: int
    end: int
    folder: Path | None  # None if its rows are held in memory


def slices_of(ledger: Path, run: Run, head: int, keep_s: float, *, growing: bool) -> list[Slice]:
    """The slices up to the event `head`. Their folders are kept for at least `keep_s` seconds.

    The last slice of a `growing` run has no folder, or each reader would leave one more behind.
    """
    home = cache_root() / hash_of(f"{ledger.resolve()} {run.id}".encode()).hex()
    if not home.exists():
        prune(home.parent.glob("*/*"), time.time() - ABANDONED_S)

    def kept(start: int, end: int, seconds: float) -> Slice:
        lease(folder := home / _folder_name(run, start, end), seconds)
        return Slice(start, end, folder)

    slices, done = [], 0
    for size in (SLICE_EVENTS, GROWING_SLICE_EVENTS) if growing else (SLICE_EVENTS,):
        for end in range(done + size, head, size):
            slices.append(kept(done + 1, end, max(keep_s, DAY_S)))
            done = end
    slices.append(Slice(done + 1, head, None) if growing else kept(done + 1, head, keep_s))
    prune(home.glob("*"), time.time())
    return slices


def _folder_name(run: Run, start: int, end: int) -> str:
    """The last event's hash does not cover the ids of texts, so the latest ids are added to it."""
    [(digest, ids)] = run.db.execute(
        """select lower(hex(hash)), (
               select texts from events where run = :run and seq <= :end and texts != '[]'
               order by seq desc limit 1
           )
           from events where run = :run and seq <= :end order by seq desc limit 1""",
        {"run": run.id, "end": end},
    )
    return f"{digest}-{hash_of(f'{start} {ids} {_code_version()}'.encode()).hex()[:8]}"


@cache
def _code_version() -> str:
    sql = "".join(view.sql for view in views().values())
    return hash_of(sql.encode() + Path(getfile(upcast)).read_bytes()).hex()
