"""Whether a run is being resumed with the experiment that it was started from."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import fields, replace
from itertools import islice, zip_longest

from ledger.errors import BadInput
from replays.outcomes import GradeChange
from replays.recording.setup import Setup
from sat.display import counted
from sat.experiment.changes import changed_settings, result_settings
from sat.problems.problem import Problem

MOST_SHOWN = 8


def check_unchanged(name: str, before: Setup, after: Setup, *, moved: bool, fork: str) -> None:
    if changes := list(islice(_changes(before, after, moved=moved), MOST_SHOWN)):
        lines = [f"Run {name!r} was started from a different experiment:"]
        lines += [f"  {change}" for change in changes]
        if all(".base_url: " in change or ".query." in change for change in changes):
            lines.append("If the same server only moved, add --moved.")
        lines += ["Undo the change, or pay only for what changed with:", f"  {fork}"]
        raise BadInput("\n".join(lines))


def check_grades(name: str, changes: Sequence[GradeChange], *, fork: str) -> None:
    """A run never mixes two graders' opinions."""
    if changes:
        raise BadInput(
            f"Today's graders would change {counted(len(changes), 'grade')} of run {name!r}, such "
            f"as that of {changes[0].path}. To go on, with every reply graded anew:\n  {fork}"
        )


def _changes(before: Setup, after: Setup, *, moved: bool) -> Iterator[str]:
    for key, old, new in changed_settings(
        *(result_settings(setup.experiment, moved=moved) for setup in (before, after))
    ):
        yield f"{key}: {old} → {new}"
    if before.bank != after.bank:
        yield "evaluate.bank: its contents changed"
    for name, template in after.prompts.items():
        if before.prompts.get(name, template) != template:
            yield f"prompts.{name}: its text changed"
    graders = {benchmark.name: benchmark.grader for benchmark in before.experiment.benchmarks}
    regraded = {b.name for b in after.experiment.benchmarks if b.grader != graders.get(b.name)}
    for split, old_problems, new_problems in (
        ("training", before.problems.train, after.problems.train),
        ("test", before.problems.test(), after.problems.test()),
    ):
        pairs = zip_longest(old_problems, new_problems)
        if pair := next((pair for pair in pairs if _differ(*pair, regraded)), None):
            yield f"{split} problems: {_problem_change(*pair)}"


def _differ(old: Problem | None, new: Problem | None, regraded: Container[str]) -> bool:
    """Which grader is inferred may change with a release, and the recorded one then stands."""
    if old and new and new.benchmark not in regraded:
        new = replace(new, grader=old.grader)
    return old != new


def _problem_change(old: Problem | None, new: Problem | None) -> str:
    if old and new and (old.benchmark, old.id) == (new.benchmark, new.id):
        field = next(f.name for f in fields(old) if getattr(old, f.name) != getattr(new, f.name))
        return f"the {field} of {old.id!r} in {old.benchmark} changed"
    was, now = (f"{p.id!r} of {p.benchmark}" if p else "nothing" for p in (old, new))
    return f"the set or its order changed (first difference: {was} → {now})"
