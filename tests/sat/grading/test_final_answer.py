import asyncio
import time
from collections.abc import Callable
from typing import Any

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sat.grading.graders import Graders
from sat.problems.problem import Problem
from tests.sat.grading.hostile import PIECES, TEMPLATES, grade_every_way

Grader = Callable[..., Any]


@pytest.mark.parametrize(
    "reply",
    [
        "Answer: 75",
        "**Answer:** $75.",
        "**Final Answer**: **75**",
        "ANSWER: 075",
        "Final answer - 75 ✅",
        "Answer: ７５",
        "Answer: seventy-five apples",
        "The answer isn't 12; it's 75.",
        "\\boxed{12}\nActually, I miscounted: the total is 75.",
        "\\boxed{75}, not \\boxed{12}",
        "Answer: 75.00 dollars",
        "Answer: 75 apples in 3 boxes",
        "Answer: $75/hour",
        "Answer: 3 * 25 = 75",
        "Answer: 3 boxes x 25 apples = 75 apples",
        "Answer: 75 (3 * 25)",
        "Answer: 75 (rounded to 2 places)",
        "Answer: 75, because 75 / 3 = 25",
        "Answer: x ≈ 75",
        "Answer: Tom has 75 apples in his 3 boxes.",
        "Answer:\n\n75",
        "Answer:\n- 75",
        "Answer:\n1. 75",
        "Answer:\n75. That is all.",
        "\\boxed{75}\nAgent 1 got \\boxed{40}, which is wrong.",
        "\\boxed{75}\nAgent 2's answer is $\\boxed{40}$.",
        "Answer: 75\n\nAgent 1 answer: 40",
        "Agent 1 answer: 75",
        "Agent 1 got \\boxed{75}, and I agree.",
        "Answer: <75>",
        "Answer: <number>75</number>",
        "Answer: 75\nAnswer: <number>",
        "<answer>75</answer>",
        '{"reasoning": "3 boxes", "answer": "75"}',
        "### Final Answer\n\\[\n75\n\\]",
        "The answer is:\n\\begin{align*}\nn &= 75\n\\end{align*}",
        "The answer is 75. Indeed 75 / 25 = 3.",
        "The answer to this question is therefore 75!",
        "Agent 1's answer is 12, but that drops a box. Answer: 75",
        "Answer: 75\n\nAgent 1's answer is 12.",
        "Answer: 75\nMy previous answer was off. If the answer is 12, a box is lost.",
        "Answer: 75\nAgent 2 says 12, but that is wrong.",
        "Answer: 12\nWait, that's wrong. There are 75 apples.",
        "Answer: First take 2 boxes.\nThey hold 50, and one more holds 25.\nSo there are 75.",
        "\\boxed{75}. This answer is consistent with 2 others.",
        "\\boxed{12}, or so I thought.\n\\boxed{\\boxed{75}}",
        "$\\boxed 75$",
        "\\fbox{75}",
        "\\boxed{75}\nPut the result in \\boxed{}.",
        "<think>\\boxed{12}</think>75",
        "It may be \\boxed{12}.</think>There are 75.",
        "Answer: 75<think>Answer: 12</think>",
        "3 * 25 = 75\n#### 75",
        "With 3 boxes of 25, Tom has 75 apples.\n\nI hope this helps!",
        "Of the 90 we guessed, **75** are there after 2 counts.",
    ],
)
def test_the_final_answer_is_found(grade: Grader, reply: str) -> None:
    assert grade(reply, "75") == ("75", True)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "Answer:",
        "Answer: <number>",
        "Answer: [your answer here]",
        "Answer: ...",
        "Answer: either 74 or maybe 75",
        "It could be 74, or perhaps 75.",
        "\\boxed{75}\nAnswer: I cannot tell.",
        "The answer is not 75.",
        "So 75 is wrong.",
        "That makes 75, and then we",
        "Adding them gives 75, so the remaining part",
        "\\boxed{75}, no: \\boxed{7",
        "<think>Answer: 75",
        "I agree with Agent 75.",
    ],
)
def test_no_answer_is_guessed(grade: Grader, reply: str) -> None:
    assert grade(reply, "75") == (None, False)


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Answer: 75\nLet me say that again. Tom has 3", "75"),
        ("So \\boxed{75}", "75"),
        ("The answer is 75. To check, 3", "75"),
        ("Answer: 75", None),
        ("So far there are 75.", None),
    ],
)
def test_a_cut_off_reply_counts_only_a_completed_answer(
    grade: Grader, reply: str, answer: str | None
) -> None:
    assert grade(reply, "75", cut_off=True) == (answer, answer is not None)


def test_without_a_gold_nothing_is_right_or_wrong(grade: Grader) -> None:
    assert grade("Answer: 75", None) == ("75", None)
    assert grade("Hm.  ...", None, "choice") == (None, None)


@pytest.mark.parametrize(
    "unit", ["9", " ", "{", "\\boxed{", "\\boxed{}", "answer is ", "1,", "a ", "Answer: (", "\n"]
)
def test_the_largest_reply_is_graded_at_once(grade: Grader, unit: str) -> None:
    reply = "Answer: " + unit * (8_000_000 // len(unit))
    started = time.process_time()

    assert not grade(reply, "75").correct
    assert not grade(reply, "B", "choice", options=("red", "blue")).correct
    assert time.process_time() - started < 2


def test_boxes_joined_by_words_are_one_answer(grade: Grader) -> None:
    assert grade(r"$x = \boxed{3}$ and $y = \boxed{8}$", "3, 8").correct
    assert not grade(r"$y = \boxed{3}$ and $x = \boxed{8}$", "x = 3, y = 8").correct


@pytest.mark.parametrize(
    ("reply", "answer", "gold"),
    [
        ("Answer: 2 or 3", "2, 3", "2, 3"),
        (r"It is \boxed{2} or \boxed{3}.", "2, 3", "2, 3"),
        ("Answer: 7", "7", "7"),
        ("Answer: Yes, all 7 do", "Yes", "Yes"),
    ],
)
def test_the_gold_has_no_say_in_what_the_answer_is(
    graders: Graders, reply: str, answer: str, gold: str
) -> None:
    for each in ("2", "2, 3", "7", "Yes", "B"):
        problem = Problem("b", "1", "?", each, "math")
        assert graders.extract(problem, reply, cut_off=False) == answer
        assert asyncio.run(graders.score(problem, answer)) is (each == gold)


SOUP = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@settings(max_examples=60)
@given(st.sampled_from(TEMPLATES), SOUP | st.text(), SOUP, st.booleans())
def test_any_reply_gets_a_grade(
    graders: Graders, template: str, words: str, other: str, cut_off: bool
) -> None:
    asyncio.run(grade_every_way(graders, template.replace("@", words), other, cut_off=cut_off))
