"""A resume or a fork keeps the wording that was recorded, unless the user has changed it.

A new release's defaults must not stop a resume, nor make a fork pay again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from replays.recording.setup import Setup
from sat.grading.kinds import kind_of
from sat.grading.own import RUBRIC_PREFIX
from sat.problems.problem import AnswerFormat, Problem


def keeping_wording(before: Setup, after: Setup, *, and_graders: bool = False) -> Setup:
    """Which grader is inferred may change with a release too. A run that is resumed keeps that."""
    replaced = {*before.experiment.prompts, *after.experiment.prompts}
    replaced |= {name for name in before.prompts if name.startswith(RUBRIC_PREFIX)}
    kept = {name: text for name, text in before.prompts.items() if name not in replaced}
    prompts, problems = {**after.prompts, **kept}, KeptFormats(before, after, and_graders)
    return replace(after, prompts=prompts, problems=problems, switches=before.switches)


class KeptFormats:
    """The problems of `after`. Those that `before` had are asked to end as they were there."""

    def __init__(self, before: Setup, after: Setup, and_graders: bool) -> None:
        self._problems, self._grading, self._and_graders = (
            after.problems,
            _grading(after),
            and_graders,
        )
        grading = _grading(before)
        self._formats: dict[int, tuple[AnswerFormat, str]] = {
            hash((p.statement, grading[p.benchmark])): (p.answer_format, p.grader)
            for problems in (before.problems.train, before.problems.test())
            for p in problems
        }
        self.train: Sequence[Problem] = list(map(self._kept, after.problems.train))
        self.test_sizes, self.left_out = after.problems.test_sizes, after.problems.left_out

    def test(self) -> Iterator[Problem]:
        return map(self._kept, self._problems.test())

    def _kept(self, problem: Problem) -> Problem:
        key = hash((problem.statement, self._grading[problem.benchmark]))
        ending, grader = self._formats.get(key, (problem.answer_format, problem.grader))
        # The reflector is shown answers as their grader spells them, so one that suits stays.
        suits = grader == "exact" and kind_of(problem.gold or "") == "text"
        kept = grader if self._and_graders or suits else problem.grader
        return replace(problem, answer_format=ending, grader=kept)


def _grading(setup: Setup) -> dict[str, tuple[str | None, str]]:
    return {each.name: (each.grader, each.response) for each in setup.experiment.benchmarks}
