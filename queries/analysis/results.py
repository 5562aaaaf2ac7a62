"""The figures of a run, or of runs that differ only in seed. Views give all but the intervals."""

import json
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev
from typing import Any

from queries.analysis import statistics
from queries.analysis.comparisons import Comparisons, Side
from queries.analysis.seeds import EQUAL_VOTE, Sample, Scores, Variant, variants
from queries.store.reader import Reader, Record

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
STAGES = ("learning", "grading", "panel")  # their calls are charged to no method


@dataclass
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
    seeds: int = 0  # how many runs have an accuracy
    sd: float | None = None  # of those accuracies

    def __str__(self) -> str:
        if self.accuracy is None or self.low is None or self.high is None:
            return "–"
        partial = f" n={self.n:,}" if self.pending else ""
        spread = "" if self.sd is None else f" ± {100 * self.sd:.1f}"
        interval = f"[{100 * self.low:.0f}–{100 * self.high:.0f}]"
        return f"{100 * self.accuracy:.1f}{spread} {interval}{partial}"


class Counts:
    """What the views say of each run, benchmark and method. Each is read once for all the runs."""

    def __init__(self, scores: Scores) -> None:
        self.scores, reader = scores, scores.reader
        self.best = {
            (row["run"], row["benchmark"]): row["best_member"]
            for row in reader.rows("select run, benchmark, best_member from oracle")
        }
        rows = reader.rows(
            """select run, benchmark, method, avg(score) as accuracy, sum(scores.repeats) as n,
                   any_value(test_sizes[benchmark] * setup.repeats) - n as pending
               from scores join setup using (run)
               where score is not null group by run, benchmark, method"""
        )
        self.scored = {(row["run"], row["method"]) for row in rows}
        rows += reader.rows("select * from accuracy") + reader.rows("select * from costs")
        settings = (json.loads(setup["experiment"]) for setup in scores.setups.values())
        if any(b.get("response") == "open" for each in settings for b in each["benchmarks"]):
            rows += reader.rows(
                """select distinct run, benchmark, method, true as votes_judged from judgements
                   where pool = 'vote' or pool like '%/vote'"""
            )
        self.rows: dict[tuple[str, str], dict[str, Record]] = defaultdict(dict)
        for row in rows:
            self.rows[row["run"], row["method"]].setdefault(row["benchmark"], {}).update(row)
        self._views: dict[str, list[Record]] = {}

    def of(self, run: str, benchmark: str, method: str) -> Record:
        if method == "best_member":
            method = f"member:{self.best.get((run, benchmark))}"
        return self.rows[run, method].get(benchmark, {})

    def view(self, name: str, runs: Container[str]) -> list[Record]:
        if name not in self._views:
            self._views[name] = self.scores.reader.rows(f"select * from {name} order by all")
        return [row for row in self._views[name] if row["run"] in runs]


class Results:
    """A variant's figures, by method and then by benchmark. Counts and costs cover all its runs."""

    def __init__(self, variant: Variant, counts: Counts, comparisons: Comparisons) -> None:
        self.variant, self.name = variant, variant.name
        self.counts, self.reader, self._comparisons = counts, counts.scores.reader, comparisons
        self.setup = setup = comparisons.scores.setups[variant.runs[0]]
        self.methods: list[str] = setup["methods"]
        self.members = [f"member:{name}" for name in setup["team"]]
        self.repeats: int = setup["repeats"]
        self.sizes: dict[str, int] = setup["test_sizes"]
        self.experiment: Record = json.loads(setup["experiment"])
        listed = [benchmark["name"] for benchmark in self.experiment["benchmarks"]]
        self.benchmarks = [name for name in listed if self.sizes.get(name)]
        self.average = average_of(self.benchmarks)
        pools = (f"coverage:{method}" for method in self.methods)
        rows = [
            *self.members,
            "best_member",
            *self.methods,
            "oracle",
            *(["oracle_all"] if setup["openings"] == "fresh" else []),
            *(each for each in pools if any((run, each) in counts.scored for run in variant.runs)),
        ]
        self.figures: dict[str, dict[str, Figure]] = {method: {} for method in rows}

    def add_figures(self, method: str, sample: Sample) -> None:
        strata = sample.strata()
        columns = {name: [name] for name in self.benchmarks} | {self.average: self.benchmarks}
        for column, benchmarks in columns.items():
            figure = self.figures[method][column] = self._counted(column, method, benchmarks)
            if benchmarks and all(name in strata for name in benchmarks):
                estimate = statistics.rate([strata[name] for name in benchmarks], sample.repeats)
                figure.accuracy, figure.low, figure.high = estimate

    def _counted(self, column: str, method: str, benchmarks: Sequence[str]) -> Figure:
        runs = [[self.counts.of(run, b, method) for b in benchmarks] for run in self.variant.runs]
        rows = [row for run in runs for row in run]

        def means(name: str) -> list[float]:
            values = ([row.get(name) for row in run] for run in runs)
            return [fmean(v or 0 for v in each) for each in values if each and None not in each]

        accuracies, marks = means("accuracy"), means("mean_score")
        return Figure(
            self.name,
            column,
            method,
            **{name: total(rows, name) for name in COUNTS + USAGE},
            mean_score=fmean(marks) if marks else None,
            votes_judged=any("votes_judged" in row for row in rows) or None,
            seeds=len(accuracies),
            sd=stdev(accuracies) if len(accuracies) > 1 else None,
        )

    def label(self, method: str) -> str:
        return f"{label(method)} (judged)" if self.overall(method).votes_judged else label(method)

    def overall(self, method: str) -> Figure:
        return self.figures[method][self.average]

    @cached_property
    def spenders(self) -> dict[str, Record]:
        """The mean usage over the seeds of each method that made calls, and of `STAGES`."""
        spenders = {}
        for method in (*self.figures, *STAGES):
            if method == "best_member":
                runs = [
                    [self.counts.of(r, b, method) for b in self.sizes] for r in self.variant.runs
                ]
            else:
                runs = [list(self.counts.rows[run, method].values()) for run in self.variant.runs]
            if runs := [rows for rows in runs if total(rows, "calls")]:
                sums = {name: total((row for run in runs for row in run), name) for name in USAGE}
                name = method if method in self.figures else f"({method})"
                spenders[name] = {key: value and value / len(runs) for key, value in sums.items()}
        return spenders

    def differences(self, rival: str, method: str) -> dict[str, Record]:
        """How far a method is ahead of a rival, by benchmark and on average, as `diff` gives it."""
        sides = Side(self.variant, rival), Side(self.variant, method)
        return {r["benchmark"]: r for r in self._comparisons.differences(*sides, self.average)}

    def gain(self, rival: str, method: str) -> Record | None:
        return self.differences(rival, method).get(self.average)

    @cached_property
    def gains(self) -> dict[str, dict[str, Record]]:
        """Each method against the best member."""
        return {method: self.differences("best_member", method) for method in self.methods}

    @cached_property
    def equal_cost(self) -> list[Record]:
        """That view's rows, with an interval and a p. Over several seeds, `k` is a mean."""
        if "self_consistency" not in self.methods:
            return []
        found, rows = [], self.counts.view("equal_cost", self.variant.runs)
        for method in (each for each in self.methods if each != "self_consistency"):
            differences = self.differences(EQUAL_VOTE + method, method)
            for name in self.benchmarks:
                if seeds := [r for r in rows if (r["method"], r["benchmark"]) == (method, name)]:
                    found.append(_over_seeds(seeds, differences.get(name)) | {"run": self.name})
        return found

    def mean(self, view: str, keys: Sequence[str], values: Sequence[str]) -> list[Record]:
        """A view's columns, averaged over the rows of all seeds that agree in `keys`."""
        alike = defaultdict(list)
        for row in self.counts.view(view, self.variant.runs):
            alike[tuple(row[key] for key in keys)].append(row)
        return [
            {"run": self.name}
            | dict(zip(keys, key, strict=True))
            | {name: _mean(rows, name) for name in values}
            for key, rows in sorted(alike.items())
        ]

    def demonstrability(self) -> list[Record]:
        if self.setup["min_eligible"] is None:
            return []
        counts, rates = ["eligible", "unusable"], ["demonstrability", "improvement"]
        columns = [*counts, *rates, "improvement_over_lead"]
        rows = self.mean("demonstrability", ["benchmark"], columns)
        return [row | {name: round(row[name]) for name in counts} for row in rows]


def results_of(reader: Reader) -> list[Results]:
    """One for each variant among the reader's runs."""
    scores = Scores(reader)
    counts, comparisons = Counts(scores), Comparisons(scores)
    runs = [run.name for run in reader.runs]
    found = [Results(variant, counts, comparisons) for variant in variants(scores, runs)]
    # One method's scores are held at a time, since a run may have very many problems.
    for method in {method for results in found for method in results.figures}:
        by_run = scores.read(method)
        for results in found:
            if method in results.figures:
                results.add_figures(method, scores.pooled(results.variant.runs, by_run))
    return found


def _over_seeds(rows: Sequence[Record], paired: Record | None) -> Record:
    """Rows of `equal_cost` as one. Seeds whose costs are in different units have no mean cost."""
    units, k = sorted({row["unit"] for row in rows}), fmean(row["k"] for row in rows)
    row = rows[0] | {name: _mean(rows, name) for name in ("accuracy", "cost", "vote_cost")}
    row |= {"k": round(k) if k.is_integer() else k, "unit": " or ".join(units)}
    row |= {"costs_more": any(each["costs_more"] for each in rows)}
    if len(units) > 1:
        row |= {"cost": None, "vote_cost": None}
    if not paired or any(each["vote_accuracy"] is None for each in rows):
        return row | dict.fromkeys(["vote_accuracy", "difference", "low", "high", "p"])
    row |= {"accuracy": paired["second_accuracy"], "vote_accuracy": paired["first_accuracy"]}
    return row | {name: paired[name] for name in ("n", "difference", "low", "high", "p")}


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


def total(rows: Iterable[Record], name: str) -> Any:
    known = [row[name] for row in rows if row.get(name) is not None]
    return sum(known) if known else None


def _mean(rows: Iterable[Record], name: str) -> float | None:
    known = [row[name] for row in rows if row[name] is not None]
    return fmean(known) if known else None
