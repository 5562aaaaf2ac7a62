"""What format 3 stored opens, reads the same, replays, resumes and forks. It always will."""

import json
import shutil
from pathlib import Path

import pytest

from tests.queries.test_tools_and_programs import script
from tests.recordings.stored import restore, views_that_differ

STORED = Path(__file__).parents[1] / "recordings" / "format3"
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.fixture
def old(lab):
    return restore(lab, STORED)


def test_every_view_gives_the_rows_that_it_gave(old):
    assert views_that_differ(old.ledger, EXPECTED) == set()


def test_every_run_replays_to_its_digest_and_no_byte_changes(old):
    before = old.ledger.read_bytes()

    for run, digest in EXPECTED["digests"].items():
        assert digest in old.ok("replay", run, "--method=searching=own.py")

    assert old.ledger.read_bytes() == before


@pytest.mark.parametrize("name", sorted(EXPECTED["digests"].keys() - {"stopped"}))
def test_a_bundle_imports_and_an_unchanged_fork_buys_nothing(old, name):
    if name == "with_program" and not shutil.which("python3"):
        pytest.skip("the recorded program needs python3")
    old.ledger.unlink()
    old.ok("import", f"{name}.sat")

    old.ok("fork", name, f"{name}.toml", "--set=name=again", "--offline")

    parent, fork = old.json("runs")
    assert fork["reused_calls"] == parent["calls"] > 0


def test_a_run_that_stopped_within_a_turn_resumes_and_buys_only_what_it_lacks(old):
    before, old.server.script = old.replies("stopped"), script

    old.ok("run", "stopped.toml", *(f"--set=team.{n}.base_url={old.server.url}" for n in "abc"))

    assert old.replies("stopped") == before + len(old.server.asked) > before
    assert old.server.asked[0].results, "the turn goes on after its tool calls"
