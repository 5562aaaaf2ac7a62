"""The long simulations are in tests/benchmarks/stability.py."""

from statistics import fmean

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from queries.explain.posterior import picked
from queries.explain.stability import assess
from tests.queries.archives import World, learn, score


@settings(max_examples=40)
@given(arrays(bool, st.tuples(st.integers(1, 7), st.integers(1, 6))), st.integers(1, 5))
def test_the_simulated_selection_picks_what_the_real_one_does(table, size):
    _, bank = learn(table, size, lazy=True)

    assert np.flatnonzero(picked(table[None], size)[0]).tolist() == sorted(map(int, bank))


def test_among_equals_the_winners_luck_is_undone():
    world = World(np.zeros(20), 5)

    scores = [score(world, seed, lazy=seed % 2 == 0) for seed in range(6)]

    mean = {key: fmean(each[key] for each in scores) for key in scores[0]}
    assert mean["winner's luck"] - mean["luck left"] > 0.12
    assert mean["cover"] >= 0.9
    assert mean["error"] < 0.1
    assert mean["beats random"] == 0


def test_a_strategy_that_is_truly_better_keeps_its_lead():
    chances = np.array([0.3] * 9 + [0.9])[:, None]
    table = np.random.default_rng(0).random((10, 40)) < chances

    found = assess(*learn(table, 1, lazy=False))

    best, second, *_ = found["prospects"]
    assert (best["strategy"], best["rank"], second["rank"]) == ("009", 1, None)
    assert second["high"] < best["low"] < 0.9 < best["high"]
    assert best["chance_in_bank"] > 0.95
    assert 0.3 < found["gain_over_random"][1] < 0.54 < found["gain_over_random"][2]
    assert found["problems_to_settle"] <= 20


def test_solving_its_source_problem_is_no_evidence_for_a_strategy():
    table = np.zeros((16, 15), bool)
    sources = {number: number - 1 for number in range(1, 16)}
    table[list(sources), list(sources.values())] = True

    prospects = assess(*learn(table, 3, lazy=False, sources=sources))["prospects"]

    assert prospects[0]["training_accuracy"] == 1 / 15
    assert max(each["expected_accuracy"] for each in prospects) < 0.03


def test_the_command_covers_every_eligible_strategy_and_calls_nothing(finished):
    rows = finished.json("why", "--stability")

    eligible = finished.sql(
        """select strategy, rank, avg(solved::int) as training_accuracy, count(*) as tried
           from strategies join trials using (strategy) left join bank using (strategy)
           where fate in ('banked', 'outranked') group by all order by strategy"""
    )
    assert sorted(({k: r[k] for k in eligible[0]} for r in rows), key=str) == sorted(
        eligible, key=str
    )
    assert round(sum(row["chance_in_bank"] for row in rows), 6) == 3
    first, said = rows[0], " ".join(finished.ok("why", rows[0]["strategy"]).split())
    assert f"expect {first['expected_accuracy']:.0%} ({first['low']:.0%} to" in said
    assert f"against {first['test_accuracy']:.0%} on the test set" in said
    assert "drawn at random" in finished.ok("why", "--stability")
    assert finished.server.asked == []


def test_a_loaded_bank_has_no_stability(lab):
    lab.bank(1)
    lab.run()

    assert "has picked no bank" in lab.fails(2, "why", "--stability")
