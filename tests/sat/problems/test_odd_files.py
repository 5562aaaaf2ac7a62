"""Files that are odd in one row or one habit. Each is read rightly, or its advice works."""

import asyncio
import json
from collections import Counter
from pathlib import Path

import pytest

from ledger.errors import BadInput
from sat.grading.graders import Graders
from sat.problems.spec import Benchmark
from sat.problems.splits import draw_splits

ODD = Path(__file__).with_name("odd")


def lines(*rows):
    return "\n".join(row if isinstance(row, str) else json.dumps(row) for row in rows)


def accepted(problem, *replies):
    async def grade():
        async with Graders() as graders:
            answers = {reply: graders.extract(problem, reply, cut_off=False) for reply in replies}
            return [reply for reply in replies if await graders.score(problem, answers[reply])]

    return asyncio.run(grade())


def check(problem, right, wrong):
    right, wrong = ([f"Answer: {each}" for each in own.split(" | ")] for own in (right, wrong))
    assert accepted(problem, *right, *wrong) == right


@pytest.mark.parametrize(
    ("name", "keys", "right", "wrong"),
    [
        ("aliases_column_ignored", {}, "Istanbul | Constantinople", "Rome"),
        (
            "list_gold_with_bracketed_remarks",
            {"answer_list": "all"},
            "Sum (cost), Sum (value)",
            "Sum (cost)",
        ),
        ("messages_column", {}, "42", "6"),
        (
            "one_multi_letter_gold",
            {},
            "AD | DA | d, a | A and D | A & D | (A) 2, (D) 7 | **A, D**. | options A and D"
            " | ['A', 'D']",
            "A | D | ABD | A or D | B, D",
        ),
        ("option_cell_with_b_bracket", {}, "D | $7(50 b)$", "B"),
        ("quoted_gold_ending_in_dots", {}, '"And Then Some..."', "Nile"),
        ("text_and_answer", {}, "Yes", "No"),
        ("word_label_as_gold", {}, "True", "Uncertain"),
    ],
)
def test_an_odd_layout_is_read_and_graded(load, name, keys, right, wrong):
    check(load(str(ODD / f"{name}.jsonl"), **keys)[0], right, wrong)


def test_real_replies_about_code_are_graded_as_values(load):
    for problem in load(str(ODD / "grading_cases.jsonl")):
        case = json.loads(problem.row)
        assert bool(accepted(problem, case["reply"])) is case["correct"], case


def test_code_problems_are_sent_to_the_code_preset(load):
    path = str(ODD / "code_problem_without_gold.jsonl")
    with pytest.raises(BadInput, match="sat init --preset code"):
        load(path)

    [problem] = load(path, grader="tests", response="open")
    assert (problem.gold, json.loads(problem.row)["entry_point"]) == (None, "twice")


def test_a_table_with_no_header_is_told_so_first(load):
    with pytest.raises(
        BadInput, match=r"line 1: this looks like no header row, so set header = false"
    ):
        load("p.csv", "What is 1 + 1?,2\nWhat is 2 + 1?,3")


def test_a_file_of_blank_golds_is_to_be_filled_in(load):
    with pytest.raises(BadInput, match=r"Fill in the right answer.*all 3 rows"):
        load("p.jsonl", lines(*({"problem": text, "answer": ""} for text in "abc")))


def test_a_gold_that_is_an_object_is_compared_whole_once_named(load):
    with pytest.raises(BadInput, match='name "answer" there'):
        load("p.jsonl", lines({"problem": "q", "answer": {"x": 1, "y": "Up"}}))

    [problem] = load("p.jsonl", columns={"answer": "answer"})
    check(problem, "{'y': 'Up', 'x': 1}", '{"x": 1, "y": "up"}')


@pytest.mark.parametrize(
    ("gold", "right", "wrong"),
    [
        (
            "5 km",
            "5 | 5 km | 5 kilometres | 5000 m | 5 km in all | 5km",
            "5 m | 5m | five m | 5 km/h | 6 km",
        ),
        (r"5\sqrt{2} \text{ cm}", r"5\sqrt{2} | 5\sqrt{2} cm", r"5\sqrt{2} m"),
        ("12", "12 | 12 hours | 12 apples | x = 12", "13 hours"),
        (r"\$18", "18 | 18 dollars", "18 cents"),
    ],
)
def test_math_keeps_units_where_any_gold_has_one(load, gold, right, wrong):
    rows = lines({"problem": "a", "answer": gold}, {"problem": "b", "answer": "1 kg"})
    problem = load("p.jsonl", rows, grader="math")[0]

    check(problem, right, wrong)
    assert problem.answer_format == "math"


@pytest.mark.parametrize(
    "cells",
    [{"answer": "D, A"}, {"answer": ["A", "D"]}, {"answer": ["w", "z"]}, {"label": [0, 3]}],
)
def test_several_right_options_may_be_named_in_any_way(load, cells):
    row = {"question": "a", "options": ["w", "x", "y", "z"]} | cells
    one = {"label": 1} if "label" in cells else {"answer": "B"}
    several, single = load("p.jsonl", lines(row, row | one | {"question": "b"}))

    assert (several.gold, single.answer_format) == ("AD", "choices")
    check(single, "B | x", "A, B")
    check(load("p.jsonl", answer_list="any")[0], "A | D", "B")


def test_options_are_shuffled_where_one_letter_is_right_too_often(load, notes):
    path = str(ODD / "right_option_first_in_19_of_20.json")
    problems, in_order = load(path), load(path, shuffle=False)

    def right(problem):
        return problem.options["ABCD".index(problem.gold)]

    assert max(Counter(problem.gold for problem in problems).values()) <= 10
    assert list(map(right, problems)) == list(map(right, in_order))
    assert "the right option is A in 19 of 20 rows, so the options are shuffled" in notes[1]


def test_shuffling_leaves_options_that_speak_of_the_others_true(load):
    def rows(last):
        row = {"choices": ["x", "y", "z", last], "answer": "C"}
        return lines(*(row | {"question": f"q{n}"} for n in range(30)))

    pinned = load("p.jsonl", rows("None of the above"))

    assert {problem.options[3] for problem in pinned} == {"None of the above"}
    assert {problem.gold for problem in pinned} == {"A", "B", "C"}
    assert {problem.gold for problem in load("p.jsonl", rows("Both A and B"))} == {"C"}


def test_options_that_are_about_even_keep_their_order(load):
    rows = (
        {"question": f"q{n}", "choices": ["x", "y"], "answer": "AABAB"[n % 5]} for n in range(300)
    )
    assert {problem.options for problem in load("p.jsonl", lines(*rows))} == {("x", "y")}


@pytest.mark.parametrize(
    ("odd", "left_out"),
    [
        ({"question": "odd", "choices": ["x", "y"], "answer": None}, 1),
        ({"question": "odd", "choices": ["x", "y"], "answer": 2}, 1),
        ({"question": "q0", "choices": ["x", "y"], "answer": 1}, 2),
        ('{"question": "cut sho', 1),
        ("[]", 1),
    ],
)
@pytest.mark.parametrize("odd_first", [True, False])
def test_one_row_in_a_hundred_is_left_out_and_more_refuse_the_file(
    tmp_path, odd, left_out, odd_first
):
    def drawn(size):
        rows = [{"question": f"q{n}", "choices": ["x", "y"], "answer": n % 2} for n in range(size)]
        (tmp_path / "p.jsonl").write_text(lines(*([odd, *rows] if odd_first else [*rows, odd])))
        benchmarks = [Benchmark(name="b", path="p.jsonl")]
        keys = {"split_seed": 0, "seed": 0, "training": None, "held_out": ()}
        return draw_splits(benchmarks, tmp_path, notify=notes.append, **keys)

    notes = []
    with drawn(99) as splits:
        assert (splits.left_out, splits.test_sizes) == ({"b": left_out}, {"b": 100 - left_out})
    assert "left out 1 of its rows as unusable. The first is " in notes[-1]
    with pytest.raises(BadInput, match=r"p\.jsonl, line \d+"):
        drawn(98)
