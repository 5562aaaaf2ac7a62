"""A resume or a fork keeps the wording that was recorded, unless the user has changed it.

A new release's defaults must not stop a resume, nor make a fork pay again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from replays.recording.setup import Setup
from sat.grading.kinds import kind_of
from sat.grading.own import RUBRIC_PREFIX
from sat.problems.problem import AnswerFormat, Problem
from sat.problems.spec import SELECTING


def keeping_wording(before: Setup, after: Setup) -> Setup:
    replaced = {*before.experiment.prompts, *after.experiment.prompts}
    replaced |= {name for name in before.prompts if name.startswith(RUBRIC_PREFIX)}
    kept = {name: text for name, text in before.prompts.items() if name not in replaced}
    prompts, problems = {**after.prompts, **kept}, KeptFormats(before, after)
    return replace(after, prompts=prompts, problems=problems, switches=before.switches)


class KeptFormats:
    """The problems of `after`. Those that `before` had are asked to end as they were there."""

    def __init__(self, before: Setup, after: Setup) -> None:
        self._problems, self._answering = after.problems, _answering(after)
        answering = _answering(before)
        self._formats: dict[int, tuple[AnswerFormat, str]] = {
            hash((p.statement, answering[p.benchmark])): (p.answer_format, p.grader)
            for problems in (before.problems.train, before.problems.test())
            for p in problems
        }
        self.train: Sequence[Problem] = list(map(self._kept, after.problems.train))
        self.test_sizes, self.left_out = after.problems.test_sizes, after.problems.left_out

    def test(self) -> Iterator[Problem]:
        return map(self._kept, self._problems.test())

    def _kept(self, problem: Problem) -> Problem:
        key = hash((problem.statement, self._answering[problem.benchmark]))
        ending, grader = self._formats.get(key, (problem.answer_format, problem.grader))
        # The reflector is shown answers as their grader spells them, so one that suits stays.
        if grader == "exact" != problem.grader and kind_of(problem.gold or "") == "text":
            problem = replace(problem, grader="exact")
        return replace(problem, answer_format=ending)


def _answering(setup: Setup) -> dict[str, str]:
    return {
        b.name: b.model_dump_json(exclude={"name", *SELECTING}) for b in setup.experiment.benchmarks
    }
