import asyncio
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sat.grading.graders import Graders
from sat.problems.problem import Problem

Grader = Callable[..., Any]


@pytest.mark.parametrize(
    ("gold", "given", "correct"),
    [
        ("025", "25", True),
        ("1234567", r"1\,234\,567", True),
        ("2500000", "2.5 million", True),
        ("0.00012", r"1.2 \times 10^{-4}", True),
        ("-7/2", r"-3\tfrac12", True),
        ("1/3", "0.333333", True),
        ("1/3", "0.33", False),
        ("1/3", r"\frac{1}{3} \approx 0.33", True),
        ("1/2", "1/2 or 0.5", True),
        ("1000000", "1000000.4", False),
        ("0.35", r"35\%", True),
        ("35", "35 percent", True),
        ("35%", "3.5%", False),
        ("12", r"12\,\mathrm{m/s}", True),
        ("12", "12m", True),
        ("2x", "2", False),
        ("5", "five", True),
        ("1", "one hundred", False),
        ("10", "10 to 12", False),
        ("2", "2 hours 30 minutes", False),
        ("5 feet 3 inches", "5 ft 3 in", True),
        ("5 feet 3 inches", "3 feet 5 inches", False),
        ("2 hours 30 minutes", "2 hours and 30 minutes", True),
        ("R - r", "r - R", False),
        (r"\frac{m}{M}", r"\frac{M}{m}", False),
        ("sqrt(2)", r"\sqrt{2}", True),
        ("pi/2", "π/2", True),
        ("-5", "- 5", True),
        ("101_2", "101_{2}", True),
        ("101_2", "101_3", False),
        ("12", "m + n = 12", True),
        ("100!", "100!", True),
        ("120", "5!", True),
        ("5", "5!", False),
        (r"2\sqrt{2}", "√8", True),
        (r"2\sqrt{2}", "2*sqrt(2)", True),
        (r"\sqrt{2}", "1.414214", True),
        (r"\sqrt{2}", "1.41", False),
        (r"\frac{\pi}{2}", "π/2", True),
        (r"\ln 4", "2 ln(2)", True),
        (r"3+4i", "4i + 3", True),
        ("3^{2025}", "3^{2025} + 1", False),
        ("3^{2025}", r"3 \cdot 9^{1012}", True),
        (r"\sqrt{2}/10^{80}", r"\sqrt{3}/10^{80}", False),
        ("0", r"\sqrt{8} - 2\sqrt{2}", True),
        ("1", "9^{9^{9^{9}}}", False),
        ("x^2 + 2x + 1", "(x+1)^2", True),
        ("y = 2x + 3", "y = 3 + 2x", True),
        ("x^2 + y^2 = 1", "x + y = 1", False),
        ("x = 2, y = 3", "y = 3, x = 2", True),
        ("x = 2, y = 3", "x = 3, y = 2", False),
        ("2, 3", r"x = 3 \text{ or } x = 2", True),
        ("2, 3", "2", False),
        ("2, 3", "2, 3, 4", False),
        (r"1 \pm \sqrt{2}", r"1 + \sqrt{2}, 1 - \sqrt{2}", True),
        ("(1,250)", "(1, 250)", True),
        ("(1, 2)", "(2, 1)", False),
        ("[0, 1)", "[0, 1]", False),
        (r"(-\infty, 0) \cup (1, 2)", "(1, 2) ∪ (-∞, 0)", True),
        (r"\begin{pmatrix} 1 \\ 1/2 \end{pmatrix}", r"\begin{bmatrix}1\\0.5\end{bmatrix}", True),
        (r"\text{Evelyn}", "evelyn", True),
        ("listen", "silent", False),
        ("Yes", "Yes, for all 3 cases", True),
        ("4:30", "4:30", True),
        ("4:30", "4:15", False),
    ],
)
def test_math_compares_values(grade: Grader, gold: str, given: str, correct: bool) -> None:
    assert grade(f"So \\boxed{{{given}}}.", gold).correct is correct
    assert grade(f"Answer: {given}", gold).correct is correct


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.fractions(max_denominator=999), st.integers(1, 9))
def test_every_spelling_of_a_fraction_is_that_fraction(
    grade: Grader, value: Fraction, factor: int
) -> None:
    top, bottom = value.numerator * factor, value.denominator * factor
    for spelling in (f"{top}/{bottom}", f"$\\dfrac{{{top}}}{{{bottom}}}$", f"x = {top} / {bottom}"):
        assert grade(f"Answer: {spelling}", str(value)) == (str(value), True)
        assert not grade(f"Answer: {spelling}", str(value + 1)).correct


def test_millions_are_the_unit_when_the_question_says_so(grade: Grader) -> None:
    assert grade("Answer: $66 million", "66", question="What is it, in millions?").correct


def test_matharena_wants_ten_digits_and_joins_boxes(grade: Grader) -> None:
    assert not grade("Answer: 0.333333", r"\frac13", "matharena").correct
    assert grade("Answer: 0.333333333333", r"\frac13", "matharena").correct
    assert grade(r"$\boxed{\sqrt2}$ and $\boxed{-1}$", r"-1, \sqrt{2}", "matharena").correct


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Answer: (B) dark red", "B"),
        ("Answer: b) dark red", "B"),
        ("Answer: Option B, a colour", "B"),
        ("Answer: <B>", "B"),
        ("Answer: Dark red.", "B"),
        ("Answer: It is dark red", "B"),
        ("Answer: 75", "C"),
        ("Answer: $75.00", "C"),
        ("Answer: (D) A or B", "D"),
        ("Answer: A or B", "D"),
        ("Answer: A because nothing else fits", "A"),
        ("The correct option is (B), not (C).", "B"),
        ("B is correct.", "B"),
        ("(B) dark red\n\nIt is the colour of old brick.", "B"),
        ("(A) is too light.\n(B) is too dark.\nNothing fits well.", None),
        ("Answer: (A) red or (B) dark red", None),
        ("Answer: B, C", None),
        ("Answer: B/C", None),
        ("Answer: E", None),
        ("Answer: <letter>", None),
        ("Answer: None of the above", None),
        ("It is not (B).", None),
        ("A guess would not help.", None),
    ],
)
def test_choice_reads_a_letter_or_an_options_text(
    grade: Grader, reply: str, answer: str | None
) -> None:
    options = ("red", "dark red", "$75 each", "A or B")
    assert grade(reply, "B", "choice", options=options) == (answer, answer == "B")


@pytest.mark.parametrize("grader", ["choice", "math"])
def test_options_may_be_spelled_out_in_the_question(grade: Grader, grader: str) -> None:
    question = "What is half a turn?\nA) $0$\nB) $\\pi$\nC) $2\\pi$"
    assert grade("Answer: π", "B", grader, question=question).correct
    assert grade("Answer: (B) π", "B", grader, question=question) == ("B", True)
    assert not grade("Answer: 0", "B", grader, question=question).correct


@pytest.mark.parametrize(
    ("answer_type", "gold", "given", "correct"),
    [
        ("float", "100.0", "104 J", True),
        ("float", "100.0", "104.1", False),
        ("float", "-2.0", "-1.93", True),
        ("float", "0.0", "0.0001", False),
        ("float", "3.54e-07", "3.5 x 10^-7 C", True),
        ("float", "1.57", r"\frac{\pi}{2}", True),
        ("float", "0.23", "23%", True),
        ("float", "1.0", "[1, 2]", False),
        ("integer", "7", "7.4", True),
        ("integer", "100", "101", False),
        ("list of integer", "[4, 1, 2]", "[1, 2, 4]", True),
        ("list of integer", "[1, 2]", "(1, 2)", True),
        ("list of integer", "[1, 2]", "[1, 2, 2]", False),
        ("list of integer", "[1, 2]", "[0, 2] or [1, 2]", False),
        ("list of float", "[0.333, 0.25]", "[1/3, 1/4]", True),
        ("bool", "True", "Yes, it converges", True),
        ("bool", "False", "False", True),
        ("bool", "False", "It is not known", False),
        ("bool", "True", "True or false", False),
        ("option", "(b)", "(b) it diverges", True),
        ("option", "(b)", "(a) or (b)", False),
        (None, "2.5", "2.55", True),
    ],
)
def test_theoremqa_compares_by_answer_type(
    grade: Grader, answer_type: str | None, gold: str, given: str, correct: bool
) -> None:
    assert grade(f"Answer: {given}", gold, "theoremqa", answer_type=answer_type).correct is correct


@pytest.mark.parametrize(
    ("grader", "gold", "reply", "correct"),
    [
        ("bbeh", "(E)", "Answer: e", True),
        ("bbeh", "E", "Answer: **(E)** the last one", True),
        ("bbeh", "(E)", "Answer: (E) or (A)", False),
        ("bbeh", "404.0", "The final answer is: $\\boxed{404}$.", True),
        ("bbeh", "no, yes", "The answer is: No,Yes.\nThat is all.", True),
        ("bbeh", "no, yes", "Answer: yes, no", False),
        ("bbeh", "no, no, no", "Answer: No, no, no.", True),
        ("bbeh", "[emma, lily]", "Answer: Emma, Lily", True),
        ("bbeh", "[emma, lily]", "Answer: ['emma', 'lily']", True),
        ("bbeh", "7", "Answer: 7. That thought swaps two words.", True),
        ("bbeh", "why", "Answer: why?", True),
        ("bbeh", "> ) ]", "Answer: > ) ]", True),
        ("bbeh", "[]", "Answer: []", True),
        ("exact", "St. Louis", 'Answer: "St.  louis".', True),
        ("exact", "Café", "Cafe\u0301", True),
        ("exact", "Paris", "Answer: Paris\nThis answer is easy to check.", True),
        ("exact", "Paris", "Answer: not Paris", False),
        ("exact", "025", "Answer: 25", False),
    ],
)
def test_text_graders(grade: Grader, grader: str, gold: str, reply: str, correct: bool) -> None:
    assert grade(reply, gold, grader).correct is correct


@pytest.mark.parametrize("gold", ["1/4", "3", None])
def test_equivalent_answers_pool_whatever_the_gold(graders: Graders, gold: str | None) -> None:
    answers = ["3", "0.25", r"\sqrt{9}", "1/4", "2^{-2}", "A", "A", "B"]
    problem = Problem("test", "1", "?", gold, "math")

    assert asyncio.run(graders.group(problem, answers)) == [0, 1, 0, 1, 1, 5, 5, 7]
