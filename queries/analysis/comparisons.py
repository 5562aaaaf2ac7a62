"""The paired difference between two methods, each of one run or pooled over seeds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from queries.analysis import statistics
from queries.analysis.seeds import Key, Sample, Scores, Variant, gains
from queries.store.reader import Record

SAME_TEST = ("first_method", "second_method", "first_accuracy", "second_accuracy", "low", "p")


class Side(NamedTuple):
    variant: Variant
    method: str

    @classmethod
    def of_run(cls, run: str, method: str) -> "Side":
        return cls(Variant(run, (run,), {}), method)


class Comparisons:
    def __init__(self, scores: Scores) -> None:
        self.scores, self._reader = scores, scores.reader

    def differences(self, first: Side, second: Side, average: str) -> Iterator[Record]:
        """A row for each benchmark, then one for their average, which is called `average`."""
        ours, theirs = self.paired(first, second)
        gained = gains(ours, theirs)
        names = sorted({benchmark for benchmark, _ in gained.scores})
        columns = {name: [name] for name in names} | ({average: names} if names else {})
        for column, benchmarks in columns.items():
            strata = gained.strata(benchmarks)
            estimate = statistics.difference(strata, gained.repeats)
            row = _names(first, second) | {
                "benchmark": column,
                "n": sum(sum(stratum.values()) for stratum in strata),
                "difference": estimate.value,
                "low": estimate.low,
                "high": estimate.high,
                "p": statistics.sign_flip_p(strata),
            }
            for name, side, sample in (("first", first, ours), ("second", second, theirs)):
                facts = {"accuracy": statistics.mean_of(sample.strata(benchmarks))}
                facts |= self._cost(side, benchmarks) | {"seeds": len(side.variant.runs)}
                row |= {f"{name}_{key}": value for key, value in facts.items()}
            yield row

    def changes(self, first: Side, second: Side) -> Iterator[Record]:
        """The problems whose outcome differs, the worst losses first."""
        ours, theirs = self.paired(first, second)
        changed = {k: gain for k, gain in gains(ours, theirs).scores.items() if abs(gain) > 1e-9}
        sides = {"first": (first, ours), "second": (second, theirs)}
        answers = {name: self._answers(side) for name, (side, _) in sides.items()}
        for key in sorted(changed, key=lambda key: (round(changed[key], 9), key)):
            row = _names(first, second) | {"benchmark": key[0], "problem": key[1]}
            row["difference"] = changed[key]
            for name, (side, sample) in sides.items():
                row[f"{name}_score"] = sample.scores[key]
                row[f"{name}_answer"] = answers[name].get(key)
                row[f"{name}_gold"] = self.problems[side.variant.runs[0]][key]["gold"]
            yield row

    def paired(self, first: Side, second: Side) -> tuple[Sample, Sample]:
        """Each side on the problems that both completed, and that read the same in both."""
        ours, theirs = (
            self.scores.pooled(side.variant.runs, side.method, complete=True)
            for side in (first, second)
        )
        keys = [key for key in ours.scores if key in theirs.scores]
        if (a := first.variant.runs[0]) != (b := second.variant.runs[0]):
            keys = [k for k in keys if self.problems[a][k]["text"] == self.problems[b][k]["text"]]
        return (
            Sample({key: ours.scores[key] for key in keys}, ours.repeats),
            Sample({key: theirs.scores[key] for key in keys}, theirs.repeats),
        )

    @cached_property
    def problems(self) -> dict[str, dict[Key, Record]]:
        """By run. A ledger stores each text once, so `text` is only its id."""
        problems: dict[str, dict[Key, Record]] = defaultdict(dict)
        for row in self._reader.rows(
            """select run, benchmark, id, gold, split, text_ids as text, options, grader
               from problem_added order by benchmark, id"""
        ):
            problems[row.pop("run")][row.pop("benchmark"), row.pop("id")] = row
        return problems

    @cached_property
    def _costs(self) -> dict[tuple[str, str, str], Record]:
        rows = self._reader.rows(
            """select run, benchmark, calls, n, if(unknown_cost_calls = 0, cost_usd, null) as usd,
                   unnest(if(method = 'member:' || best_member, [method, 'best_member'], [method]))
                       as name
               from costs
               join accuracy using (run, benchmark, method)
               left join oracle using (run, benchmark)"""
        )
        return {(row["run"], row["benchmark"], row["name"]): row for row in rows}

    def _cost(self, side: Side, benchmarks: Sequence[str]) -> Record:
        """What it would cost alone, and the answers that this bought. Null for the oracle."""
        keys = ((run, name, side.method) for run in side.variant.runs for name in benchmarks)
        rows = [self._costs[key] for key in keys if key in self._costs]
        columns = {"calls": "calls", "answers": "n", "cost_usd": "usd"}
        values = {name: [row[column] for row in rows] for name, column in columns.items()}
        return {name: sum(v) if v and None not in v else None for name, v in values.items()}

    def _answers(self, side: Side) -> dict[Key, str]:
        rows = self._reader.rows(
            """select benchmark, problem, string_agg(distinct answer, ' | ' order by answer) as said
               from answers left join oracle using (run, benchmark)
               where run in $runs
                 and method = if($method = 'best_member', 'member:' || best_member, $method)
               group by benchmark, problem""",
            runs=list(side.variant.runs),
            method=side.method,
        )
        return {(row["benchmark"], row["problem"]): row["said"] for row in rows}


def add_holm(rows: Sequence[Record]) -> None:
    """Correct each p for the others on its benchmark. One that variants share counts once."""

    def test(row: Record) -> tuple[object, ...]:
        return tuple(value for key, value in row.items() if key in SAME_TEST)

    for benchmark in {row["benchmark"] for row in rows}:
        family = [row for row in rows if row["benchmark"] == benchmark]
        ps = {test(row): row["p"] for row in family}
        corrected = dict(zip(ps, statistics.holm(list(ps.values())), strict=True))
        for row in family:
            row["p_holm"] = corrected[test(row)]


def shown_gain(row: Record) -> str:
    gain, low, high = (100 * row[key] for key in ("difference", "low", "high"))
    return f"{gain:+.1f} [{low:+.0f}, {high:+.0f}]"


def shown_p(p: float) -> str:
    return f"{p:.3f}" if p >= 0.001 else f"{p:.0e}"


def _names(first: Side, second: Side) -> Record:
    return {
        "first_run": first.variant.name,
        "first_method": first.method,
        "second_run": second.variant.name,
        "second_method": second.method,
    }
