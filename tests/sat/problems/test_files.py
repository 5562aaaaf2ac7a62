import asyncio
import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
import pytest
from pydantic import ValidationError

from ledger.errors import BadInput
from sat.grading.graders import Graders
from sat.problems.problem import LETTERS, Problem
from sat.problems.spec import Benchmark

Load = Callable[..., list[Problem]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.jsonl", '{"problem": "a, é", "answer": "025"}\n\n{"question": "b", "answer": "1/2"}'),
        ("p.json", '[{"problem": "a, é", "answer": "025"}, {"problem": "b", "answer": "1/2"}]'),
        ("p.json", '{"problem": "a, é", "answer": "025"}\n{"problem": "b", "answer": "1/2"}\n'),
        ("p.csv", 'problem,answer\n"a, é",025\nb,1/2\n'),
        ("P.CSV", '\ufeff" Question ", ANSWER,,\r\n"a, é", 025,,\r\n,,,\r\n\r\nb,1/2\r\n'),
        ("p.csv", "sep=;\nMy problems;\n;\nProblem;Answer\na, é;025\nb;1/2"),
        ("p.tsv", "problem\tanswer\ra, é\t025\rb\t1/2\r"),
    ],
)
def test_files_load_as_people_save_them(load: Load, name: str, content: str) -> None:
    problems = load(name, content)

    assert [(p.text, p.gold, p.grader) for p in problems] == [
        ("a, é", "025", "math"),
        ("b", "1/2", "math"),
    ]


def test_json_numbers_keep_their_digits(load: Load) -> None:
    [problem] = load("p.jsonl", '{"id": 0, "problem": "a", "answer": 1.50}')
    assert (problem.id, problem.gold) == ("0", "1.50")


def test_parquet_loads_whatever_its_types_and_name(load: Load, tmp_path: Path) -> None:
    row = "select 7 as id, 'a' as problem, 0.1::float as answer, ['0.2', '0.1'] as options, now()"
    duckdb.execute(f"copy ({row}) to '{tmp_path}/p[1].parquet'")

    [problem] = load("p[1].parquet")
    assert (problem.id, problem.gold, problem.options) == ("7", "B", ("0.2", "0.1"))


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("problem,A,B,C,answer\nq,red,blue,,b", None),
        ("problem,Option 1,Option 2,answer\nq,red,blue,Blue", None),
        ('problem,options,answer\nq,"[""red"", ""blue""]",(B)', None),
        ("problem,choices,answer\nq,['red' 'blue'],B. blue", None),
        ("Text,X,Y,Key\nq,red,blue,B", {"problem": "text", "options": ["X", "Y"], "answer": "Key"}),
    ],
)
def test_options_keep_their_order(load: Load, content: str, columns: Any) -> None:
    [problem] = load("p.csv", content, columns=columns)
    assert (problem.options, problem.gold, problem.grader) == (("red", "blue"), "B", "choice")


def test_gpqa_does_not_give_its_answer_away(load: Load) -> None:
    header = "Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2,Incorrect Answer 3\n"
    problems = load("p.csv", header + "".join(f"q{i},right,x,y,z\n" for i in range(200)))

    assert {p.options[LETTERS.index(p.gold or "")] for p in problems} == {"right"}
    letters = Counter(p.gold for p in problems)
    assert all(30 < letters[letter] < 70 for letter in "ABCD")


@pytest.mark.parametrize(
    ("golds", "grader", "ending"),
    [
        (["3", r"\frac12", "sqrt(2)", "pi/2", "(1, 2)", "35%"], "math", "math"),
        (["A", "(C)"], "choice", "choice"),
        (["A", "AB", "O"], "auto", "text"),
        (["3", "New York"], "auto", "text"),
        (["3", "5 km"], "auto", "text"),
    ],
)
def test_a_benchmark_has_one_grader_and_one_format(
    load: Load, golds: list[str], grader: str, ending: str
) -> None:
    rows = [{"problem": f"{i}? (A) x (B) y (C) z", "answer": gold} for i, gold in enumerate(golds)]
    problems = load("p.json", json.dumps(rows))
    assert {(p.grader, p.answer_format) for p in problems} == {(grader, ending)}


def test_gsm8k_gold_follows_the_hashes(load: Load) -> None:
    [problem] = load("p.jsonl", r'{"question": "q", "answer": "Twice 600.\n#### 1,200"}')
    assert problem.gold == "1200"


ROW = '{"id": 1, "problem": "a", "answer": "1"}\n'


@pytest.mark.parametrize(
    ("name", "content", "keys", "message"),
    [
        ("p.jsonl", None, {}, "p.jsonl does not exist"),
        (".", None, {}, "a folder with no task.json"),
        ("p.docx", "PK", {}, "Save it as"),
        ("p.xlsx", "PK", {}, "not a readable workbook"),
        ("p.arrow", "text", {}, "not readable Arrow"),
        ("p.csv.gz", "text", {}, "Not a gzipped file"),
        ("p.jsonl", "\n", {}, "holds no problems"),
        ("p.csv", "", {}, "is empty"),
        ("p.parquet", "text", {}, "not readable Parquet"),
        ("p.csv", "problem,answer\né,1".encode("cp1252"), {}, "not UTF-8"),
        ("p.jsonl", ROW + '{"problem": "b"', {}, "line 2, column 16.*one whole object"),
        ("p.jsonl", r'{"problem": "\sqrt2"}', {}, "line 1.*backslash twice"),
        ("p.jsonl", r'{"problem": "a", "answer": "\frac12"}', {}, "line 1.*backslash twice"),
        ("p.jsonl", ROW + "[1]", {}, "line 2: not an object"),
        ("p.jsonl", ROW + ROW.replace('"a"', '"b"'), {}, "line 2: duplicate id '1'.* line 1"),
        ("p.csv", "problem,answer\na,1\na,2", {}, "line 3: duplicate .* line 2"),
        ("p.jsonl", '{"problem": "a", "answer": null}', {}, "line 1: 'answer' is empty"),
        ("p.json", '[{"problem": [{}], "answer": 1}]', {}, "row 1: expected text"),
        ("p.jsonl", r'{"problem": "a\u0000", "answer": 1}', {}, "NUL"),
        ("p.jsonl", r'{"problem": "a", "answer": "\ud83d"}', {}, "surrogate"),
        ("p.csv", f"problem,answer\n{'é' * 500_001},1", {}, "line 2.*limit is 1 MB"),
        ("p.csv", "Title\nText,Key\na,1", {}, "line 2.*no `problem` column, only 'Text', 'Key'"),
        ("p.jsonl", ROW, {"columns": {"answer": "Key"}}, "no column 'Key'"),
        ("p.csv", "problem,answer,answer\na,1,2", {}, "two columns"),
        ("p.csv", 'problem,answer\n"a\nb",1\nc, d,1', {}, "line 4: 3 cells under 2"),
        ("p.csv", 'problem,answer\n"a,1\nb,2', {}, "line 2.*Close each quoted cell"),
        ("p.csv", "problem;answer\na;1,250", {}, "line 2: the answer '1,250' depends"),
        ("p.csv", "problem;answer\na;1.250", {}, "line 2: the answer '1.250' depends"),
        ("p.csv", "code,input,output\nf = abs,-3,3", {}, "'input' and 'code' differ"),
        ("p.csv", "problem,answer\na,#DIV/0!", {}, "line 2: .* is a spreadsheet's error"),
        ("p.csv", "problem,A,B,answer\nq,x,y,C", {}, "a letter from A to B"),
        ("p.csv", "problem,A,B,C,answer\nq,x,,y,A", {}, "option 2 is empty"),
        ("p.csv", "problem,options,answer\nq,x or y,A", {}, "not a list"),
        ("p.jsonl", ROW, {"grader": "choice"}, "choice grader cannot use the answer '1'"),
        ("p.csv", "problem,answer,answer_type\nq,many,float", {}, "not of type float"),
        ("p.jsonl", ROW, {"subtasks": ["nycc"]}, "Remove `subtasks`"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_says_where_and_what_to_do(
    load: Load, name: str, content: str | bytes | None, keys: dict[str, Any], message: str
) -> None:
    with pytest.raises(BadInput, match=message):
        load(name, content, **keys)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "exactly one source"),
        ({"path": "p.csv", "dataset": "gsm8k"}, "exactly one source"),
        ({"dataset": "aime2024"}, "Did you mean 'aime24'"),
        ({"dataset": "gsm8k", "columns": {"answer": "a"}}, "Remove `columns`"),
        ({"dataset": "gsm8k", "subtasks": ["nycc"]}, "Only bbeh"),
        ({"dataset": "bbeh", "subtasks": ["zebra"]}, "no subtask 'zebra'"),
        ({"dataset": "gsm8k", "limit": 0}, "greater than or equal to 1"),
    ],
)
def test_a_bad_table_is_refused(keys: dict[str, Any], message: str) -> None:
    with pytest.raises(ValidationError, match=message):
        Benchmark(name="mine", **keys)


@pytest.mark.parametrize(
    ("name", "size", "grader"),
    [
        ("aime_2024.jsonl", 30, "math"),
        ("aime_2025.jsonl", 30, "matharena"),
        ("aime_2026.jsonl", 30, "matharena"),
        ("hmmt_feb_2025.jsonl", 30, "matharena"),
        ("hmmt_feb_2026.jsonl", 33, "matharena"),
        ("theoremqa.json", 747, "theoremqa"),
        ("mmlu_pro.jsonl", 300, "choice"),
        ("gsm8k.jsonl", 300, "math"),
        ("gpqa_diamond_invented.csv", 3, "choice"),
        ("bbeh", 75, "bbeh"),
        ("bbeh/bbeh_web_of_lies/task.json", 15, "bbeh"),
    ],
)
def test_published_files_load_and_their_golds_grade_as_right(
    load: Load, shared: Path, name: str, size: int, grader: str
) -> None:
    async def marked_wrong() -> list[str | None]:
        async with Graders() as graders:
            return [
                problem.gold
                for problem in problems
                for reply in (f"Answer: {problem.gold}", f"\\boxed{{{problem.gold}}}")
                if not await graders.score(problem, graders.extract(problem, reply, cut_off=False))
            ]

    problems = load(str(shared / "data/problems" / name))

    assert Counter(problem.grader for problem in problems) == {grader: size}
    assert asyncio.run(marked_wrong()) == []
