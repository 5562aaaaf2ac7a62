"""TheoremQA's grader, whose rule depends on the type of the answer."""

import re
from fractions import Fraction

from sat.grading.final import DECLINED, Statement
from sat.grading.notation import items, number, tidy
from sat.grading.rules.choice import listed_options, read_choice
from sat.grading.rules.maths import Math, as_plain
from sat.grading.rules.truth import TRUTH, read_truth
from sat.grading.values import read_value
from sat.problems.problem import Problem

ANSWER_TYPES = ("bool", "option", "integer", "float", "list of integer", "list of float")
_TOLERANCE = Fraction(4, 100)
_OPTION = re.compile(r"\(?([a-z])\)?", re.I)
_LIST = re.compile(r"\[([^\[\]]*)\]")


class TheoremQa(Math):
    def read(self, problem: Problem, statement: Statement) -> str | None:
        if not (kind := problem.answer_type):
            return super().read(problem, statement)
        if kind == "bool":
            return read_truth(statement)
        if kind == "option":
            return _read_option(statement, problem.text)
        if kind.startswith("list") and (lists := _LIST.findall(tidy(statement.text))):
            if len(set(lists)) > 1 and " or " in statement.text:
                return DECLINED
            values = (read_value(Statement(item, "box"), "") for item in items(lists[-1]))
            return f"[{', '.join(filter(None, values))}]"
        return read_value(statement, problem.text)

    async def correct(self, problem: Problem, answer: str, gold: str) -> bool:
        kind = problem.answer_type or _type_of(gold)
        if kind == "bool":
            return read_truth(Statement(answer, "box")) == read_truth(Statement(gold, "box"))
        if kind == "option":
            return answer.strip("()").upper() == gold.strip("()").upper()
        golds = _numbers(gold) or []
        given = _elements(answer) if kind.startswith("list") else [answer]
        if len(given) != len(golds):
            return False
        values = [value for item in given if (value := await self._value(item)) is not None]
        if len(values) != len(golds):
            return False
        pairs = zip(sorted(values), sorted(golds), strict=True)
        if kind.endswith("integer"):
            return all(round(value) == wanted for value, wanted in pairs)
        if answer.endswith("%") and _near(values[0] / 100, golds[0]):
            return True
        return all(_near(value, wanted) for value, wanted in pairs)

    @staticmethod
    def objection(gold: str, answer_type: str | None) -> str | None:
        kind = answer_type or _type_of(gold)
        if kind not in ANSWER_TYPES:
            return f"its answer_type is {kind!r}. Use one of: {', '.join(ANSWER_TYPES)}"
        if kind in ("bool", "option"):
            usable = _type_of(gold) == kind
        else:
            numbers = _numbers(gold) or []
            usable = len(numbers) == 1 or (bool(numbers) and kind.startswith("list"))
        return None if usable else f"it is not of type {kind}. Correct it, or its answer_type"

    async def _value(self, text: str) -> Fraction | None:
        text = as_plain(text).removesuffix("%")
        if (plain := number(text)) is not None:
            return plain
        if not re.search(r"\d|\\|^e$", text):
            return None
        value = await self.algebra.value(text)
        return None if value is None else Fraction(value)


def _near(value: Fraction, gold: Fraction) -> bool:
    return abs(value - gold) <= abs(gold) * _TOLERANCE


def _type_of(gold: str) -> str:
    if TRUTH.fullmatch(gold):
        return "bool"
    if _OPTION.fullmatch(gold):
        return "option"
    kind = "integer" if re.fullmatch(r"[-\d\[\], ]+", gold) else "float"
    return f"list of {kind}" if gold.startswith("[") else kind


def _elements(text: str) -> list[str]:
    bracketed = re.fullmatch(r"(?:[(\[]|\\?\{)(.*?)(?:[)\]]|\\?\})", text)
    return items(bracketed[1] if bracketed else text)


def _numbers(gold: str) -> list[Fraction] | None:
    values = [number(item) for item in _elements(gold)]
    return None if None in values else [value for value in values if value is not None]


def _read_option(statement: Statement, question: str) -> str | None:
    """The options are in the question, lettered in lower case."""
    capitals = re.sub(r"(?<!\w)\([a-f]\)", lambda option: option[0].upper(), statement.text)
    return read_choice(statement._replace(text=capitals), listed_options(question))
