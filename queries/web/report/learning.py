"""How the bank came about: the lineage of strategies, their trials, and the reasons for each."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from string import digits

from queries.explain.strategies import StrategyExplainer
from queries.store.reader import Reader, Record

GRID_PROBLEMS = 100
GRID_CELLS = 8_000
LONGEST_ID = 18


@dataclass
class Branch:
    strategy: Record
    children: list["Branch"] = field(default_factory=list)

    def walk(self) -> Iterator[Record]:
        yield self.strategy
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True)
class Family:
    """All that descends from the initial strategy by way of one source problem."""

    problem: str
    branches: list[Branch]

    @cached_property
    def fates(self) -> Counter[str]:
        return Counter(row["fate"] for branch in self.branches for row in branch.walk())


class Learning:
    def __init__(self, reader: Reader) -> None:
        explainer = StrategyExplainer(reader)
        self.strategies = explainer.strategies
        self.picks = {pick["strategy"]: pick for pick in explainer.picks}
        self.loaded = any(pick["decided_by"] == "loaded" for pick in self.picks.values())
        self.fates = Counter(row["fate"] for row in self.strategies.values())
        self.roots = [row for row in self.strategies.values() if row["source_problem"] is None]
        self.trials = {
            name: {trial["problem"]: trial for trial in trials}
            for name, trials in explainer.trials.items()
            if trials
        }
        self.training = reader.rows(
            "select benchmark, problem from problems where split = 'train' order by problem"
        )
        self.columns = sorted(self.training, key=self._first_covered)[:GRID_PROBLEMS]
        self.passed_over = sorted(set(self.trials) - set(self.picks), key=self._merit)
        self.rivals = self.passed_over[: GRID_CELLS // max(len(self.columns), 1)]

    def families(self) -> list[Family]:
        branches = {name: Branch(row) for name, row in self.strategies.items()}
        tops: dict[str, list[Branch]] = defaultdict(list)
        for branch in branches.values():
            source, parent = branch.strategy["source_problem"], branch.strategy["parent"]
            if parent in branches and self.strategies[parent]["source_problem"] is not None:
                branches[parent].children.append(branch)
            elif source is not None:
                tops[source].append(branch)
        return [Family(problem, tops[problem]) for problem in sorted(tops)]

    def short(self, problem: str) -> str:
        """An id without the beginning and end that all the training problems' ids share."""
        ids = [row["problem"] for row in self.training]
        if max(map(len, ids)) <= LONGEST_ID or len(ids) < 2:
            return problem
        head = _shared_start(ids)
        tail = _shared_start([id.removeprefix(head)[::-1] for id in ids])[::-1]
        own = problem.removeprefix(head).removesuffix(tail) or problem
        return own if len(own) <= LONGEST_ID else f"{own[:5]}…{own[6 - LONGEST_ID :]}"

    def _first_covered(self, problem: Record) -> int:
        """In this order the greedy picks form a staircase."""
        picks = self.picks.values()
        ranks = (p["rank"] for p in picks if problem["problem"] in (p["new_problems"] or ()))
        return int(next(ranks, len(picks) + 1))

    def _merit(self, name: str) -> tuple[int, str]:
        return -sum(trial["solved"] for trial in self.trials[name].values()), name


def _shared_start(ids: list[str]) -> str:
    """The prefix that all share, less any digits at its end, so that no number is cut."""
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*ids, strict=False))
    return "".join(letters[0] for letters in shared).rstrip(digits)
