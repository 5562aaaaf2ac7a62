"""Pictures, conversations, a benchmark's `system` and `examples`, and each problem's row."""

import csv
import io
import json
from base64 import b64encode

import duckdb
import PIL.Image
import pytest

from ledger.errors import BadInput
from sat.core.messages import as_text


def picture(colour="red", kind="PNG"):
    PIL.Image.new("RGB", (40, 40), colour).save(file := io.BytesIO(), kind)
    return file.getvalue()


RED, BLUE = picture(), picture("blue")
URL = f"data:image/png;base64,{b64encode(RED).decode()}"


def lines(*rows):
    return "\n".join(map(json.dumps, rows))


def asking(**cells):
    return {"question": "What colour?", "answer": "red"} | cells


def said(messages):
    return [(m.role, " ".join(map(as_text, m.parts))) for m in messages]


@pytest.mark.parametrize(
    "cells",
    [
        {"image": "art/a.png"},
        {"Image": "art\\a.png"},
        {"image": URL},
        {"image": b64encode(RED).decode()},
        {"images": ["art/a.png"]},
        {"image_1": URL, "image_2": None},
        {"image": {"bytes": None, "path": "art/a.png"}},
        {"image": "gone.png", "decoded_image": URL, "image_url": "https://example.com/a.png"},
    ],
)
def test_a_picture_is_found_however_it_is_given(load, tmp_path, cells):
    (tmp_path / "set/art").mkdir(parents=True)
    (tmp_path / "set/art/a.png").write_bytes(RED)

    [problem] = load("set/p.jsonl", lines(asking(**cells)))

    assert problem.images == (RED,)
    assert "iVBOR" not in problem.row


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "GIF"])
def test_the_bytes_of_a_hugging_face_set_are_read_in_the_order_named(load, tmp_path, kind):
    row = "select 'q' question, 1 answer, {'bytes': $1, 'path': 'a'} legend, $2 figure"
    duckdb.sql(row, params=[picture(kind=kind), BLUE]).write_parquet(str(tmp_path / "p.parquet"))

    [problem] = load("p.parquet", columns={"image": ["figure", "legend"]})

    assert [image.media_type for image in problem.images] == ["image/png", f"image/{kind.lower()}"]
    assert json.loads(problem.row)["legend"] == {"bytes": None, "path": "a"}


@pytest.mark.parametrize(
    ("cell", "content", "message"),
    [
        ("gone.png", None, "cannot read the picture 'gone.png'"),
        ("a.png", RED[:-40], "'a.png' is broken"),
        ("a.png", picture(kind="JPEG")[:-30], "is broken"),
        ("a.png", picture(kind="BMP"), "not PNG, JPEG, WebP or GIF"),
        ("a.png", RED + bytes(20_000_000), "limit of 20 MB"),
        ("https://example.com/a.png", None, "web address"),
        ("data:image/png;base64,A", None, "not valid base64"),
    ],
    ids=range(7),
)
def test_one_bad_picture_refuses_even_a_long_file(load, tmp_path, cell, content, message):
    if content:
        (tmp_path / cell).write_bytes(content)
    rows = [asking(id=n, image=cell if n == 150 else None) for n in range(200)]

    with pytest.raises(BadInput, match=f"line 151: .*{message}"):
        load("p.jsonl", lines(*rows))
    assert len(load("p.jsonl", columns={"image": []})) == 200


def test_another_picture_makes_another_problem(load):
    rows = [asking(image=URL), asking(image=b64encode(BLUE).decode(), answer="blue"), asking()]
    problems = load("p.jsonl", lines(*rows))

    for name in ("id", "content_hash", "asked"):
        assert len({getattr(problem, name) for problem in problems}) == 3


def test_a_picture_column_of_another_name_is_not_passed_over(load, notes):
    rows = lines(asking(figure=URL), {"question": "r", "answer": 1, "figure": ""})

    assert [problem.text for problem in load("p.jsonl", rows)] == ["r"]
    assert "name it in `columns.image`" in notes[-1]
    assert len(load("p.jsonl", columns={"image": "figure"})) == 2


CHAT = [
    {"role": "system", "content": "Be exact."},
    {"role": "user", "content": [{"type": "image_url", "image_url": {"url": URL}}]},
    {"role": "assistant", "content": "A square."},
    {"role": "user", "content": [{"type": "text", "text": "What colour?"}]},
]


def as_csv(cell):
    csv.writer(file := io.StringIO(), delimiter=";").writerows([["Messages", "ANSWER"], [cell, 1]])
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.jsonl", lines({"messages": CHAT, "answer": 1})),
        ("p.jsonl", lines({"input": [*CHAT, {"role": "assistant", "content": "1"}], "target": 1})),
        ("p.csv", as_csv(json.dumps(CHAT))),
        ("p.csv", as_csv(repr(CHAT))),
    ],
    ids=range(4),
)
def test_a_conversation_keeps_its_roles_and_pictures(load, name, content):
    [problem] = load(name, content, system="You read charts.")

    assert (problem.system, problem.text) == ("You read charts.\n\nBe exact.", "What colour?")
    assert [(turn.role, turn.parts) for turn in problem.earlier] == [
        ("user", (RED,)),
        ("assistant", ("A square.",)),
    ]
    assert problem.content_hash == load(name)[0].content_hash


def test_a_system_message_leaves_the_id_and_hash_that_the_joined_text_had(load):
    [chat] = load("p.jsonl", lines({"messages": [CHAT[0], CHAT[3]], "answer": 1}))
    [text] = load("p.jsonl", lines({"question": "Be exact.\n\nWhat colour?", "answer": 1}))

    assert (chat.id, chat.content_hash) == (text.id, text.content_hash)


def test_a_conversation_may_end_with_its_gold(load):
    rows = lines({"messages": [CHAT[3], {"role": "assistant", "content": "red"}]})
    with pytest.raises(BadInput, match=r'answer = "messages\.-1\.content"'):
        load("p.jsonl", rows)

    [problem] = load("p.jsonl", columns={"answer": "messages.-1.content"})
    assert (problem.text, problem.gold, problem.earlier) == ("What colour?", "red", ())


@pytest.mark.parametrize(
    ("example", "reply"),
    [
        ({"answer": 4}, "Answer: 4"),
        ({"answer": 4, "solution": "Two twos."}, "Two twos.\nAnswer: 4"),
        ({"answer": "Two twos.\n#### 4"}, "Two twos.\nAnswer: 4"),
        ({"solution": r"It is \boxed{4}."}, "It is \\boxed{4}.\nAnswer: 4"),
        ({"question": [CHAT[3], {"role": "assistant", "content": "Answer: 4"}]}, "Answer: 4"),
    ],
)
def test_examples_end_as_replies_should(load, tmp_path, example, reply):
    (tmp_path / "shots.jsonl").write_text(lines({"question": "What colour?"} | example))
    row = {"question": "q", "answer": 1, "report": 7}

    [problem] = load("p.jsonl", lines(row), examples="shots.jsonl", columns={"group": "report"})

    assert said(problem.examples) == [("user", "What colour?"), ("assistant", reply)]


def test_an_example_is_not_also_tested(load, tmp_path, notes):
    shot = asking(image=URL, options=["red", "blue"])
    (tmp_path / "shots.jsonl").write_text(lines(shot))

    [problem] = load("p.jsonl", lines(shot, asking()), examples="shots.jsonl")

    assert problem.examples[0].parts == (RED, "What colour?\n\n(A) red\n(B) blue")
    assert said(problem.examples[1:]) == [("assistant", "Answer: A")]
    assert notes[-1] == "mine: left out 1 of its problems for being a worked example."


def test_the_row_repeats_the_text_only_for_a_users_grader(load):
    row = {"passage": "p", "question": "q", "choices": ["x", "y"], "answer": "A", "level": 1.5}

    assert json.loads(load("p.jsonl", lines(row))[0].row) == {"answer": "A", "level": 1.5}
    assert load("p.jsonl", grader="mine")[0].row == lines(row)


def test_a_huge_column_that_nothing_reads_refuses_no_problem(load):
    [problem] = load("p.jsonl", lines(asking(trace="x" * 2_000_000, level=1)))
    assert json.loads(problem.row) == {"answer": "red", "level": 1}


def test_problems_that_share_a_picture_form_a_group(load):
    rows = [asking(question=text, image=URL if text < "c" else None) for text in "abc"]
    a, b, c = load("p.jsonl", lines(*rows))
    assert a.group == b.group != c.group is None
