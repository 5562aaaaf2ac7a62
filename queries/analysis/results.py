"""The paper's table. The figures come from the views; this adds intervals and a layout."""

import json
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from queries.analysis import statistics
from queries.store.reader import Reader, Record
from queries.tables import Format, Table
from sat.display import counted, dollars
from sat.providers.health import CAUSES, replies_of, substitution
from sat.runs import Marks, edit_notices

AVERAGE = "average"
USAGE = (
    "calls",
    "input_tokens",
    "cached_tokens",
    "output_tokens",
    "cost_usd",
    "unknown_cost_calls",
)
COUNTS = ("n", "correct", "unanswered", "pending", "faulted")
JUDGED_VOTES = """select distinct benchmark, method from judgements
                  where run = $run and (pool = 'vote' or pool like '%/vote')"""


@dataclass(frozen=True)
class Figure:
    """A method, `best_member`, `oracle` or `coverage:METHOD`, on a benchmark or on `average`."""

    run: str
    benchmark: str
    method: str
    n: int | None = None
    correct: int | None = None
    unanswered: int | None = None
    pending: int | None = None
    accuracy: float | None = None
    low: float | None = None
    high: float | None = None
    calls: int | None = None
    input_tokens: int | None = None
    cached_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    unknown_cost_calls: int | None = None
    faulted: int | None = None
    mean_score: float | None = None
    votes_judged: bool | None = None  # whether the judge stood in for a vote, on open responses

    def __str__(self) -> str:
        if self.accuracy is None or self.low is None or self.high is None:
            return "–"
        partial = f" n={self.n:,}" if self.pending else ""
        return f"{100 * self.accuracy:.1f} [{100 * self.low:.0f}–{100 * self.high:.0f}]{partial}"


class RunResults:
    """Every figure of one run, by method and then by benchmark, in the order of the table."""

    def __init__(self, reader: Reader, run: str) -> None:
        def rows(view: str) -> list[Record]:
            return reader.rows(f"select * from {view} where run = $run", run=run)

        reader.expose(["costs", "demonstrability", "unusable"])  # so that they are built together
        self.costs = rows("costs")
        [setup] = rows("setup")
        self.run = run
        self.notices = edit_notices(reader.ledger.run(run))
        self.running: bool = rows("head")[0]["running"]
        self.repeats: int = setup["repeats"]
        self.sizes: dict[str, int] = setup["test_sizes"]
        settings = json.loads(setup["experiment"])["benchmarks"]
        listed = [benchmark["name"] for benchmark in settings]
        self.benchmarks = [name for name in listed if self.sizes.get(name)]
        self.best: dict[str, str | None] = {
            r["benchmark"]: r["best_member"] for r in rows("oracle")
        }
        has_open_responses = any(b.get("response") == "open" for b in settings)
        judged = reader.rows(JUDGED_VOTES, run=run) if has_open_responses else []
        self._judged = {(row["benchmark"], row["method"]) for row in judged}
        self._facts: dict[tuple[str, str], Record] = defaultdict(dict)
        for row in (*rows("accuracy"), *self.costs):
            self._facts[row["benchmark"], row["method"]] |= row
        members = [f"member:{name}" for name in setup["team"]]
        self._answering = {*members, *setup["methods"]}
        self._strata: dict[tuple[str, str], dict[float, float]] = defaultdict(dict)
        for row in reader.rows(
            """select benchmark, method, score, count(*) as problems,
                   sum(sum(repeats)) over (partition by benchmark, method) as n
               from scores
               where run = $run and score is not null group by benchmark, method, score""",
            run=run,
        ):
            key = row["benchmark"], row["method"]
            self._strata[key][row["score"]] = row["problems"]
            if row["method"] not in self._answering:  # a bound, too, may rest on part of a run
                pending = self.sizes[row["benchmark"]] * self.repeats - row["n"]
                self._facts[key] |= {"n": row["n"], "pending": pending}

        scored = {method for _, method in self._strata}
        methods = [
            *members,
            "best_member",
            *setup["methods"],
            "oracle",
            *(["oracle_all"] if setup["openings"] == "fresh" else []),
            *(f"coverage:{m}" for m in setup["methods"] if f"coverage:{m}" in scored),
        ]
        self.figures = {method: self._row(method) for method in methods}

    def _row(self, method: str) -> dict[str, Figure]:
        row = {name: self._figure(name, method, [name]) for name in self.benchmarks}
        average = average_of(row)
        return row | {average: self._figure(average, method, self.benchmarks)}

    def _figure(self, column: str, method: str, benchmarks: Sequence[str]) -> Figure:
        best = method == "best_member"
        keys = [(b, f"member:{self.best.get(b)}" if best else method) for b in benchmarks]
        values = {name: total([self._facts[key] for key in keys], name) for name in COUNTS + USAGE}
        if keys and all(key in self._strata for key in keys):
            estimate = statistics.rate([self._strata[key] for key in keys], self.repeats)
            values |= {"accuracy": estimate.value, "low": estimate.low, "high": estimate.high}
            if None not in (scores := [self._facts[key].get("mean_score") for key in keys]):
                values["mean_score"] = fmean(score or 0 for score in scores)
        judged = not self._judged.isdisjoint(keys)
        return Figure(self.run, column, method, **values, votes_judged=judged or None)

    def label(self, method: str) -> str:
        return f"{label(method)} (judged)" if self.overall(method).votes_judged else label(method)

    def overall(self, method: str) -> Figure:
        return [*self.figures[method].values()][-1]

    def accuracy_table(self) -> Table:
        shown = None if len(self.benchmarks) > 1 else -1  # the average of one says nothing new
        header = [f"{name} ({self.sizes[name]:,})" for name in self.benchmarks]
        header.append(average_of(self.benchmarks))
        rows = [[self.label(m), *map(str, row.values())][:shown] for m, row in self.figures.items()]
        repeats = f", {self.repeats} repeats" if self.repeats > 1 else ""
        title = f"Run {self.run!r}: accuracy in percent [95% interval]{repeats}"
        return Table(["method", *header][:shown], rows, title, [*self.notices, *self._notes()])

    @cached_property
    def spenders(self) -> dict[str, Record]:
        """The usage of each method that made calls, and of learning and the panel."""
        spenders = {m: asdict(self.overall(m)) for m in self.figures if self.overall(m).calls}
        for stage in ("learning", "grading", "panel"):
            if rows := [row for row in self.costs if row["method"] == stage]:
                spenders[f"({stage})"] = {name: total(rows, name) for name in USAGE}
        return spenders

    def cost_table(self) -> Table:
        body = [[label(m), *shown_usage(usage).values()] for m, usage in self.spenders.items()]
        title = "What each would cost alone, with the openings that it shares"
        return Table(["method", "calls", "tokens in", "tokens out", "cost"], body, title)

    def _notes(self) -> Iterator[str]:
        if best := [
            f"{self.best[name]} on {name}" for name in self.benchmarks if self.best.get(name)
        ]:
            yield f"Best member ({', '.join(best)}) is chosen on these problems, which flatters it."
        overall = [self.overall(method) for method in self.figures if method in self._answering]
        if self._judged:
            yield "Judged: open responses cannot be counted, so the judge stood in for the vote."
        if any(abs((f.mean_score or 0) - (f.accuracy or 0)) > 1e-9 for f in overall):
            means = [
                f"{label(f.method)} {f.mean_score:.3f}" for f in overall if f.mean_score is not None
            ]
            yield f"Mean score: {', '.join(means)}."
        if blanks := [f"{label(f.method)} {f.unanswered:,}" for f in overall if f.unanswered]:
            yield f"Unanswered, and counted as wrong: {', '.join(blanks)}."
        if waiting := [
            f"{label(f.method)} {f.pending:,} of {f.pending + (f.n or 0):,}"
            for f in overall
            if f.pending
        ]:
            then = "The run is still going." if self.running else "Resume the run to finish them."
            yield (
                f"Pending, and left out: {', '.join(waiting)}. So that quick problems do not "
                f"flatter a method, its figure covers only the start of the seeded order. {then}"
            )
        if faulted := [f"{label(f.method)} {f.faulted:,}" for f in overall if f.faulted]:
            yield f"Skipped within that, for a provider's fault: {', '.join(faulted)}."


def shown_usage(usage: Record) -> Record:
    counts = {"calls": "calls", "tokens in": "input_tokens", "tokens out": "output_tokens"}
    shown = {k: "unknown" if usage[n] is None else f"{usage[n]:,.0f}" for k, n in counts.items()}
    return shown | {"cost": dollars(usage["cost_usd"], usage["unknown_cost_calls"])}


def average_of(benchmarks: Container[str]) -> str:
    """What to call their average, given that one of them may have that name."""
    name = AVERAGE
    while name in benchmarks:
        name += " of all"
    return name


def label(method: str) -> str:
    """A row's name, for people."""
    kind, _, name = method.partition(":")
    names = {"best_member": "best member", "oracle_all": "oracle, all openings"}
    return {"member": f"{name} alone", "coverage": f"{name} coverage"}.get(kind) or names.get(
        kind, kind
    )


def correlations(points: Sequence[Record], same: Mapping[str, str] | None = None) -> list[Record]:
    """Demonstrability against improvement over all benchmarks, then with each one left out.

    `same` gives one name to a benchmark that runs know by several.
    """
    values = defaultdict(set)  # a benchmark counts once, at its mean over the runs that differ
    for point in points:
        if None not in (pair := (point["demonstrability"], point["improvement"])):
            values[(same or {}).get(point["benchmark"], point["benchmark"])].add(pair)
    means = {name: [*map(fmean, zip(*pairs, strict=True))] for name, pairs in values.items()}
    found = []
    for omitted in (None, *means):
        kept = [mean for name, mean in means.items() if name != omitted]
        if result := statistics.spearman([x for x, _ in kept], [y for _, y in kept]):
            found.append({"without": omitted, "benchmarks": len(kept), **result._asdict()})
    return found


def results(reader: Reader, format: Format) -> list[Table]:
    """For programs, one row per figure; for people, the paper's layout."""
    runs = [RunResults(reader, run.name) for run in reader.runs]
    points = reader.rows("select * from demonstrability order by run, benchmark")
    if format.is_data:
        figures = [asdict(f) for run in runs for row in run.figures.values() for f in row.values()]
        return [Table.of([*figures, *further_records(reader, points)])]
    tables = [table for run in runs for table in (run.accuracy_table(), run.cost_table())]
    return [*tables, *further_tables(reader, points)]


def further_records(reader: Reader, points: Sequence[Record]) -> Iterator[Record]:
    """What follows the figures. `points` are rows of the `demonstrability` view."""
    yield from ({**point, "method": "demonstrability"} for point in points)
    yield from ({"method": "correlation", **row} for row in _correlations(reader, points))
    yield from ({"method": "unusable", **row} for row in _unusable(reader))
    yield from ({"method": "served_by", **row} for row in _substitutions(reader))
    for run in reader.runs:
        for mark, paths in Marks.of(run)._asdict().items():
            yield from ({"run": run.name, "method": mark, "path": path} for path in paths)


def further_tables(reader: Reader, points: Sequence[Record]) -> Iterator[Table]:
    if found := mishaps(reader):
        yield Table.of(found, "Worth knowing")
    yield from _demonstrability(points, _correlations(reader, points)) if points else ()


def _correlations(reader: Reader, points: Sequence[Record]) -> list[Record]:
    """A benchmark that a fork has renamed still holds the same problems."""
    if not points or len(reader.runs) == 1:
        return correlations(points)
    rows = reader.rows(
        """select benchmark, min(benchmark) over (partition by sum(hash(text_ids, options))) as name
           from problem_added where split = 'test' group by run, benchmark order by name desc"""
    )
    return correlations(points, {row["benchmark"]: row["name"] for row in rows})


def mishaps(reader: Reader) -> list[Record]:
    """Recorded outcomes that quietly weaken a run, and so should be seen."""
    found = [
        {
            "run": row["run"],
            "what": f"of {row['member']}'s {row['replies']:,} {replies_of(row['kind'])}, "
            f"those that {CAUSES[row['cause']][0]}",
            "count": row["unusable"],
        }
        for row in _unusable(reader)
    ]
    return found + [
        {
            "run": row["run"],
            "what": substitution(row["member"], row["model"], row["served_by"]),
            "count": row["calls"],
        }
        for row in _substitutions(reader)
    ]


def _unusable(reader: Reader) -> list[Record]:
    return reader.rows("select * from unusable order by run, member, kind, cause")


def _substitutions(reader: Reader) -> list[Record]:
    served = reader.rows(
        """select run, member, model, served_by, sum(calls) as calls
           from usage left join members using (run, member)
           where served_by is not null group by all order by all"""
    )
    return [row for row in served if substitution(row["member"], row["model"], row["served_by"])]


def _demonstrability(points: Sequence[Record], found: Sequence[Record]) -> Iterator[Table]:
    rows = [
        [
            point["run"],
            point["benchmark"],
            point["eligible"],
            point["unusable"],
            "–" if point["demonstrability"] is None else f"{point['demonstrability']:.3f}",
            "–" if point["improvement"] is None else f"{100 * point['improvement']:+.1f}",
        ]
        for point in points
    ]
    notes = ["Improvement is sat less the best member, in points. – means too few problems."]
    if not found:
        notes.append("A correlation needs three benchmarks whose values differ.")
    elif found[0]["benchmarks"] < 5:
        notes.append(f"With {counted(found[0]['benchmarks'], 'benchmark')}, p cannot reach 0.05.")
    columns = ["run", "benchmark", "eligible", "unusable", "demonstrability", "improvement"]
    yield Table(columns, rows, "Demonstrability", notes)
    if found:
        yield Table(
            ["without", "benchmarks", "ρ", "p"],
            [
                [r["without"] or "(none)", r["benchmarks"], f"{r['rho']:.2f}", f"{r['p']:.4f}"]
                for r in found
            ],
            "Spearman correlation of demonstrability with improvement",
        )


def total(rows: Sequence[Record], name: str) -> Any:
    known = [row[name] for row in rows if row.get(name) is not None]
    return sum(known) if known else None
