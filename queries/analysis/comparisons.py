"""The paired difference between two methods, each of one run or pooled over seeds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

from queries.analysis import statistics
from queries.analysis.seeds import Key, Sample, Scores, Variant, gains
from queries.store.reader import Record

if TYPE_CHECKING:
    from sat.core.sameness import Design

SAME_TEST = ("first_method", "second_method", "first_accuracy", "second_accuracy", "low", "p")
CHANGE_COLUMNS = (
    *("first_run", "first_method", "second_run", "second_method"),
    *("benchmark", "problem", "difference"),
    *("first_score", "first_answer", "first_gold", "second_score", "second_answer", "second_gold"),
    *("repeat", "first_cell", "second_cell", "second_benchmark", "second_problem"),
)


class Side(NamedTuple):
    variant: Variant
    method: str


class Paired(NamedTuple):
    """Both samples use the first side's keys. `partners` gives the second side's own."""

    first: Sample
    second: Sample
    partners: dict[Key, Key]


class Comparisons:
    def __init__(self, scores: Scores) -> None:
        self.scores, self._reader = scores, scores.reader
        self._designs: dict[str, Design] = {}

    def differences(self, first: Side, second: Side, average: str) -> Iterator[Record]:
        """A row for each benchmark, then one for their average, which is called `average`."""
        ours, theirs, partners = self._paired(first, second)
        gained = gains(ours, theirs)
        strata, our_strata, their_strata = (each.strata() for each in (gained, ours, theirs))
        names, renamed = sorted(strata), {(key[0], other[0]) for key, other in partners.items()}
        columns = {name: [name] for name in names} | ({average: names} if names else {})
        for column, benchmarks in columns.items():
            chosen = [strata[name] for name in benchmarks]
            estimate = statistics.difference(chosen, gained.repeats)
            row = _names(first, second) | {
                "benchmark": column,
                "n": sum(key[0] in benchmarks for key in partners),
                "difference": estimate.value,
                "low": estimate.low,
                "high": estimate.high,
                "p": statistics.sign_flip_p(chosen),
            }
            their_benchmarks = sorted({new for old, new in renamed if old in benchmarks})
            for prefix, side, scored, charged in (
                ("first", first, our_strata, benchmarks),
                ("second", second, their_strata, their_benchmarks),
            ):
                facts = {"accuracy": statistics.mean_of([scored[name] for name in benchmarks])}
                facts |= self._cost(side, charged) | {"seeds": len(side.variant.runs)}
                row |= {f"{prefix}_{key}": value for key, value in facts.items()}
            yield row

    def changes(self, first: Side, second: Side) -> Iterator[Record]:
        """The problems whose outcome differs, the worst losses first."""
        ours, theirs, partners = self._paired(first, second)
        changed = {k: gain for k, gain in gains(ours, theirs).scores.items() if abs(gain) > 1e-9}
        our_answers = self._answers(first, list(changed))
        their_answers = self._answers(second, [partners[key] for key in changed])
        for key in sorted(changed, key=lambda key: (round(changed[key], 9), key)):
            partner = partners[key]
            row = _names(first, second) | {"benchmark": key[0], "problem": key[1]}
            row["difference"] = changed[key]
            for prefix, side, sample, own_key, answers in (
                ("first", first, ours, key, our_answers[key]),
                ("second", second, theirs, partner, their_answers[partner]),
            ):
                said = sorted({each["answer"] for each in answers} - {None})
                row[f"{prefix}_score"] = sample.scores[key]
                row[f"{prefix}_answer"] = " | ".join(said) or None
                row[f"{prefix}_gold"] = self.design(side.variant).problems[own_key].gold
            row |= self._example(our_answers[key], their_answers[partner])
            yield row | {"second_benchmark": partner[0], "second_problem": partner[1]}

    def unpaired(self, first: Variant, second: Variant) -> int:
        """How many test problems are asked on only one of the two sides."""
        if first.runs[0] == second.runs[0]:
            return 0
        sizes = (self.scores.setups[each.runs[0]]["test_sizes"] for each in (first, second))
        paired = pair_problems(self.design(first), self.design(second))
        return sum(n for each in sizes for n in each.values()) - 2 * len(paired)

    def design(self, variant: Variant) -> "Design":
        if (run := variant.runs[0]) not in self._designs:
            self._designs[run] = self.scores.design(run)
        return self._designs[run]

    def _paired(self, first: Side, second: Side) -> Paired:
        """Each side on the problems that both completed."""
        ours, theirs = (
            self.scores.pooled(side.variant.runs, self.scores.read(side.method, complete=True))
            for side in (first, second)
        )
        if first.variant.runs[0] == second.variant.runs[0]:
            partners = {key: key for key in ours.scores}
        else:
            partners = pair_problems(self.design(first.variant), self.design(second.variant))
        partners = {a: b for a, b in partners.items() if a in ours.scores and b in theirs.scores}
        return Paired(
            ours._replace(scores={key: ours.scores[key] for key in partners}),
            theirs._replace(
                scores={key: theirs.scores[other] for key, other in partners.items()},
                groups={a: theirs.groups[b] for a, b in partners.items() if b in theirs.groups},
            ),
            partners,
        )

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

    def _answers(self, side: Side, keys: Sequence[Key]) -> dict[Key, list[Record]]:
        answers = defaultdict(list)
        for row in self._reader.rows(
            """select run, benchmark, problem, repeat, answer, correct
               from answers left join oracle using (run, benchmark)
               where run in $runs and counted and problem in (select unnest($ids::varchar[]))
                 and method = if($method = 'best_member', 'member:' || best_member, $method)
               order by run, repeat""",
            runs=list(side.variant.runs),
            ids=[id for _, id in keys],
            method=side.method,
        ):
            answers[row["benchmark"], row["problem"]].append(row)
        return answers

    def _example(self, ours: Sequence[Record], theirs: Sequence[Record]) -> Record:
        """Where to read the change: if possible, in one repeat of runs that have one seed."""
        seeds = {each["run"]: self.scores.seeds(each["run"]) for each in (*ours, *theirs)}

        def distance(pair: tuple[Record, Record]) -> tuple[bool, bool]:
            a, b = pair
            return a["repeat"] != b["repeat"], seeds[a["run"]] != seeds[b["run"]]

        changed = ((a, b) for a, b in product(ours, theirs) if a["correct"] != b["correct"])
        unknown: Record = {"run": None, "repeat": None}
        a, b = min(changed, key=distance, default=(unknown, unknown))
        return {"repeat": b["repeat"], "first_cell": a["run"], "second_cell": b["run"]}


def pair_problems(first: "Design", second: "Design") -> dict[Key, Key]:
    """Test problems that ask the same. Where several do, benchmark and id decide among them."""
    ours, theirs = (
        {key: facts.asked for key, facts in design.problems.items() if facts.split == "test"}
        for design in (first, second)
    )
    partners = {}
    for alike in (2, 1, 0):  # how much of the key must match: both parts, the benchmark, nothing
        waiting = defaultdict(list)
        for key in sorted(theirs, reverse=True):
            waiting[key[:alike], theirs[key]].append(key)
        for key in sorted(ours):
            if candidates := waiting[key[:alike], ours[key]]:
                partners[key] = candidates.pop()
                del ours[key], theirs[partners[key]]
    return partners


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
