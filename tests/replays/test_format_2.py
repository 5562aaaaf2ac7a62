"""What format 2 stored opens, reads the same, replays, resumes and forks. It always will."""

import json
from pathlib import Path

import pytest

from tests.recordings.stored import restore, views_that_differ

STORED = Path(__file__).parents[1] / "recordings" / "format2"
EXPECTED = json.loads((STORED / "expected.json").read_text())
BUNDLES = sorted(file.stem for file in STORED.glob("*.sat"))
OWN = "--method=searching=own.py"


@pytest.fixture
def old(lab):
    return restore(lab, STORED)


def moved(lab):
    return ["--moved", *(f"--set=team.{name}.base_url={lab.server.url}" for name in "abc")]


def test_every_view_gives_the_rows_that_it_gave(old):
    differing = views_that_differ(old.ledger, EXPECTED)

    assert differing == {("stopped", "runs")}, "its status was called unfinished"


def test_every_run_verifies_and_replays_to_its_digest_and_no_byte_changes(old):
    before = old.ledger.read_bytes()

    for run, digest in EXPECTED["digests"].items():
        assert digest in old.ok("replay", run, OWN)

    assert old.ok("verify", "--all").count("is intact") == len(EXPECTED["digests"])
    assert old.ledger.read_bytes() == before


@pytest.mark.parametrize("name", BUNDLES)
def test_a_bundle_imports_and_an_unchanged_fork_buys_nothing(old, name):
    old.ledger.unlink()
    old.ok("import", f"{name}.sat")
    file = f"{'every_method' if name == 'edited' else name}.toml"

    result = old.sat("fork", name, file, "--set=name=again", "--offline")

    assert result.code == (3 if name == "stopped" else 0), result.err
    assert ("did not record which code" in result.err) == (name in ("with_step", "stopped"))
    runs = old.json("runs")
    parents, forks = runs[: len(runs) // 2], runs[len(runs) // 2 :]
    assert [run["reused_calls"] for run in forks] == [run["calls"] for run in parents]


def test_each_finished_run_runs_again_with_nothing_to_do(old):
    for name in set(BUNDLES) - {"stopped", "edited"}:
        assert "finished" in old.ok("run", f"{name}.toml")
    old.ok("label", "label.toml", "--run=every_method")

    assert {run["run"]: run["digest"] for run in old.json("runs")} == EXPECTED["digests"]


def test_the_stopped_run_resumes_and_buys_only_what_it_lacks(old):
    before = old.replies("stopped")

    old.ok("run", "stopped.toml", *moved(old))

    assert {asked.truth for asked in old.server.asked} == {1048}
    assert old.replies("stopped") == before + len(old.server.asked)
    assert "replayed exactly:" in old.ok("replay", "stopped", "--regrade", OWN)


def test_a_question_that_was_answered_is_not_bought_again(old):
    said = old.ok("solve", "What is 5 + 6?", "--experiment=every_method.toml")

    assert "sat answers" in said
    assert old.json("runs")[-1]["calls"] == old.json("runs")[-1]["reused_calls"] > 0


def test_an_old_step_is_lent_to_no_run_but_a_fork_of_its_own(old):
    old.ok("run", "with_step.toml", "--reuse", "--set=name=again")

    steps = "select payload from events where run = 'again' and type = 'StepTaken'"
    assert all("revision" in step for step in old.column(steps))


def test_a_run_keeps_its_problems_where_the_file_is_now_read_differently(old):
    rows = [json.loads(line) for line in (old.folder / "sums.jsonl").read_text().splitlines()]
    old.problems([row | {"aliases": [f"{row['answer']} units"]} for row in rows])

    result = old.sat("run", "every_method.toml")

    assert result.code == 0
    assert "keeps the problems that it recorded" in result.err
    old.problems([row | {"answer": 5} for row in rows])
    assert "gold of" in old.fails(2, "run", "every_method.toml")
