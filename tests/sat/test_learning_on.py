"""Learning that starts from a bank, and problems that need no team."""

import json
import tomllib

import pytest

from tests.lab import LEARN, sums


@pytest.mark.parametrize("start", ["sums", "first.toml"])
def test_learning_goes_on_from_a_run_or_a_bank_file(finished, start):
    lab = finished
    lab.write("first.toml", lab.ok("bank", "sums"))
    first = tomllib.loads((lab.folder / "first.toml").read_text())
    trained = lab.column("select problem from problems where split = 'train'")
    learn = LEARN | {"problems": 2, "rounds": 1, "bank_size": 9, "start_from": start}
    lab.configure(name="more", split_seed=7, learn=learn, demonstrability=None)

    lab.run("evaluate.methods=[sat]")

    tested = lab.column("select problem from problems where run = 'more' and split = 'test'")
    assert tested and not set(tested) & set(trained)
    second = tomllib.loads(lab.ok("bank", "more"))
    assert set(first["training"]) < set(second["training"])
    carried = [each["name"] for each in first["strategies"] if each["name"] != "initial"]
    query = "select strategy from trials where run = 'more' and purpose = 'source'"
    assert [lab.column(query).count(name) for name in carried] == [2] * len(carried)
    assert carried[0] in lab.server.of_kind("mutations")[0].text
    assert start in lab.ok("why", carried[0], "--run=more")
    assert "replayed exactly" in lab.ok("replay", "more")
    lab.ok("extract", "more", "--out=files")
    lab.ok("fork", "more", "files/experiment.toml", "--offline")


def test_a_starting_strategy_named_initial_gets_a_name_that_no_other_has(lab):
    lab.bank(
        {"name": "initial", "phases": [{"participants": [0], "instruction": "Go first."}]},
        {"name": "initial_b", "phases": [{"participants": [1], "instruction": "Go second."}]},
    )
    lab.learning(problems=1, rounds=1, candidates=1, start_from="bank.toml")

    lab.run()

    started = "select strategy from strategies where origin is not null order by all"
    assert lab.column(started) == ["initial_b", "initial_bb"]


def test_a_start_that_is_no_bank_and_no_run_is_refused(lab):
    lab.learning(start_from="nothing")

    assert "learn.start_from" in lab.fails(2, "run", "experiment.toml")
    assert not lab.server.asked


def test_no_team_is_convened_where_the_openings_agree(lab):
    lab.bank(2, skip_when_unanimous=True)
    split = {1008, 1016}
    lab.server.script = lambda asked: (
        None
        if asked.kind
        else f"Answer: {asked.truth + (asked.truth in split and asked.model == 'm-c')}"
    )

    lab.run()

    assert {asked.truth for asked in lab.server.asked if "Go " in asked.text} == split
    assert lab.value("select accuracy from accuracy where method = 'sat'") == 1
    assert "replayed exactly" in lab.ok("replay")


def test_served_questions_are_written_out_to_be_given_golds_and_learned_from(lab):
    for row in sums(2):
        lab.ok("solve", row["problem"], "--experiment=experiment.toml")

    said = lab.ok("extract", lab.json("runs")[0]["run"], "--out=files")

    [file] = (lab.folder / "files" / "problems").iterdir()
    rows = [json.loads(line) for line in file.read_text().splitlines()]
    assert file.name in said
    assert [(row["problem"], row["answer"]) for row in rows] == [
        (r["problem"], "") for r in sums(2)
    ]
    assert "answer" in lab.fails(2, "run", "files/experiment.toml")
    lab.problems([row | {"answer": 1000} for row in rows], f"files/problems/{file.name}")
    lab.ok("run", "files/experiment.toml")
