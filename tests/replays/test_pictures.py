"""Pictures and conversations, from the problem file through the ledger and back out."""

import io
import random
import shutil

import pytest
from PIL import Image

from tests.lab import LEARN, sums
from tests.scripted import mutate


def picture(seed):
    file = io.BytesIO()
    Image.frombytes("RGB", (200, 200), random.Random(seed).randbytes(120_000)).save(file, "PNG")
    return file.getvalue()


@pytest.fixture
def pictured(lab):
    (lab.folder / "figures").mkdir()
    rows = []
    for number, row in enumerate(sums(4)):
        (lab.folder / f"figures/{number}.png").write_bytes(picture(number))
        turns = (
            ("system", "Use digits."),
            ("user", "Hello."),
            ("assistant", "Hi."),
            ("user", row["problem"]),
        )
        messages = [{"role": role, "content": text} for role, text in turns]
        rows.append(
            {
                "id": row["id"],
                "messages": messages,
                "answer": row["answer"],
                "image": f"figures/{number}.png",
            }
        )
    lab.problems(rows)
    lab.problems([{"problem": "What is one and one?", "answer": 2}], "shots.jsonl")
    benchmark = {
        "name": "sums",
        "path": "sums.jsonl",
        "system": "Read well.",
        "examples": "shots.jsonl",
    }
    learn = LEARN | {"problems": 2, "rounds": 1}
    lab.configure(benchmarks=[benchmark], learn=learn, evaluate={"methods": ["sat", "mixture"]})
    lab.run()
    return lab


def test_all_who_read_a_problem_see_its_picture_and_members_get_its_turns(pictured):
    asked = pictured.server.asked

    assert {each.kind for each in asked} >= {None, "mutations", "audit"}
    assert {len(each.images) for each in asked} == {1}
    roles = [message["role"] for message in asked[0].body["messages"]]
    assert roles == ["system", "user", "assistant", "user", "assistant", "user"]
    assert asked[0].body["messages"][0]["content"].endswith("Read well.\n\nUse digits.")
    assert "Hello." in pictured.server.of_kind("mutations")[0].text
    assert pictured.ledger.stat().st_size < 4 * 120_000 + 900_000, "each is stored once"


def test_the_auditor_is_told_of_words_that_a_strategy_shares_with_earlier_turns(lab):
    def talk(row):
        turns = ("user", "I sell marmalade."), ("assistant", "Go on."), ("user", row.pop("problem"))
        return row | {"messages": [{"role": role, "content": text} for role, text in turns]}

    def script(asked):
        if asked.kind == "mutations":
            return {"candidates": [mutate(asked)["candidates"][0] | {"norms": "Count marmalade."}]}

    lab.learning(problems=1, rounds=1, candidates=1)
    lab.problems(map(talk, sums(2)))
    lab.server.script = script

    lab.run()

    assert "also occur in the problem: marmalade" in lab.server.of_kind("audit")[0].text


def test_a_labelling_reads_a_problem_with_its_picture_and_earlier_turns(pictured):
    pictured.question(limit=1)

    pictured.ok("label", "label.toml")

    [asked] = pictured.server.of_kind("label")
    assert len(asked.images) == 1
    assert "Hello." in asked.text
    assert "replayed exactly" in pictured.ok("replay", "slips")


def test_a_bundle_replays_and_forks_once_the_files_are_gone(pictured):
    pictured.ok("export", "run.sat")
    shutil.rmtree(pictured.folder / "figures")
    pictured.ledger.unlink()

    assert "replayed exactly" in pictured.ok("check", "run.sat")
    pictured.ok("import", "run.sat")
    pictured.ok("extract", "--out=files")
    pictured.ok("fork", "sums", "files/experiment.toml", "--offline")


def test_a_picture_that_changes_makes_another_problem(pictured):
    changed = pictured.value("select min(problem) from problems where split = 'test'")
    (pictured.folder / f"figures/{changed[2:]}.png").write_bytes(picture(99))

    assert changed in pictured.fails(2, "run", "experiment.toml")
    assert 1000 + 8 * int(changed[2:]) in {asked.truth for asked in pictured.fork()}
