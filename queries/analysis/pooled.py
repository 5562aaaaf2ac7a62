"""One table for a sweep, or for any runs among which some differ only in seed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, fields, replace
from functools import cached_property
from statistics import fmean, stdev

from ledger.sweeps import canonical
from queries.analysis import statistics
from queries.analysis.comparisons import Comparisons, Side, add_holm, shown_gain, shown_p
from queries.analysis.labels import label_tables
from queries.analysis.results import (
    USAGE,
    Figure,
    RunResults,
    average_of,
    further_records,
    further_tables,
    label,
    results,
    shown_usage,
    total,
)
from queries.analysis.seeds import Scores, Variant, shown_value
from queries.store.reader import Reader, Record
from queries.tables import Format, Table
from sat.display import counted
from sat.runs import refuse_labelling, start_of

ESTIMATED = ("run", "benchmark", "method", "accuracy", "low", "high")
SUMMED = [field.name for field in fields(Figure) if field.name not in ESTIMATED]
PAIRED = {"difference": "difference", "low": "difference_low", "high": "difference_high"}


class Pooled:
    """A variant's figures, by method and then by benchmark. Counts and costs are over all seeds."""

    def __init__(self, comparisons: Comparisons, variant: Variant) -> None:
        self.variant, self._comparisons = variant, comparisons
        self._scores = comparisons.scores
        self.methods: list[str] = self._scores.setups[variant.runs[0]]["methods"]

    @cached_property
    def runs(self) -> list[RunResults]:
        return [RunResults(self._scores.reader, run) for run in self.variant.runs]

    @cached_property
    def figures(self) -> dict[str, dict[str, Figure]]:
        fullest = max((run.figures for run in self.runs), key=len)
        return {method: self._row(method, list(row)) for method, row in fullest.items()}

    @property
    def benchmarks(self) -> list[str]:
        return self.runs[0].benchmarks

    @property
    def average(self) -> str:
        return average_of(self.benchmarks)

    def overall(self, method: str) -> Figure:
        return self.figures[method][self.average]

    def sd(self, method: str, column: str) -> float | None:
        accuracies = [f.accuracy for f in self._each(method, column) if f.accuracy is not None]
        return stdev(accuracies) if len(accuracies) > 1 else None

    def shown(self, method: str, column: str) -> str:
        figure, sd = self.figures[method].get(column), self.sd(method, column)
        accuracy, _, rest = str(figure or "–").partition(" ")
        return f"{accuracy} {rest}".strip() if sd is None else f"{accuracy} ± {100 * sd:.1f} {rest}"

    @cached_property
    def gains(self) -> dict[tuple[str, str], Record]:
        """Each method against the best member, by method and benchmark."""
        best = Side(self.variant, "best_member")
        sides = (Side(self.variant, method) for method in self.methods)
        differences = (self._comparisons.differences(best, side, self.average) for side in sides)
        return {(r["second_method"], r["benchmark"]): r for each in differences for r in each}

    def mean(self, view: str, keys: Sequence[str], values: Sequence[str]) -> list[Record]:
        """A view's columns, averaged over the seeds."""
        means = ", ".join(f"avg({value}) as {value}" for value in values)
        return self._scores.reader.rows(
            f"""select $name as run, {", ".join(keys)}, {means}
                from {view} where run in $runs group by all order by all""",
            name=self.variant.name,
            runs=list(self.variant.runs),
        )

    def demonstrability(self) -> list[Record]:
        counts, rates = ["eligible", "unusable"], ["demonstrability", "improvement"]
        rows = self.mean(
            "demonstrability", ["benchmark"], [*counts, *rates, "improvement_over_lead"]
        )
        return [row | {name: round(row[name]) for name in counts} for row in rows]

    def records(self) -> Iterator[Record]:
        for method, row in self.figures.items():
            for column, figure in row.items():
                gain = self.gains.get((method, column), {})
                yield (
                    asdict(figure)
                    | {"seeds": sum(f.accuracy is not None for f in self._each(method, column))}
                    | {"sd": self.sd(method, column), "settings": self.variant.settings}
                    | {name: gain.get(key) for key, name in PAIRED.items()}
                    | {key: gain.get(key) for key in ("p", "p_holm")}
                )

    def _each(self, method: str, column: str) -> list[Figure]:
        rows = (run.figures.get(method, {}) for run in self.runs)
        return [row[column] for row in rows if column in row]

    def _row(self, method: str, columns: Sequence[str]) -> dict[str, Figure]:
        sample, row = self._scores.pooled(self.variant.runs, method), {}
        for column in columns:
            each = [asdict(figure) for figure in self._each(method, column)]
            sums = {name: total(each, name) for name in SUMMED}
            means = [one["mean_score"] for one in each if one["mean_score"] is not None]
            sums["mean_score"] = fmean(means) if means else None
            sums["votes_judged"] = bool(sums["votes_judged"]) or None
            row[column] = figure = Figure(self.variant.name, column, method, **sums)
            strata = sample.strata([column] if column in self.benchmarks else self.benchmarks)
            if strata and all(strata):
                accuracy, low, high = statistics.rate(strata, sample.repeats)
                row[column] = replace(figure, accuracy=accuracy, low=low, high=high)
        return row


def pooled_results(reader: Reader) -> list[Pooled]:
    scores = Scores(reader)
    comparisons, variants = Comparisons(scores), scores.variants([r.name for r in reader.runs])
    return [Pooled(comparisons, variant) for variant in variants]


def all_results(reader: Reader, format: Format) -> list[Table]:
    """Runs that have nothing to do with one another each get their own tables."""
    if len(reader.runs) == 1 and "labelling" in start_of(reader.runs[0]):
        return label_tables(reader, format)
    for run in reader.runs:
        refuse_labelling(run)
    if len(reader.runs) > 1:
        notes, pools = reader.ledger.notes(), pooled_results(reader)
        if all(notes[r.id].sweep for r in reader.runs) or any(p.variant.runs[1:] for p in pools):
            return pooled_tables(reader, pools, format)
    return results(reader, format)


def pooled_tables(reader: Reader, pools: Sequence[Pooled], format: Format) -> list[Table]:
    add_holm([row for pool in pools for row in pool.gains.values()])
    points = [point for pool in pools for point in pool.demonstrability()]
    if format.is_data:
        records = [record for pool in pools for record in pool.records()]
        return [Table.of([*records, *further_records(reader, points)])]
    tables = [_accuracy(pools), _gains(pools), _costs(pools)]
    return [*(table for table in tables if table.rows), *further_tables(reader, points)]


def _accuracy(pools: Sequence[Pooled]) -> Table:
    columns = _columns(pools)
    rows = _folded(pools, lambda p, m: {title: p.shown(m, c) for c, title in columns.items()})
    seeds = sorted({len(pool.runs) for pool in pools})
    title = "Accuracy in percent [95% interval]"
    notes = ["Best member is chosen in each run on these problems, which flatters it."]
    if seeds != [1]:
        counts = " to ".join(map(str, dict.fromkeys([seeds[0], seeds[-1]])))
        title = f"Accuracy in percent: mean ± sd over {counts} seeds [95% interval]"
        notes.insert(0, "The interval is for other problems like these, with these seeds.")
    if unfinished := [r for pool in pools for r in pool.runs if _is_unfinished(r)]:
        notes.append(
            f"Unfinished: {counted(len(unfinished), 'run')}, such as {unfinished[0].run}. Only the "
            "start of each one's seeded order counts, and n is the answers counted."
        )
    notices = (notice for pool in pools for run in pool.runs for notice in run.notices)
    return Table.of(rows, title, *notices, *notes)


def _is_unfinished(run: RunResults) -> bool:
    return any(run.overall(method).pending for method in run.figures)


def _gains(pools: Sequence[Pooled]) -> Table:
    def cells(pool: Pooled, method: str) -> Record | None:
        if not (overall := pool.gains.get((method, pool.average))):
            return None
        found = {title: pool.gains.get((method, c)) for c, title in _columns(pools).items()}
        shown = {title: shown_gain(gain) if gain else "–" for title, gain in found.items()}
        return shown | {"p": shown_p(overall["p"]), "Holm's p": shown_p(overall["p_holm"])}

    note = "p is for the last column. Holm's allows for the other rows."
    title = "Gain over the best member in points, paired by problem [95% interval]"
    return Table.of(_folded(pools, cells), title, note)


def _costs(pools: Sequence[Pooled]) -> Table:
    def cells(pool: Pooled, method: str) -> Record | None:
        each = [usage for run in pool.runs if (usage := run.spenders.get(method))]
        sums = {name: total(each, name) for name in USAGE}
        return shown_usage({k: n and n / len(each) for k, n in sums.items()}) if each else None

    title = "What each would cost alone, for one seed, with the openings that it shares"
    return Table.of(_folded(pools, cells, "(learning)", "(panel)"), title)


def _columns(pools: Sequence[Pooled]) -> dict[str, str]:
    """Each column's title. The average of one benchmark says nothing new."""
    sizes: dict[str, dict[str, None]] = {}
    for pool in pools:
        for name in pool.benchmarks:
            sizes.setdefault(name, {})[f"{pool.runs[0].sizes[name]:,}"] = None
    columns = {name: f"{name} ({', '.join(each)})" for name, each in sizes.items()}
    return columns | ({pool.average: pool.average for pool in pools} if len(sizes) > 1 else {})


def _folded(
    pools: Sequence[Pooled], cells: Callable[[Pooled, str], Record | None], *more: str
) -> list[Record]:
    """Each method's rows. A setting that makes no difference to a method reads "any"."""
    axes = list(pools[0].variant.settings) if len(pools) > 1 else []
    methods = dict.fromkeys(method for pool in pools for method in pool.figures)
    table = []
    for method in (*sorted(methods, key=lambda method: not method.startswith("member:")), *more):
        found = (
            (p.variant.settings, cells(p, method)) for p in pools if method in (*p.figures, *more)
        )
        rows = [({axis: shown_value(of[axis]) for axis in axes}, row) for of, row in found if row]
        for axis in axes:
            folded = [(settings | {axis: "any"}, row) for settings, row in rows]
            by_settings = {canonical(settings): (settings, row) for settings, row in folded}
            if len(set(map(canonical, folded))) == len(by_settings) < len(rows):
                rows = list(by_settings.values())
        name = next((p.runs[0].label(method) for p in pools if method in p.runs[0].figures), None)
        table += [{"method": name or label(method)} | settings | row for settings, row in rows]
    return table
