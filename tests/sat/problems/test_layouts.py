"""Invented problems in the layouts that users bring. Each loads rightly, or names its setting."""

import datetime
import gzip
import json
from pathlib import Path

import duckdb
import openpyxl
import pytest
from arro3.io import write_ipc, write_ipc_stream

from ledger.errors import BadInput

FOLDER = Path(__file__).with_name("layouts")
EXPECTED = json.loads((FOLDER / "expected.json").read_bytes())
SETTINGS = {
    "headerless_choices.csv": ("header = false", {"header": False}),
    "headerless_pairs.tsv": ("header = false", {"header": False}),
    "windows_1252.csv": ('encoding = "cp1252"', {"encoding": "cp1252"}),
}


def reading(problem):
    golds = (
        {"any_of": [problem.gold, *problem.other_golds]} if problem.other_golds else problem.gold
    )
    return {"problem": problem.text.split(), "options": list(problem.options), "gold": golds}


def lines(*rows):
    return "\n".join(map(json.dumps, rows))


@pytest.mark.parametrize(
    "name", sorted(EXPECTED.keys() - {"index_answer_numbers.jsonl", "image_column.jsonl"})
)
def test_a_layout_reads_as_expected(load, name):
    hint, keys = SETTINGS.get(name, (None, {}))
    if hint:
        with pytest.raises(BadInput, match=hint):
            load(str(FOLDER / name))

    expected = [row | {"problem": row["problem"].split()} for row in EXPECTED[name]["rows"]]
    assert list(map(reading, load(str(FOLDER / name), **keys))) == sorted(
        expected, key=lambda row: row["problem"]
    )


@pytest.mark.parametrize(
    ("keys", "golds"),
    [
        ({"columns": {"answer_index": "answer"}}, "CDB"),
        ({"columns": {"answer": "answer"}}, "BCA"),
        ({"index_from": 1}, "BCA"),
    ],
)
def test_an_integer_that_is_both_an_index_and_a_text_needs_a_setting(load, keys, golds):
    path = str(FOLDER / "index_answer_numbers.jsonl")
    with pytest.raises(BadInput, match="answer_index"):
        load(path)
    assert "".join(problem.gold for problem in load(path, **keys)) == golds


def test_the_layout_whose_picture_is_only_a_signature_loads_without_that_row(load):
    with pytest.raises(BadInput, match=r"line 3: the picture is broken.*leave it out"):
        load(str(FOLDER / "image_column.jsonl"))

    kept = (FOLDER / "image_column.jsonl").read_text().splitlines()[:2]
    assert [problem.gold for problem in load("p.jsonl", "\n".join(kept))] == ["52", "B"]


XYZ = ["x", "y", "z"]


@pytest.mark.parametrize(
    ("options", "answers", "golds"),
    [
        ({"choices": XYZ}, [{"answer": 3}, {"answer": 1}], "CA"),
        ({"choices": ["1", "2", "7"]}, [{"answer": 1}, {"answer": 0}], "BA"),
        ({"choices": ["1", "2", "7"]}, [{"answer": 1}, {"answer": 7}], "AC"),
        ({"choices": ["B", "A", "z"]}, [{"answer": "A"}, {"answer": "z"}], "BC"),
        ({"choices": {"text": XYZ, "label": ["1", "2", "3"]}}, [{"answerKey": "2"}], "B"),
        ({"options": ["(A)x", "(B)y"], "passage": None}, [{"label": "B", "answer": None}], "B"),
        ({"answerA": "x", "answerB": "y"}, [{"label": "2"}, {"label": "1"}], "BA"),
        ({"opa": "x", "opb": "y", "choice_type": "single"}, [{"cop": 0}, {"cop": 1}], "AB"),
        ({"options": ["2", "0", "1"]}, [{"answer": "0", "answer_index": 1}], "B"),
    ],
)
def test_the_whole_file_shows_how_it_names_an_option(load, options, answers, golds):
    rows = [{"question": f"q{i}"} | options | answer for i, answer in enumerate(answers)]
    assert "".join(problem.gold for problem in load("p.jsonl", lines(*rows))) == golds


@pytest.mark.parametrize(
    ("row", "message", "keys"),
    [
        ({"choices": XYZ, "answer": 1}, "index_from", {"index_from": 0}),
        (
            {"w": "x", "v": "y", "answer": "B"},
            "has no options",
            {"columns": {"options": ["w", "v"]}},
        ),
        ({"answer": "B"}, 'grader = "exact"', {"grader": "exact"}),
        ({"pick": XYZ, "answer": 0}, "position in 'pick'", {"columns": {"options": "pick"}}),
        ({"problem": "Ann has 3.", "answer": 3}, "list both", {"columns": {"problem": "problem"}}),
        ({"answer": "4", "ground_truth": "5"}, "either", {"columns": {"answer": "ground_truth"}}),
        ({"solution": "Add them up."}, "worked solution", {"columns": {"answer": "solution"}}),
        ({"label": 1}, "class number", {"columns": {"answer": "label"}}),
        ({"answer": ["A", "C"]}, "answer_list", {"answer_list": "all"}),
        ({"answers": '["x", "y"]'}, "answer_list", {"answer_list": "any"}),
        ({"question": ["Who?", "Why?"], "answer": ["x", "y"]}, "several", {"answer_list": "any"}),
        ({"answer": "x", "label": 0}, "as wrong", {"columns": {"answer": "answer"}}),
        ({"answer": [2, 3]}, "one list, or a choice", {"grader": "theoremqa"}),
        ({"answer": "It is so. Here is why. " * 10}, "reads like prose", {"grader": "exact"}),
        (
            {"context": {"a": "b"}, "answer": 2},
            "Name the part",
            {"columns": {"problem": "context.a"}},
        ),
    ],
)
def test_what_could_be_misread_is_refused_with_the_setting_that_decides(load, row, message, keys):
    with pytest.raises(BadInput, match=message):
        load("p.jsonl", lines({"question": "q"} | row))
    assert load("p.jsonl", **keys)


@pytest.mark.parametrize(
    "document",
    [
        {"passage": ["Facts."], "question": ["q"], "choices": [["x", "y"]], "answer": ["B"]},
        {"passage": "Facts.", "items": [{"question": "q", "A": "x", "B": "y", "answer": "B"}]},
        [{"Reading Passage": "Facts.", "question": "q", "1": "x", "2": "y", "answer": 2}],
        [{"story_text": "Facts.", "input": "q", "Option one": "x", "Option two": "y", "label": 2}],
    ],
)
def test_no_passage_or_option_is_dropped_for_where_it_stands(load, document):
    expected = {"problem": ["Facts.", "q"], "options": ["x", "y"], "gold": "B"}
    assert reading(*load("p.json", json.dumps(document))) == expected


@pytest.mark.parametrize(
    "row",
    [
        {"target_scores": {"x": 0, "y": 1}},
        {"mc1_targets": {"choices": ["x", "y"], "labels": [0, 1]}},
        {"answers": [{"text": "x", "correct": False}, {"text": "y", "correct": True}]},
        {"answers": ["x", "y"], "labels": [0, 1]},
        {"answers": ["x", "y"], "right_answer": "y"},
        {"candidates": ["x", "y"], "answer": "y", "labels": ["easy", "short"]},
    ],
)
def test_the_right_option_may_be_marked_among_the_others(load, row):
    expected = {"problem": ["q"], "options": ["x", "y"], "gold": "B"}
    assert reading(*load("p.jsonl", lines({"question": "q"} | row))) == expected


def test_options_are_shuffled_where_the_marked_one_always_comes_first(load):
    rows = ({"question": f"q{n}", "mc1_targets": {"x": 1, "y": 0}} for n in range(20))
    problems = load("p.jsonl", lines(*rows))

    assert {problem.gold for problem in problems} == {"A", "B"}
    assert {problem.options["AB".index(problem.gold)] for problem in problems} == {"x"}


def test_a_list_that_the_question_asks_for_is_not_a_choice_of_golds(load):
    row = {"question": "Name all the flag's colours.", "answer": ["red", "blue"]}
    with pytest.raises(BadInput, match="answer_list"):
        load("p.jsonl", lines(row))

    assert reading(*load("p.jsonl", answer_list="all"))["gold"] == "{red, blue}"
    assert reading(*load("p.jsonl", answer_list="any"))["gold"] == {"any_of": ["red", "blue"]}


@pytest.mark.parametrize(
    ("question", "golds"),
    [
        ("is ice {}", ["no", "yes"]),
        ("Is it {}? Give 1 if so.", ["0", "1"]),
        ("{} - 1?", ["0", "1"]),
    ],
)
def test_ones_and_zeros_are_verdicts_where_the_questions_ask_for_those(load, question, golds):
    rows = ({"question": question.format(n + 1), "answer": n} for n in (0, 1))
    assert [problem.gold for problem in load("p.jsonl", lines(*rows))] == golds


def test_class_numbers_need_their_names(load):
    with pytest.raises(BadInput, match="classes = "):
        load("p.csv", "input,target\nBad.,0\nDull.,0\nFine.,1")

    expected = {"problem": ["Fine."], "options": ["negative", "positive"], "gold": "B"}
    assert reading(load("p.csv", classes=["negative", "positive"])[2]) == expected


def test_golds_that_are_sentences_need_a_grader(load):
    rows = ({"question": f"q{n}", "answer": "The seeds pass through you unharmed"} for n in "abc")
    with pytest.raises(BadInput, match="most answers are sentences"):
        load("p.jsonl", lines(*rows))


def test_a_data_frames_gap_is_no_gold(load):
    with pytest.raises(BadInput, match=r"line 3.*empty cell"):
        load("p.csv", "question,answer\na,1.5\nb,NaN")


def test_a_setting_says_which_mark_is_the_decimal_one(load):
    with pytest.raises(BadInput, match='decimal = ","'):
        load("p.csv", 'question,answer\na,"3,5"\nb,"1.250,75 km"\nc,1.250')

    assert [p.gold for p in load("p.csv", decimal=",")] == ["3.5", "1250.75 km", "1250"]
    assert load("p.csv", decimal=".")[0].gold == "3,5"


@pytest.mark.parametrize("kind", ["xlsx", "jsonl", "parquet"])
def test_a_decimal_comma_leaves_cells_that_are_numbers_as_they_are(load, tmp_path, kind):
    rows = [("a", 1.125), ("b", 12.345), ("c", 1250), ("d", "3,5")]
    book = openpyxl.Workbook()
    for row in [("question", "answer"), *rows]:
        book.active.append(row)
    book.save(tmp_path / "p.xlsx")
    (tmp_path / "p.jsonl").write_text(lines(*({"question": q, "answer": a} for q, a in rows)))
    singles = "values ('a', 1.125::float), ('b', 12.345), ('c', 1250), ('d', 3.5)"
    duckdb.sql(f"from ({singles}) t(question, answer)").write_parquet(str(tmp_path / "p.parquet"))

    golds = [float(problem.gold) for problem in load(f"p.{kind}", decimal=",")]

    assert golds == [1.125, 12.345, 1250, 3.5]


@pytest.mark.parametrize(
    ("golds", "cause"),
    [
        (["3,5", "(1,2)"], "two numbers, or one"),
        (["3,5", "[1,2]"], "two numbers, or one"),
        (["3,5", "{1,2}"], "two numbers, or one"),
        (["3,5", "3.141", "2.5"], "3.141 may mark thousands"),
    ],
)
def test_a_gold_that_a_decimal_comma_leaves_in_doubt_is_refused(load, golds, cause):
    table = "".join(f"\nq{n};{gold}" for n, gold in enumerate(golds))

    with pytest.raises(BadInput, match=rf"line 3.*{cause}"):
        load("p.csv", f"question;answer{table}", decimal=",")


def test_decimal_commas_are_read_inside_a_pair(load):
    loaded = load("p.csv", "question;answer\na;(1,5, 2)\nb;(1, 2)", decimal=",")

    assert [problem.gold for problem in loaded] == ["(1.5, 2)", "(1, 2)"]


def test_a_label_may_name_its_class_or_count_from_one(load):
    classes = ["negative", "positive"]
    named = load("p.csv", "question,label\na,negative\nb,Positive", classes=classes)
    with pytest.raises(BadInput, match="index_from = 1"):
        load("p.csv", "question,label\na,1\nb,2", classes=classes)

    assert [problem.gold for problem in named] == ["A", "B"]
    assert [problem.gold for problem in load("p.csv", classes=classes, index_from=1)] == ["A", "B"]


def test_a_spreadsheets_total_is_no_problem(load):
    with pytest.raises(BadInput, match=r"line 4.*total"):
        load("p.csv", "question,answer\nWhat is 2 + 3?,5\nWhat is 3 + 4?,7\nTotal,12")


def test_options_that_are_numbers_are_found_in_any_file(load):
    row = {"question": "Which is prime?", "option1": 4, "option2": 7, "answer": "B"}

    assert load("p.jsonl", lines(row))[0].options == ("4", "7")


def test_an_unknown_text_before_the_question_is_not_dropped(load):
    row = {"source": "A book of mine.", "facts": "Al is big.", "rules": "All big is red."}
    with pytest.raises(BadInput, match=r"problem = \['facts', 'rules', 'question'\]"):
        load("p.jsonl", lines(row | {"question": "Is Al red?", "answer": "yes"}))


def test_a_unit_and_aliases_in_columns_of_their_own_are_read(load):
    rows = [
        {"question": "a", "answer": 5, "unit": "km"},
        {"question": "b", "answer": {"value": "Mercury", "aliases": ["Hg"]}, "unit": "Metals"},
    ]
    found = [(p.text, p.gold, *p.other_golds) for p in load("p.jsonl", lines(*rows))]
    assert found == [("a\n\nUnit: km", "5"), ("b", "Mercury", "Hg")]


def test_questions_grouped_by_passage_load_and_the_unanswerable_are_counted(load, notes):
    answered = {"question": "q", "answers": [{"text": "Rome", "answer_start": 3}]}
    paragraph = {"context": "In Rome.", "qas": [answered, {"question": "r", "answers": []}]}
    document = {"version": "2", "data": [{"title": "T", "paragraphs": [paragraph]}]}

    expected = {"problem": ["In", "Rome.", "q"], "options": [], "gold": "Rome"}
    assert reading(*load("p.json", json.dumps(document))) == expected
    assert notes[-1] == "mine: left out 1 of its problems for listing no answer."


@pytest.mark.parametrize(
    "document",
    [
        {"question": {"0": "a", "1": "b"}, "answer": {"0": 4, "1": 5}},
        {"x": {"question": "a", "answer": 4}, "y": {"question": "b", "answer": 5}},
    ],
)
def test_an_object_may_hold_its_rows_or_its_columns_by_key(load, document):
    assert [(p.text, p.gold) for p in load("p.json", json.dumps(document))] == [
        ("a", "4"),
        ("b", "5"),
    ]


def test_a_gold_that_no_reply_could_give_is_refused(load):
    with pytest.raises(BadInput, match=r"line 1.*a reply that ends with it is read as 'red'"):
        load("p.jsonl", lines({"question": "q", "answer": "red\nblue"}))


def test_columns_may_be_nested_joined_or_numbered(load):
    row = {"a": {"b": "Facts."}, "q": ["Why?", "Unused"], "c": [{"t": "x"}, {"t": "y"}], "i": 2}
    columns = {"problem": ["a.b", "q.0"], "options": "c.t", "answer_index": "i"}
    expected = {"problem": ["Facts.", "Why?"], "options": ["x", "y"], "gold": "B"}
    assert reading(*load("p.jsonl", lines(row), columns=columns)) == expected

    columns = {"problem": [2, 3], "options": [4, 5], "answer": 1}
    assert reading(*load("p.csv", "B,Facts.,Why?,x,y", header=False, columns=columns)) == expected


def test_it_says_what_it_read_ignored_and_left_out(load, notes):
    row = {"passage": "p", "question": "q", "answer": "5 km", "source": {"year": 1}}
    load("p.jsonl", lines(row, row, row | {"question": "r", "answer": ["yes", "sure"]}))

    assert notes == [
        "mine: problem from 'passage', 'question'; answer from 'answer'. Ignored: 'source.year'. "
        "Golds are compared as quantity (2), yes or no (1). "
        "Where several are listed (1), any is right.",
        "mine: left out 1 of its problems for repeating another.",
    ]


def test_a_workbook_gives_its_cells_as_they_are_shown(load, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    cells = [6, 0.1 + 0.2, datetime.date(1907, 3, 14), datetime.time(19, 15), True, "025"]
    for name in ("one", "two"):
        sheet = book.create_sheet(name)
        for row in (["My quiz"], [], ["Question", "Answer"], *zip("abcdef", cells, strict=True)):
            sheet.append(row)
    book.save(tmp_path / "p.xlsx")

    with pytest.raises(BadInput, match="several sheets: one, two"):
        load("p.xlsx")
    golds = [problem.gold for problem in load("p.xlsx", sheet="two")]
    assert golds == ["6", "0.3", "1907-03-14", "19:15", "True", "025"]


def test_a_merged_passage_goes_with_each_of_its_questions(load, tmp_path):
    book = openpyxl.Workbook()
    for row in (["Passage", "Question", "Answer"], ["Facts.", "a", 1], [None, "b", 2]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "p.xlsx")

    assert [problem.text for problem in load("p.xlsx")] == ["Facts.\n\na", "Facts.\n\nb"]


@pytest.mark.parametrize("write", [write_ipc, write_ipc_stream])
def test_arrow_files_and_folders_of_them_load(load, tmp_path, write):
    row = "select {'stem': 'q'} as question, ['x', 'y'] as choices, 0 as answer"
    (tmp_path / "saved").mkdir()
    with duckdb.connect() as db:
        write(db.sql(row), tmp_path / "saved/data.arrow")

    expected = {"problem": ["q"], "options": ["x", "y"], "gold": "A"}
    assert reading(*load("saved/data.arrow")) == reading(*load("saved")) == expected


def test_a_compressed_file_loads(load):
    assert load("p.jsonl.gz", gzip.compress(b'{"problem": "q", "answer": 1}'))[0].gold == "1"


def test_a_gap_in_the_option_columns_drops_no_option(load):
    table = "question,A,B,D,answer\nq,x,y,z,B"
    with pytest.raises(BadInput, match="skip from 'B' to 'D'"):
        load("p.csv", table)
    assert load("p.csv", table, columns={"options": ["A", "B", "D"]})[0].options == ("x", "y", "z")


def test_golds_between_bars_need_a_meaning(load):
    table = "question,answer\nq,NYC | New York\nr,P(A|B)"
    with pytest.raises(BadInput, match="answer_list"):
        load("p.csv", table)
    golds = [reading(problem)["gold"] for problem in load("p.csv", table, answer_list="any")]
    assert golds == [{"any_of": ["NYC", "New York"]}, "P(A|B)"]
