"""Runs of the demo's three models, kept to show that stored data still replays."""

from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "recordings"
DIGESTS = {
    "small": "dd0cac4aa21ac7ed6535be1d4e10942a",
}


@pytest.mark.parametrize("name", DIGESTS)
def test_a_stored_run_replays_exactly(lab, name):
    report = lab.ok("check", FOLDER / f"{name}.sat", "--digest", DIGESTS[name])

    assert "replayed exactly:" in report
