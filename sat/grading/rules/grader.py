"""What every grader provides."""

from abc import ABC, abstractmethod

from sat.grading.algebra import Algebra
from sat.grading.final import Statement
from sat.problems.problem import Problem


class BuiltInGrader(ABC):
    """One benchmark's way of reading answers and comparing them."""

    def __init__(self, algebra: Algebra) -> None:
        self.algebra = algebra

    @abstractmethod
    def read(self, problem: Problem, statement: Statement) -> str | None:
        """The answer stated, None to look elsewhere, or `DECLINED` if the reply hedges."""

    async def same(self, problem: Problem, one: str, other: str) -> bool:
        """Whether a vote counts two answers as the same."""
        return one == other

    async def correct(self, problem: Problem, answer: str, gold: str) -> bool:
        return await self.same(problem, gold, answer)

    def keeps_whole(self, gold: str, answer: str) -> bool:
        """Whether `answer`, read from a reply that gives the gold, is still all of the gold."""
        return True

    @staticmethod
    def objection(gold: str, answer_type: str | None) -> str | None:
        """Why no reply could match this gold, and what to write instead."""
        return None
