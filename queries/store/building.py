"""Building one run's views, in a schema of its own, as they come to be needed.

Nearly all of a large run is the four events of each call. A view that needs few of them says under
which paths they lie, and so does a reader of one problem: those are looked up, and no others read.
That only saves time. A small run gets the same rows without it.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from graphlib import TopologicalSorter
from typing import NamedTuple, get_args

import duckdb

from ledger.errors import CheckFailed, WriteFailed
from ledger.notes import Notes
from queries.store.cache import RunCache, cache_root
from queries.store.catalog import (
    OUTCOMES,
    RARE,
    SUMMED,
    View,
    event_type,
    excerpts,
    sources_of,
    views,
)
from queries.store.staging import Selection, literal
from sat.core.places import Split, problem_path

SMALL_EVENTS = 5000  # so few are quicker to copy all together than by kind
COPIERS, BUILDERS = 2, 4
ONE_PROBLEM = "problem_log"
LOOKED_UP = (*OUTCOMES, "received")  # the views that a look-up stands in for, in order


class Planned(NamedTuple):
    kept: str | None  # a query for its rows, if they have been computed before
    awaits: list[str]  # those of its sources that are still to be built
    is_late: bool  # whether it must wait for every call's events to be copied


class RunViews:
    def __init__(self, cache: RunCache, notes: Notes) -> None:
        self.cache = cache
        self._head = _head(cache, notes)
        self._built: set[str] = set()
        self._one_large = threading.Lock()  # views of every call would not fit in memory together
        is_small = cache.head.seq < SMALL_EVENTS
        self._excerpts = {"log"} if is_small else set(excerpts())
        self._log = "log" if is_small else RARE  # what the typed views read
        self._looks_up = not is_small
        self._only: tuple[str, str] | None = None

    def narrow(self, benchmark: str, problem: str) -> None:
        """The views built from now on need cover no other problem."""
        if self._looks_up:
            self._only, self._log, self._looks_up = (benchmark, problem), ONE_PROBLEM, False
            self._excerpts -= {*OUTCOMES, SUMMED}

    def build(self, names: Iterable[str]) -> None:
        """Events are copied from the start, and each view is built once its sources have been."""
        plan: dict[str, Planned] = {}
        for name in names:
            self._plan(name, plan)
        order = TopologicalSorter({name: each.awaits for name, each in plan.items()})
        order.prepare()
        with self._building() as (copiers, builders):
            excerpts = sorted(self._excerpts & set(plan), key=lambda name: plan[name].is_late)
            copies = {name: self.cache.copying(name, copiers) for name in excerpts}
            begun: dict[Future[None], str] = {}
            while order.is_active():
                for name in order.get_ready():
                    begun[builders.submit(self._create, name, plan[name], copies.get(name))] = name
                for future in wait(begun, return_when=FIRST_COMPLETED).done:
                    future.result()
                    order.done(name := begun.pop(future))
                    self._built.add(name)

    def _create(self, name: str, planned: Planned, copied: Callable[[], str] | None) -> None:
        query = copied() if copied else planned.kept
        with self._one_large if planned.is_late else nullcontext():
            query = query or self._query(name)
        if name == RARE and self.cache.running and not self._only:
            query = self.cache.hold(name, query)  # no view is kept, and nearly all read it
        self.cache.db.execute(f"create view {name} as\n{query}")

    @contextmanager
    def _building(self) -> Iterator[tuple[Executor, Executor]]:
        cache, builders = self.cache, 1 if self._log == "log" else BUILDERS
        pools = ThreadPoolExecutor(COPIERS), ThreadPoolExecutor(builders)
        try:
            yield pools
        except duckdb.IOException as error:
            raise WriteFailed(
                f"Cannot use the query cache ({error}). Free some space, or delete {cache_root()}."
            ) from None
        except (duckdb.InvalidInputException, duckdb.ConversionException) as error:
            raise CheckFailed(
                f"Run {cache.run.name!r} cannot be read ({error}). Check it with `sat verify`."
            ) from None
        finally:
            cache.interrupt()
            for pool in pools:
                pool.shutdown(cancel_futures=True)
            cache.close_cursors()

    def _plan(self, name: str, plan: dict[str, Planned]) -> None:
        """Add a view after those that it reads."""
        if name in self._built or name in plan:
            return
        view = views().get(name)
        is_derived = view and view.cached and name not in self._excerpts
        kept = self.cache.kept(name) if is_derived else None
        sources = [] if kept else sorted(self._sources(name))
        for source in sources:
            self._plan(source, plan)
        awaits = [source for source in sources if source in plan]
        is_late = any(plan[source].is_late for source in awaits)
        plan[name] = Planned(kept, awaits, is_late or name in self._excerpts - {"log", RARE})

    def _sources(self, name: str) -> set[str]:
        if name == ONE_PROBLEM:
            return {RARE}
        if name == "head" or name in self._excerpts:
            return set()
        view = views()[name]
        if self._looks_up and view.looks_under:
            return view.sources - set(LOOKED_UP) | sources_of(view.looks_under)
        return {self._log} if view.of_one_event else view.sources

    def _query(self, name: str) -> str:
        if name == "head":
            return self._head
        if name == ONE_PROBLEM and self._only:
            return self._log_of_problem(*self._only)
        view = views()[name]
        query = view.sql
        if self._looks_up and view.looks_under:
            query = self._with_look_ups(view, view.looks_under)
        elif view.of_one_event and self._log != "log":
            query = f"with log as (from {self._log}) from (\n{query})"
        if not view.cached:
            return query
        return self.cache.hold(name, query) if self._only else self.cache.keep(name, query)

    def _with_look_ups(self, view: View, paths: str) -> str:
        read = view.sources | (views()["received"].sources if "received" in view.sources else set())
        log = self._look_up(
            [name for name in OUTCOMES if name in read],
            [path for (path,) in self.cache.db.execute(paths).fetchall()],
        )
        stand_ins = (f"{name} as (\n{views()[name].sql})" for name in LOOKED_UP if name in read)
        return f"with log as ({log}), {', '.join(stand_ins)} from (\n{view.sql})"

    def _log_of_problem(self, benchmark: str, problem: str) -> str:
        homes = [problem_path(split, benchmark, problem) for split in get_args(Split)]
        here = f"place.benchmark = {literal(benchmark)} and place.problem = {literal(problem)}"
        rare = f"select * from {RARE} where {here} or place is null"
        return self.cache.hold(ONE_PROBLEM, f"{rare} union all {self._look_up(OUTCOMES, homes)}")

    def _look_up(self, typed_views: Iterable[str], paths: list[str]) -> str:
        return self.cache.looked_up(Selection(tuple(map(event_type, typed_views))), paths)


def _head(cache: RunCache, notes: Notes) -> str:
    first = cache.run.at(1)
    sweep, settings = (literal(each) if each else "null" for each in (notes.sweep, notes.settings))
    return f"""select {cache.head.seq} as seq, {literal(cache.head.hash.hex())} as digest,
        {cache.running} as running, {literal(first.payload if first else "{}")} as start,
        {sweep}::varchar as sweep, {settings}::varchar as settings"""
