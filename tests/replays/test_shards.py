"""A sweep spread over several ledgers, and joined again."""

import threading

import pytest

from tests.lab import posix_only, wait_until

SHARDS = [f"sat-shard-{number}-of-4.db" for number in range(1, 5)]


@pytest.fixture
def swept(lab):
    lab.every_member(price={"input": 1, "output": 4}, max_tokens=100)
    lab.configure(budget_usd=10, sweep={"seed": [1, 2, 3, 4, 5], "team": [["a", "b"], ["a", "c"]]})
    return lab


@posix_only
def test_four_shards_with_one_killed_give_the_table_of_one_machine(swept):
    lab, release = swept, threading.Event()
    lab.ok("run", "experiment.toml", "--ledger=whole.db")
    needed, lab.server.asked = len(lab.server.asked), []

    def hold_the_fifth(asked):
        if len(lab.server.asked) > 4:
            release.wait()

    lab.server.script = hold_the_fifth
    with lab.spawn("run", "experiment.toml", "--shard=2/4", "--set=concurrency=1") as process:
        wait_until(lambda: len(lab.server.asked) == 5)
        process.kill()
    release.set()
    for number in range(1, 5):
        lab.ok("run", "experiment.toml", f"--shard={number}/4")

    assert len(lab.server.asked) == needed + 1, "only the call in flight is made again"
    for number in 3, 4:
        lab.ok("export", f"{number}.sat", f"--ledger={SHARDS[number - 1]}")
    lab.ok("import", SHARDS[0], SHARDS[1], "4.sat")
    assert "3/4" in lab.ok("results", "sums")
    assert "here already" in lab.ok("import", "3.sat", "3.sat", *SHARDS)
    assert lab.ok("results", "sums") == lab.ok("results", "sums", "--ledger=whole.db")


def test_a_shard_has_its_seeds_and_their_share_of_the_budget(swept):
    swept.ok("run", "experiment.toml", "--shard=1/4", "--ledger=sat.db")

    query = "select distinct experiment->>'seed', experiment->>'budget_usd' from run_started"
    assert sorted(tuple(row.values()) for row in swept.sql(query)) == [("1", "4.0"), ("5", "4.0")]


@pytest.mark.parametrize(("shard", "advice"), [("0/4", "from 1"), ("2", "I/N"), ("1/6", "fewer")])
def test_a_shard_that_cannot_be_is_refused(swept, shard, advice):
    assert advice in swept.fails(2, "run", "experiment.toml", f"--shard={shard}")
    assert not list(swept.folder.glob("*.db"))


def test_seeds_that_would_change_shards_are_refused_before_they_are_bought_again(swept):
    swept.ok("run", "experiment.toml", "--shard=2/4")
    swept.server.asked.clear()

    shifted = "--set=sweep.seed=[0, 1, 2, 3]"
    assert "at the end" in swept.fails(2, "run", "experiment.toml", "--shard=2/4", shifted)
    assert not swept.server.asked
