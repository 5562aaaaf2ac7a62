"""The graders `math`, `matharena` and `units`, for which equal values are the same answer."""

import re
from fractions import Fraction

from sat.grading.cues import MAX_STATEMENT_CHARS
from sat.grading.final import Statement
from sat.grading.notation import bracketed, items, number, tidy
from sat.grading.prose import WORDS
from sat.grading.quantities import same_quantity, same_unit, unit_of
from sat.grading.rules.choice import listed_options, named_letter
from sat.grading.rules.grader import BuiltInGrader
from sat.grading.rules.truth import TRUTH, leading_verdict, read_truth
from sat.grading.values import DECIMAL_COMMA, NAME, read_gold, read_value, simplest
from sat.problems.problem import LETTERS, Problem

_WITH_UNIT = re.compile(r"([-\d./]+)(?:[mgshLJNVWAKΩ](?:/[sh])?(?:\^\{[23]\})?)")
_WORDS = re.compile(r"[^\W\d_]{4}[^\\\d^+=]*|yes|no")
_IN_A_BASE = re.compile(r"(\d+)_\{?(\d+)\}?")
_LONGEST_LIST = 30
_ASKS_FOR_PERCENT = re.compile(r"(?<!\d )per ?cent|(?<![\d\\])(?<!\d )\\?%|百分", re.I)
ASKS_FOR_ORDER = re.compile(
    r"(?<!any )\border\b(?! to| does)|\b(?:sort|arrange|rank|respectively|sequence)|顺序|排序", re.I
)


class Math(BuiltInGrader):
    def read(self, problem: Problem, statement: Statement) -> str | None:
        # Sets of maths problems often include a few that ask for a letter, or a yes or no.
        if not statement.text.isdigit():
            if verdict := leading_verdict(statement):
                return verdict
            options = listed_options(problem.text)
            if options and (letter := named_letter(statement, options)):
                return letter
        return read_value(statement, problem.text)

    async def correct(self, problem: Problem, answer: str, gold: str) -> bool:
        if answer == gold:
            return True
        if "=" in gold and (wanted := equation(gold)):
            name, given = wanted.partition("=")[0].strip(), equation(answer)
            if given and "(" not in name + given.partition("=")[0]:  # f(x) = 3x is y = 3x
                return given == wanted or await self.algebra.equal(wanted, given)
            if not given and not NAME.fullmatch(name):
                return False  # The line x + y = 0 is not the number 0.
            answer = simplest(answer)
        gold = read_gold(gold)
        if TRUTH.fullmatch(gold):
            return read_truth(Statement(answer, "box")) == read_truth(Statement(gold, "box"))
        if (gold in LETTERS) != (answer in LETTERS):  # an option's letter, and perhaps its value
            values = {
                letter: read_value(Statement(option, "phrase"), "") or option
                for letter, option in zip(LETTERS, listed_options(problem.text), strict=False)
            }
            gold, answer = values.get(gold, gold), values.get(answer, answer)
        if DECIMAL_COMMA.fullmatch(answer) and "," not in gold:
            answer = answer.replace(",", ".")
        return await self.same(problem, gold, answer)

    async def same(self, problem: Problem, one: str, other: str) -> bool:
        return await self._equal(one, other, problem.text)

    async def _equal(self, one: str, other: str, question: str) -> bool:
        if one.isdigit() and other.isdigit():
            return one.lstrip("0") == other.lstrip("0")
        if one == other or _spelling(one) == _spelling(other):
            return True
        if len(one) == len(other) == 1:
            return False
        if (a_base := _IN_A_BASE.fullmatch(one)) and (b_base := _IN_A_BASE.fullmatch(other)):
            return a_base.groups() == b_base.groups()  # The LaTeX parser drops the base.
        if min(len(bracketed(one)[1]), len(bracketed(other)[1])) > 1 and "\\pm" not in one + other:
            return await self._same_collection(one, other, question)
        one, other = _beside(one, other), _beside(other, one)
        if ("=" in one) != ("=" in other):
            return False
        if one.endswith("%") != other.endswith("%"):
            plain, percentage = (other, one) if one.endswith("%") else (one, other)
            return await self._same_percentage(plain, percentage[:-1], question)
        one, other = one.removesuffix("%"), other.removesuffix("%")
        a, b = number(one), number(other)
        if a is not None and b is not None:
            rounded = len(one) != len(other) or ("." in one) != ("." in other)
            return a == b or (rounded and (self._close(one, a, b) or self._close(other, b, a)))
        if _WORDS.fullmatch(one.lower()) or _WORDS.fullmatch(other.lower()):
            return False
        for decimal, shown, expression in ((one, a, other), (other, b, one)):
            if shown is not None and "." in decimal:
                value = await self.algebra.value(expression)
                if value is not None and self._close(decimal, shown, Fraction(value)):
                    return True
        return await self.algebra.equal(one, other)

    @staticmethod
    def objection(gold: str, answer_type: str | None) -> str | None:
        if len(gold) > MAX_STATEMENT_CHARS or "\n\n" in gold.replace("\\noindent", "").strip():
            return "it reads like a worked solution. Give the final answer alone"
        return None

    def _close(self, decimal: str, shown: Fraction, value: Fraction) -> bool:
        """Whether a decimal of six or more significant digits is a non-decimal value, rounded."""
        whole, point, places = decimal.lstrip("-").partition(".")
        if not point or len((whole + places).lstrip("0")) < 6 or len(places) < 4:
            return False
        return abs(shown - value) <= max(Fraction(1, 2 * 10 ** len(places)), abs(value) / 10**15)

    async def _same_percentage(self, plain: str, digits: str, question: str) -> bool:
        """Golds give 35% as 35 about as often as 0.35. But 0.5 is a half, unless asked as a %."""
        value = number(digits)
        if value is not None and await self._equal(plain, str(value / 100), question):
            return True
        in_percent = value is None or abs(value) > 1 or _ASKS_FOR_PERCENT.search(question)
        return bool(in_percent) and await self._equal(plain, digits, question)

    async def _same_collection(self, one: str, other: str, question: str) -> bool:
        (brackets, ones), (other_brackets, others) = bracketed(one), bracketed(other)
        used = {brackets, other_brackets} - {""}
        # Around two values, brackets tell intervals apart. Around more, only sets from the rest.
        if len(ones) != len(others) or (len(used) > 1 and (len(ones) == 2 or "{}" in used)):
            return False
        in_order = bool(used - {"{}"} or ASKS_FOR_ORDER.search(question))
        in_order = in_order or ("=" in one) != ("=" in other)
        in_order = in_order or all(map(DECIMAL_COMMA.fullmatch, (one, other)))
        for item in ones:
            for candidate in others[: 1 if in_order else _LONGEST_LIST]:
                if await self._equal(item, candidate, question):
                    others.remove(candidate)
                    break
            else:
                return False
        return True


class MathArena(Math):
    """As `math`, but a decimal must agree to within 1e-10, absolutely and relatively."""

    def _close(self, decimal: str, shown: Fraction, value: Fraction) -> bool:
        return "." in decimal and abs(shown - value) * 10**10 < min(Fraction(1), abs(value))


class Units(Math):
    """As `math`, but an answer keeps its unit, which must suit the gold's where both give one."""

    def read(self, problem: Problem, statement: Statement) -> str | None:
        value = super().read(problem, statement)
        unit = value and unit_of(f"{statement.text} {statement.after}", value)
        return f"{value} {unit}" if unit else value

    async def correct(self, problem: Problem, answer: str, gold: str) -> bool:
        value = read_gold(answer)
        given, wanted = unit_of(answer, as_plain(value)), unit_of(gold, as_plain(read_gold(gold)))
        if given and wanted and not same_unit(given, wanted):
            return same_quantity(gold, answer, problem.text)
        return await Math(self.algebra).correct(problem, value if given else answer, gold)

    async def same(self, problem: Problem, one: str, other: str) -> bool:
        return await self.correct(problem, one, other)


def equation(text: str) -> str | None:
    """The text, tidied, if it is one equation with a variable on its left, and nothing else."""
    text = tidy(text)
    left, *right = text.split("=")
    has_variable = re.search(r"[a-zA-Z]", re.sub(r"\\[a-z]+", "", left))
    alone = len(items(text)) == 1 and not WORDS.search(text) and "\\approx" not in text
    return text if len(right) == 1 and has_variable and alone else None


def as_plain(value: str) -> str:
    """Where a plain value is expected, `m + n = 5` means 5, and so does `5m`."""
    left, equals, right = map(str.strip, value.rpartition("="))
    is_curve = right == "0" and re.search("[a-z]", left) and re.search("[-+]", left)
    if equals and len(items(value)) == 1 and not is_curve:
        value = simplest(right)
    return measure[1] if (measure := _WITH_UNIT.fullmatch(value)) else value


def _spelling(value: str) -> list[str]:
    """Letter case means nothing in words, but R - r is not r - R."""
    return (value if re.search(r"[-+*/^=\\]", value) else value.casefold()).split()


def _beside(value: str, other: str) -> str:
    plain = "=" not in other if "=" in value else number(other) is not None
    return as_plain(value) if plain else value
