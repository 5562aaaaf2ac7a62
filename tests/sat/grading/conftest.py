import asyncio
from collections.abc import Callable, Iterator
from typing import NamedTuple

import pytest

from sat.grading.graders import Graders
from sat.problems.problem import GraderName, Problem


class Grade(NamedTuple):
    answer: str | None
    correct: bool | None


@pytest.fixture(scope="session")
def graders() -> Iterator[Graders]:
    """One worker for every test, since starting it takes longer than all of them."""
    graders = asyncio.run(Graders().__aenter__())
    yield graders
    asyncio.run(graders.__aexit__())


@pytest.fixture(scope="session")
def grade(graders: Graders) -> Callable[..., Grade]:
    def grade(
        reply: str,
        gold: str | None,
        grader: GraderName = "math",
        *,
        question: str = "Tom has 3 boxes of 25 apples. How many apples is that?",
        options: tuple[str, ...] = (),
        answer_type: str | None = None,
        cut_off: bool = False,
    ) -> Grade:
        problem = Problem("test", "1", question, gold, grader, options, answer_type)
        answer = graders.extract(problem.without_gold, reply, cut_off=cut_off)
        return Grade(answer, asyncio.run(graders.score(problem, answer)))

    return grade
