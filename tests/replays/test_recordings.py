"""Runs of the demo's three models, kept to show that stored data still replays."""

from pathlib import Path

import pytest

from tests.sat.test_own_methods import EXAMPLE

FOLDER = Path(__file__).parents[1] / "recordings"
DIGESTS = {
    "small": "dd0cac4aa21ac7ed6535be1d4e10942a",
    "vote_and_stop": "cad176845817e3e6d456275e559fba0b",
    "tournament": "6ee49b9f8c226442025d3bbbf377c9bf",
    "demonstrable": "77e8f6af8e214f171642651d2b6ae727",
    "critic": "30d0f51eed2530670825d99208e41d0f",
}


@pytest.mark.parametrize("name", DIGESTS)
def test_a_stored_run_replays_exactly(lab, name):
    lab.write("critic.py", EXAMPLE)
    code = ["--method", "critic=critic.py"] if name == "critic" else []

    report = lab.ok("check", FOLDER / f"{name}.sat", "--digest", DIGESTS[name], *code)

    assert "replayed exactly:" in report
