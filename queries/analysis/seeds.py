"""Pooling runs that differ only in seed.

A problem's score is its mean over the seeds, as it is over repeats. A copy of a run adds no
evidence, so it narrows no interval.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

from ledger.sweeps import SEEDS, canonical, cell_name, spelled
from queries.analysis.statistics import Stratum
from queries.store.reader import Reader

if TYPE_CHECKING:
    from sat.core.sameness import Design, Difference

EQUAL_VOTE = "equal_cost:"  # before a method's name, it names the vote that costs as much
Key = tuple[str, str]  # a benchmark, and the id of one of its problems
Scored = dict[Key, float]


class Variant(NamedTuple):
    """Runs that differ only in seed. `settings` tells it from the variants beside it.

    If it looks like another seed of some run but was not pooled with it, `unlike` names that run
    and `differences` says why.
    """

    name: str
    runs: tuple[str, ...]
    settings: dict[str, Any]
    unlike: str | None = None
    differences: Sequence["Difference"] = ()


class Sample(NamedTuple):
    """Each problem's mean score, the most answers that a score rests on, and any groups."""

    scores: Scored
    repeats: int
    groups: Mapping[Key, str]

    def strata(self) -> dict[str, Stratum]:
        """By benchmark, for those that have a score."""
        groups, related = self.groups, defaultdict(list)
        for key in groups.keys() & self.scores.keys():
            related[key[0], groups[key]].append(self.scores[key])
        units = Counter((k[0], score, 1) for k, score in self.scores.items() if k not in groups)
        units.update((name, fmean(scores), len(scores)) for (name, _), scores in related.items())
        strata: dict[str, Counter[tuple[float, float]]] = defaultdict(Counter)
        for (benchmark, score, size), count in sorted(units.items()):
            strata[benchmark][round(score, 12), size] += count
        return dict(strata)


class Scores:
    """The `scores` view, in which `best_member` and each vote of equal cost are methods too."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.setups = {row["run"]: row for row in reader.rows("select * from setup")}
        self._by_method = cache(self._read_all)

    def read(self, method: str, *, complete: bool = False) -> dict[str, Scored]:
        """By run. With `complete`, it has only the problems that have all their repeats."""
        view = "equal_votes" if method.startswith(EQUAL_VOTE) else "scores"
        return self._by_method(view, complete)[method.removeprefix(EQUAL_VOTE)]

    def _read_all(self, view: str, complete: bool) -> dict[str, dict[str, Scored]]:
        found: dict[str, dict[str, Scored]] = defaultdict(lambda: defaultdict(dict))
        for row in self.reader.rows(
            f"""select run, benchmark, method, method = 'member:' || best_member as is_best,
                       list(problem) as problems, list(score) as scores
                from {view} left join oracle using (run, benchmark) join setup using (run)
                where score is not null and ({view}.repeats = setup.repeats or not $complete)
                group by run, benchmark, method, is_best""",
            complete=complete,
        ):
            keys = ((row["benchmark"], problem) for problem in row["problems"])
            scored = dict(zip(keys, row["scores"], strict=True))
            for method in row["method"], *(["best_member"] if row["is_best"] else []):
                found[method][row["run"]] |= scored
        return found

    def pooled(self, runs: Sequence[str], by_run: Mapping[str, Scored]) -> Sample:
        first = runs[0]
        return pool([by_run[r] for r in runs], self.setups[first]["repeats"], self._groups[first])

    def design(self, run: str) -> "Design":
        from sat.core.sameness import Design  # slow to import, and one run's results never need it

        return Design.of(self.reader.ledger.run(run))

    def seeds(self, run: str) -> tuple[int, int]:
        experiment = json.loads(self.setups[run]["experiment"])
        learning = (experiment.get("learn") or {}).get("seed")
        return experiment["seed"], experiment["seed"] if learning is None else learning

    @cached_property
    def _groups(self) -> dict[str, dict[Key, str]]:
        groups: dict[str, dict[Key, str]] = defaultdict(dict)
        for row in self.reader.rows("select * from problem_groups"):
            groups[row["run"]][row["benchmark"], row["problem"]] = row["group"]
        return groups


def pool(runs: Sequence[Scored], repeats: int, groups: Mapping[Key, str]) -> Sample:
    """Seeds that gave the very same scores count once towards the size of the sample."""
    if len(runs) == 1:
        return Sample(runs[0], repeats, groups)
    scores = defaultdict(list)
    for run in runs:
        for key, score in run.items():
            scores[key].append(score)
    different = max(1, len({frozenset(run.items()) for run in runs if run}))
    return Sample({key: fmean(each) for key, each in scores.items()}, repeats * different, groups)


def gains(first: Sample, second: Sample) -> Sample:
    """The second less the first, on the problems that both have."""
    both = (key for key in first.scores if key in second.scores)
    differences = {key: second.scores[key] - first.scores[key] for key in both}
    repeats = min(first.repeats, second.repeats)
    return Sample(differences, repeats, {**second.groups, **first.groups})


def shown_value(setting: Any) -> str:
    return "–" if setting is None else setting if isinstance(setting, str) else spelled(setting)


@dataclass
class _Alike:
    """Runs that may be pooled, with the first one's design and the swept settings of them all."""

    design: "Design"
    swept: dict[str, Any]
    runs: list[str] = field(default_factory=list)

    @property
    def grader_revisions(self) -> dict[str, Any]:
        facts = self.design.facts
        return {key: facts[key].value for key in facts if key.startswith("revision of graders.")}

    def is_swept_apart(self, other: "_Alike") -> bool:
        both = self.swept.keys() & other.swept.keys()
        return any(canonical(self.swept[key]) != canonical(other.swept[key]) for key in both)

    def differences(self, other: "_Alike") -> list["Difference"]:
        return [each for each in self.design.differences(other.design) if each.key not in SEEDS]


def variants(scores: Scores, runs: Sequence[str]) -> list[Variant]:
    """The runs, with those that differ only in seed put together."""
    if len(runs) == 1:
        return [Variant(runs[0], tuple(runs), {})]
    by_id = scores.reader.ledger.notes()
    notes = {run.name: by_id[run.id] for run in scores.reader.runs}
    sets: list[_Alike] = []
    for name in runs:
        settings = json.loads(notes[name].settings or "{}")
        new = _Alike(scores.design(name), {k: settings[k] for k in settings if k not in SEEDS})
        home = next((s for s in sets if not (s.is_swept_apart(new) or s.differences(new))), new)
        if home is new:
            sets.append(new)
        home.swept |= new.swept
        home.runs.append(name)

    found, homes = [], []
    for number, alike in enumerate(sets):
        reason = _why_not_pooled(scores, alike, sets[:number])
        is_seeded = len(set(map(scores.seeds, alike.runs))) > 1
        for kept in [_without_copies(scores, alike.runs)] if is_seeded else zip(alike.runs):
            name = "+".join(kept)
            found.append(Variant(name, tuple(kept), {"run": name}, *reason))
            homes.append(alike)
    swept = [alike.swept for alike in homes]
    sweep, *others = {notes[run].sweep for variant in found for run in variant.runs}
    if sweep and not others and len(set(map(canonical, swept))) == len(found):
        found = [
            variant._replace(name=cell_name(sweep, whole), settings=varied)
            for variant, whole, varied in zip(found, swept, _varied(swept), strict=True)
        ]
    if not any(key.startswith("graders") for key in found[0].settings):
        # Figures from two revisions of a grader cannot be compared, so each names its own.
        revisions = _varied([alike.grader_revisions for alike in homes])
        for variant, its_own in zip(found, revisions, strict=True):
            variant.settings.update(its_own)
    return found


def _varied(settings: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each of these, with only the keys in which they do not all agree."""
    keys = dict.fromkeys(key for each in settings for key in each)
    varied = [key for key in keys if len({canonical(each.get(key)) for each in settings}) > 1]
    return [{key: each.get(key) for key in varied} for each in settings]


def _why_not_pooled(
    scores: Scores, alike: _Alike, earlier: Sequence[_Alike]
) -> tuple[str | None, list["Difference"]]:
    """The most similar of the earlier runs that have other seeds, and how it differs."""
    candidates = (
        (other.runs[0], other.differences(alike))
        for other in earlier
        if not other.is_swept_apart(alike)
        and set(map(scores.seeds, other.runs)) != set(map(scores.seeds, alike.runs))
    )
    return min(candidates, key=lambda each: len(each[1]), default=(None, []))


def _without_copies(scores: Scores, runs: Sequence[str]) -> list[str]:
    """A copy has the seeds of another run, and no score that the other lacks."""

    def is_within(run: str, other: str) -> bool:
        setup = scores.setups[run]
        methods = [*setup["methods"], *(f"member:{name}" for name in setup["team"])]
        scored = (scores.read(method, complete=True) for method in methods)
        return scores.seeds(run) == scores.seeds(other) and all(
            by_run[run].items() <= by_run[other].items() for by_run in scored
        )

    kept: list[str] = []
    for run in runs:
        if not any(is_within(run, other) for other in kept):
            kept = [*(other for other in kept if not is_within(other, run)), run]
    return kept
