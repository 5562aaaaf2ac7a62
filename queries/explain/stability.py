"""How good each strategy probably is, and how likely to be picked again, allowing for luck."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Self

from ledger.errors import BadInput
from queries.analysis.statistics import Estimate
from queries.store.cache import remembered
from queries.store.reader import Reader, Record
from queries.tables import Format, Table
from sat.display import counted

# The first pick is settled once it is this likely to be this near to the best strategy.
SETTLED_CHANCE, SETTLED_WITHIN = 0.8, 0.02
SIZES = [digit * 10**power for power in range(4) for digit in (1, 2, 3, 5, 7)] + [10_000]
OTHERS_SHOWN = 10
CODE = Path(__file__), Path(__file__).with_name("posterior.py")  # part of the key in the cache
# On the training benchmark if that is tested too, since the expectation is for such problems.
# A rule for stopping early leaves only the harder problems to later strategies, so a strategy that
# missed any problem gets no figure.
TEST_ACCURACIES = """
    with tested as (
        select
            benchmark, problem, repeat, method,
            benchmark in (select benchmark from trials) as alike
        from answers
        where method = 'sat' and counted
        qualify alike = max(alike) over ()
    )
    select
        strategy, avg(correct::integer) as test_accuracy,
        string_agg(distinct benchmark, ', ' order by benchmark) as test_benchmarks
    from pools
    semi join tested using (benchmark, problem, repeat, method)
    group by strategy
    having count(*) = (select count(*) from tested)"""


@dataclass(frozen=True)
class Contender:
    """An eligible strategy, with whether it solved each training problem that it tried."""

    name: str
    turns: int
    source: str | None
    solved: Mapping[str, bool]


@dataclass(frozen=True)
class Prospect:
    strategy: str
    rank: int | None
    training_accuracy: float
    tried: int
    expected_accuracy: float
    low: float
    high: float
    chance_in_bank: float
    all_fit: bool = False  # whether the bank has room for every eligible strategy
    test_accuracy: float | None = None
    test_benchmarks: str | None = None

    def __str__(self) -> str:
        said = (
            f"It solved {self.training_accuracy:.0%} of the "
            f"{counted(self.tried, 'training problem')} that it tried; allowing for luck, expect "
            f"{self.expected_accuracy:.0%} ({self.low:.0%} to {self.high:.0%}) on others like them"
        )
        if self.test_accuracy is not None:
            said += (
                f", against {self.test_accuracy:.0%} on the test problems of {self.test_benchmarks}"
            )
        if self.all_fit:
            return f"{said}. It was sure to be picked, as every eligible strategy fits in the bank."
        again = "again " if self.rank else ""
        chance = f"{self.chance_in_bank:.0%} chance of being picked {again}on fresh problems"
        return f"{said}. It has a {chance}."


@dataclass(frozen=True)
class Stability:
    prospects: Sequence[Prospect]  # the bank in order, then the others, likeliest first
    problems: int
    coverage: float
    gain_over_random: Estimate
    problems_to_settle: int | None

    @classmethod
    def of(cls, reader: Reader) -> Self | None:
        """For the reader's one run, if it has learned a bank."""
        if not (found := _assessed(reader, with_bank=True)):
            return None
        return cls(gain_over_random=Estimate(*found.pop("gain_over_random")), **found)

    def findings(self) -> Iterator[str]:
        size, eligible = sum(bool(each.rank) for each in self.prospects), len(self.prospects)
        gain, low, high = (100 * value for value in self.gain_over_random)
        if size == eligible:
            yield (
                "Every eligible strategy is in the bank, so each was sure to be picked, and "
                "selection chose only their order."
            )
        else:
            # Where strategies may all be alike, the lower end comes near zero from either side.
            finding = "is expected to beat" if round(low, 1) > 0 else "cannot be told from"
            yield (
                f"The bank {finding} {size} of the {eligible:,} eligible strategies drawn at "
                f"random: it should hold a right certificate on {self.coverage:.0%} of new "
                f"problems, a gain of {gain:+z.1f} points ({low:+z.1f} to {high:+z.1f})."
            )
        banked = [each for each in self.prospects if each.rank]
        if tested := next((each.test_benchmarks for each in banked if each.test_benchmarks), None):
            yield f"Test accuracy is that of a strategy's certificates on {tested}."
        if any(each.test_accuracy is None for each in banked):
            yield (
                "A strategy has a test accuracy only if it ran on every test problem. A rule for "
                "stopping early leaves it the harder ones, which would not be a fair comparison."
            )
        if eligible > 1:
            needed = self.problems_to_settle
            many = f"about {needed:,}" if needed else f"over {SIZES[-1]:,}"
            if needed and needed <= self.problems:
                many = f"no more than its {self.problems:,}"
            yield (
                f"To settle the first pick, giving it an {SETTLED_CHANCE:.0%} chance of being "
                f"within {100 * SETTLED_WITHIN:.0f} points of the best strategy, would take {many} "
                f"training problems. This run had {self.problems:,}."
            )


def prospects_of(reader: Reader) -> Sequence[Prospect]:
    """Quicker than a whole `Stability`."""
    prospects: Sequence[Prospect] = _assessed(reader).get("prospects", ())
    return prospects


def _assessed(reader: Reader, *, with_bank: bool = False) -> Record:
    if not reader.column("select seq from bank_frozen where learned"):
        return {}
    trials: dict[str, dict[str, bool]] = {}
    for trial in reader.rows("select * from trials order by problem"):
        trials.setdefault(trial["strategy"], {})[trial["problem"]] = trial["solved"]
    contenders = [
        Contender(row["strategy"], row["turns"], row["source_problem"], trials[row["strategy"]])
        for row in reader.rows("select * from strategies where fate in ('banked', 'outranked')")
    ]
    bank = reader.column("select strategy from bank order by rank")
    key = repr(([file.read_bytes() for file in CODE], contenders, bank, with_bank))
    found = remembered(key, partial(assess, contenders, bank, with_bank))
    tested = {row["strategy"]: row for row in reader.rows(TEST_ACCURACIES)}
    prospects = [
        Prospect(
            **each | {"all_fit": len(bank) == len(contenders)} | tested.get(each["strategy"], {})
        )
        for each in found["prospects"]
    ]
    return dict(found, prospects=prospects)


def assess(contenders: Sequence[Contender], bank: Sequence[str], with_bank: bool = True) -> Record:
    """The fields of a `Stability`, as JSON: its prospects, and maybe those about the whole bank."""
    import numpy as np

    from queries.explain.posterior import Posterior

    ordered = sorted(contenders, key=lambda each: (each.turns, each.name))  # as ties are broken
    names = [each.name for each in ordered]
    problems = {p: n for n, p in enumerate(sorted({p for each in ordered for p in each.solved}))}
    # A strategy is eligible only because it solved its source, so that success is no evidence.
    cells = [
        (number, problems[problem], solved)
        for number, each in enumerate(ordered)
        for problem, solved in each.solved.items()
        if problem != each.source
    ]
    posterior = Posterior(cells, len(ordered), len(problems))
    figures = np.vstack(
        [
            posterior.accuracy.mean(axis=0),
            np.quantile(posterior.accuracy, [0.025, 0.975], axis=0),
            posterior.chance_in_bank(len(bank)),
        ]
    )
    ranks = {name: rank for rank, name in enumerate(bank, 1)}
    prospects = [
        Prospect(c.name, ranks.get(c.name), fmean(c.solved.values()), len(c.solved), *row)
        for c, row in zip(ordered, figures.T.tolist(), strict=True)
    ]
    prospects.sort(key=lambda each: (each.rank or len(names), -each.chance_in_bank))
    found = {"prospects": list(map(asdict, prospects))}
    if not with_bank:
        return found
    ours, at_random = posterior.coverage([names.index(name) for name in bank])
    gain = ours - at_random
    chances = posterior.chances_of_a_good_first_pick(SIZES, SETTLED_WITHIN)
    enough = (size for size, chance in zip(SIZES, chances, strict=True) if chance >= SETTLED_CHANCE)
    return found | {
        "problems": len(problems),
        "coverage": float(ours.mean()),
        "gain_over_random": [float(gain.mean()), *np.quantile(gain, [0.025, 0.975]).tolist()],
        "problems_to_settle": next(enough, None),
    }


def stability_table(reader: Reader, format: Format) -> Table:
    name = reader.runs[0].name
    if not (stability := Stability.of(reader)):
        raise BadInput(
            f"Run {name!r} has picked no bank: it uses none, loads one, or is still learning. "
            "Name one that has with --run."
        )
    if format.is_data:
        gain, low, high = stability.gain_over_random
        whole = {"bank_gain": gain, "bank_gain_low": low, "bank_gain_high": high}
        settle = {"problems_to_settle": stability.problems_to_settle}
        return Table.of([asdict(each) | whole | settle for each in stability.prospects])
    shown = sum(bool(each.rank) for each in stability.prospects) + OTHERS_SHOWN
    rows = [
        {
            "strategy": each.strategy,
            "rank": each.rank,
            "tried": each.tried,
            "training": f"{100 * each.training_accuracy:.0f}",
            "expected": f"{100 * each.expected_accuracy:.0f} "
            f"[{100 * each.low:.0f}–{100 * each.high:.0f}]",
            "test": "–" if each.test_accuracy is None else f"{100 * each.test_accuracy:.0f}",
            "chance in bank": f"{each.chance_in_bank:.0%}",
        }
        for each in stability.prospects
    ]
    notes = list(stability.findings())
    if rows[shown:]:
        notes.append(f"And {len(rows) - shown:,} less likely: --format csv or json gives them all.")
    title = f"Run {name!r}: each eligible strategy's accuracy in percent [95% interval]"
    return Table.of(rows[:shown], title, *notes)
