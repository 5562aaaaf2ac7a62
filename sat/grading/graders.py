"""Grading: find a reply's final answer, then compare it by the benchmark's own rule."""

from collections.abc import Awaitable, Sequence
from functools import partial
from typing import Self

from sat.grading.algebra import Algebra, TooHard
from sat.grading.cues import MAX_STATEMENT_CHARS
from sat.grading.final import final_answer
from sat.grading.own import GraderCode, GraderPool
from sat.grading.reasoning import without_reasoning
from sat.grading.rules.auto import Auto
from sat.grading.rules.choice import Choice
from sat.grading.rules.grader import BuiltInGrader
from sat.grading.rules.maths import Math, MathArena, Units
from sat.grading.rules.text import Bbeh, Exact
from sat.grading.rules.theoremqa import TheoremQa
from sat.problems.problem import GraderName, Problem

RULES: dict[GraderName, type[BuiltInGrader]] = {
    "auto": Auto,
    "math": Math,
    "matharena": MathArena,
    "units": Units,
    "theoremqa": TheoremQa,
    "choice": Choice,
    "bbeh": Bbeh,
    "exact": Exact,
}


class Graders:
    """Every grader, and the worker processes that they need. Use it with `async with`."""

    def __init__(self) -> None:
        self._algebra = Algebra()
        self._rules = {name: rule(self._algebra) for name, rule in RULES.items()}
        self._pools: dict[GraderCode, GraderPool] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._algebra.close()
        for pool in self._pools.values():
            pool.close()

    def pool(self, code: GraderCode) -> GraderPool:
        if code not in self._pools:
            self._pools[code] = GraderPool(code)
        return self._pools[code]

    def extract(self, problem: Problem, text: str, *, cut_off: bool) -> str | None:
        """A reply that was `cut_off` at the token limit counts only answers that it completed."""
        if problem.is_open:
            return without_reasoning(text).strip() or None
        read = partial(self._rules[problem.rule].read, problem)
        return final_answer(text, read, cut_off=cut_off)

    async def score(self, problem: Problem, answer: str | None) -> bool | None:
        """Whether the answer is right, or None if the problem has no gold."""
        if problem.gold is None:
            return None
        rule = self._rules[problem.rule]
        if answer is None:
            return False
        for gold in (problem.gold, *problem.other_golds):
            if answer == gold or await _settled(rule.correct(problem, answer, gold)):
                return True
            if not gold.isalnum() and answer == self.echo(problem, gold):
                return True
        return False

    async def group(self, problem: Problem, answers: Sequence[str]) -> list[int]:
        """For each answer, the index of the first in its group. The gold plays no part.

        An answer must equal every member of a group. Otherwise "5" would link "5 km" to "5 m".
        """
        if problem.is_open:
            return list(map(answers.index, answers))
        rule = self._rules[problem.rule]
        groups: list[list[str]] = []
        for answer in dict.fromkeys(answers):
            for group in groups:
                for member in group:
                    if not await _settled(rule.same(problem, member, answer)):
                        break
                else:
                    group.append(answer)
                    break
            else:
                groups.append([answer])
        firsts = {answer: answers.index(group[0]) for group in groups for answer in group}
        return [firsts[answer] for answer in answers]

    def objection(self, problem: Problem, gold: str) -> str | None:
        """Why a reply that ends with "Answer: " and this gold might not be marked right."""
        rule = self._rules[problem.rule]
        if objection := rule.objection(gold, problem.answer_type):
            return objection
        if gold.isalnum() and len(gold) < MAX_STATEMENT_CHARS // 2:
            return None
        if (answer := self.echo(problem, gold)) and rule.keeps_whole(gold, answer):
            return None
        read = f"is read as {answer[:60]!r}" if answer else "gives no answer"
        return f"a reply that ends with it {read}. Give a short answer, on one line"

    def echo(self, problem: Problem, gold: str) -> str | None:
        """What is read from a reply that gives the gold in the form that the prompt asks for."""
        return self.extract(problem, f"Answer: {gold}", cut_off=False)


async def _settled(comparison: Awaitable[bool]) -> bool:
    """If SymPy gives up on one item of a list, the rest are not tried."""
    try:
        return await comparison
    except TooHard:
        return False
