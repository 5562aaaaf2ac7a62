"""The graders `exact` and `bbeh`, whose answers are words."""

import re

from sat.grading.final import Statement, first_sentence
from sat.grading.rules.grader import BuiltInGrader
from sat.grading.words import bare
from sat.problems.problem import Problem

_ABBREVIATED = re.compile(
    r"\b(?:[A-Z]|St|Dr|Mrs?|Ms|Mt|Jr|vs|Prof|[ap]\.m|Jan|Feb|Aug|Sept?|Oct|Nov|Dec)$"
)
_LONGEST_BARE_REPLY = 200


class Exact(BuiltInGrader):
    """Equal but for letter case, spacing, Markdown, quotation marks and a final full stop."""

    def read(self, problem: Problem, statement: Statement) -> str | None:
        text = statement.text
        if statement.form == "closing" and len(text) > _LONGEST_BARE_REPLY:
            return None
        return bare(text if statement.form == "box" else sentence_of(text)) or None

    async def same(self, problem: Problem, one: str, other: str) -> bool:
        return bare(one) == bare(other)

    async def correct(self, problem: Problem, answer: str, gold: str) -> bool:
        # A gold of several sentences is shortened as a reply that repeats it would be.
        shortened = self.read(problem, Statement(gold, "label")) or gold
        return await self.same(problem, gold, answer) or await self.same(problem, shortened, answer)


class Bbeh(Exact):
    """The comparison published with BIG-Bench Extra Hard."""

    def read(self, problem: Problem, statement: Statement) -> str | None:
        answer = super().read(problem, statement)
        # "(b) Paris" chooses (b), unless it goes on to another option.
        if answer and (option := re.fullmatch(r"(\([a-z]\))[ :](?!.*\([a-z]\)).*", answer)):
            return option[1]
        return answer

    async def same(self, problem: Problem, one: str, other: str) -> bool:
        a, b = (bare(answer).replace(", ", ",") for answer in (one, other))
        if a == b:
            return True
        for option, letter in ((a, b), (b, a)):
            if len(option) == 3 and option[0] == "(" and option[2] == ")":
                return option[1] == letter
        return (
            _equal_as_floats(a, b)
            or a.replace("'", "") == b.replace("'", "")
            or f"[{a}]" == b
            or f"[{b}]" == a
        )

    async def correct(self, problem: Problem, answer: str, gold: str) -> bool:
        return await super().correct(problem, answer, gold) or answer == f"{bare(gold)}?"


def sentence_of(text: str) -> str:
    """The first sentence, unless its full stop may be that of an initial or a title."""
    sentence = first_sentence(text)
    return text if _ABBREVIATED.search(sentence) else sentence


def _equal_as_floats(one: str, other: str) -> bool:
    try:
        return float(one) == float(other)
    except ValueError:
        return False
