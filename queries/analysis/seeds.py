"""Pooling runs that differ only in seed.

A problem's score is its mean over seeds, as over repeats, so the problem stays the unit of every
interval and test. Only different outcomes are evidence: a copy of a run adds none.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from ledger.sweeps import SEEDS, canonical, cell_name, spelled
from queries.analysis import statistics
from queries.store.reader import Reader
from sat.experiment.changes import result_settings

Key = tuple[str, str]  # a benchmark and one of its problems


class Variant(NamedTuple):
    """Runs that differ only in seed. `settings` tells it from the variants beside it."""

    name: str
    runs: tuple[str, ...]
    settings: dict[str, Any]


class Sample(NamedTuple):
    """Each problem's mean score, and how many different answers that may rest on."""

    scores: dict[Key, float]
    repeats: int

    def strata(self, benchmarks: Iterable[str]) -> list[statistics.Stratum]:
        """One for each of these benchmarks, empty if it has no score."""
        strata: dict[str, Counter[float]] = defaultdict(Counter)
        for (benchmark, _), score in self.scores.items():
            strata[benchmark][round(score, 12)] += 1
        return [strata[benchmark] for benchmark in benchmarks]


class Scores:
    """The `scores` view, with `best_member` as a method too. Each method is read once."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.setups = {row["run"]: row for row in reader.rows("select * from setup")}
        self._read: dict[tuple[str, bool], dict[str, dict[Key, float]]] = {}

    def of(self, run: str, method: str, *, complete: bool = False) -> dict[Key, float]:
        """With `complete`, only the problems that have all their repeats."""
        if (method, complete) not in self._read:
            by_run = self._read[method, complete] = defaultdict(dict)
            for row in self.reader.rows(
                """select run, benchmark, list(problem) as problems, list(score) as scores
                   from scores left join oracle using (run, benchmark) join setup using (run)
                   where method = if($method = 'best_member', 'member:' || best_member, $method)
                     and score is not null and (scores.repeats = setup.repeats or not $complete)
                   group by run, benchmark""",
                method=method,
                complete=complete,
            ):
                keys = ((row["benchmark"], problem) for problem in row["problems"])
                by_run[row["run"]].update(zip(keys, row["scores"], strict=True))
        return self._read[method, complete][run]

    def pooled(self, runs: Sequence[str], method: str, *, complete: bool = False) -> Sample:
        each = [self.of(run, method, complete=complete) for run in runs]
        return pool(each, self.setups[runs[0]]["repeats"])

    def variants(self, runs: Sequence[str]) -> list[Variant]:
        if len(runs) == 1:
            return [Variant(runs[0], tuple(runs), {})]
        designs, alike = _designs(self.reader), defaultdict(list)
        for run in runs:
            alike[designs[run]].append(run)
        notes = self.reader.ledger.notes()
        cells = {run.name: notes[run.id] for run in self.reader.runs if notes[run.id].sweep}
        groups: list[list[str]] = []
        for group in alike.values():
            seeded = len(set(map(self._seeds, group))) > 1
            groups += [self._without_copies(group)] if seeded else [[run] for run in group]
        sweeps = {cells[run].sweep if run in cells else None for g in groups for run in g}
        if len(sweeps) == 1 and (sweep := sweeps.pop()):
            settings = [_without_seeds(cells[group[0]].settings) for group in groups]
            if len(set(map(canonical, settings))) == len(groups):
                return _of_sweep(sweep, groups, settings)
        names = ["+".join(group) for group in groups]
        return [Variant(n, tuple(g), {"run": n}) for n, g in zip(names, groups, strict=True)]

    def _seeds(self, run: str) -> tuple[int, int]:
        experiment = json.loads(self.setups[run]["experiment"])
        seed = experiment["seed"]
        return seed, experiment.get("learn", {}).get("seed", seed)

    def _without_copies(self, runs: Sequence[str]) -> list[str]:
        """A copy has the seeds of another run, and no score that the other lacks."""

        def is_within(run: str, other: str) -> bool:
            setup = self.setups[run]
            methods = [*setup["methods"], *(f"member:{name}" for name in setup["team"])]
            return self._seeds(run) == self._seeds(other) and all(
                self.of(run, m, complete=True).items() <= self.of(other, m, complete=True).items()
                for m in methods
            )

        kept: list[str] = []
        for run in runs:
            if not any(is_within(run, other) for other in kept):
                kept = [*(other for other in kept if not is_within(other, run)), run]
        return kept


def pool(runs: Sequence[Mapping[Key, float]], repeats: int) -> Sample:
    """Seeds that gave the very same scores count once towards the size of the sample."""
    scores = defaultdict(list)
    for run in runs:
        for key, score in run.items():
            scores[key].append(score)
    different = len({frozenset(run.items()) for run in runs if run})
    return Sample({key: fmean(each) for key, each in scores.items()}, repeats * max(different, 1))


def gains(first: Sample, second: Sample) -> Sample:
    """The second less the first, on the problems that both have."""
    both = (key for key in first.scores if key in second.scores)
    differences = {key: second.scores[key] - first.scores[key] for key in both}
    return Sample(differences, min(first.repeats, second.repeats))


def shown_value(setting: Any) -> str:
    return "–" if setting is None else setting if isinstance(setting, str) else spelled(setting)


def _designs(reader: Reader) -> dict[str, str]:
    """All that bears on each run's results, but for its seeds."""
    from sat.experiment.spec import Experiment  # slow to import, and one run never needs it

    designs = {}
    for row in reader.rows(
        """select run, experiment, prompts, bank, edits, redo, parent.edited, parent.redone, (
               select sum(hash(split, benchmark, id, gold, grader, options, text_ids))
               from problem_added where run = run_started.run
           ) as problems
           from run_started"""
    ):
        run, experiment = row.pop("run"), Experiment.model_validate_json(row.pop("experiment"))
        settings = result_settings(experiment, moved=False)
        for table in (settings, settings["learn"] or {}):
            table.pop("seed", None)
        designs[run] = canonical([settings, experiment.methods, row])
    return designs


def _without_seeds(settings: str | None) -> dict[str, Any]:
    return {key: value for key, value in json.loads(settings or "{}").items() if key not in SEEDS}


def _of_sweep(sweep: str, groups: list[list[str]], settings: list[dict[str, Any]]) -> list[Variant]:
    """Each is named so that a command can select it."""
    keys = dict.fromkeys(key for each in settings for key in each)
    varied = [key for key in keys if len({canonical(each.get(key)) for each in settings}) > 1]
    return [
        Variant(cell_name(sweep, each), tuple(group), {key: each.get(key) for key in varied})
        for group, each in zip(groups, settings, strict=True)
    ]
