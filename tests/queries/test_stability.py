"""The long simulations are in tests/benchmarks/stability.py."""

from statistics import fmean

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from queries.explain.posterior import picked
from queries.explain.stability import assess
from tests.lab import sums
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
    assert f"against {first['test_accuracy']:.0%} on the test problems of sums" in said
    assert "drawn at random" in finished.ok("why", "--stability")
    assert finished.server.asked == []


def test_a_loaded_bank_has_no_stability(lab):
    lab.bank(1)
    lab.run()

    assert "has picked no bank" in lab.fails(2, "why", "--stability")


def said(lab, *arguments):
    return " ".join(lab.ok(*arguments).split())


def test_a_strategy_that_ran_only_on_the_hard_problems_has_no_test_accuracy(lab):
    lab.learning(bank_size=4, rounds=1)
    lab.run("evaluate.methods=[sat]", "evaluate.stop_when_ahead=2")
    ran = dict(map(dict.values, lab.sql("select strategy, count(*) from certificates group by 1")))

    banked = [row for row in lab.json("why", "--stability") if row["rank"]]

    assert [row["test_accuracy"] is not None for row in banked] == [True, True, False, False]
    assert 0 < ran[third := banked[2]["strategy"]] < 6
    assert "only if it ran on every test problem" in said(lab, "why", "--stability")
    assert f"It did not run on the other {6 - ran[third]}, since" in said(lab, "why", third)


def test_the_tested_benchmark_is_named_and_so_is_the_reason_for_a_certain_pick(lab):
    lab.learning(bank_size=50, rounds=1, candidates=1)
    lab.problems(sums(1, start=50), "more.jsonl")
    lab.configure(
        benchmarks=[*lab.experiment["benchmarks"], {"name": "more", "path": "more.jsonl"}]
    )
    lab.run("evaluate.methods=[sat]")
    accuracy = lab.value(
        "select avg(correct::int) from certificates "
        "where benchmark = 'sums' and strategy = 'initial'"
    )

    why = said(lab, "why", "initial")

    assert f"against {accuracy:.0%} on the test problems of sums." in why
    assert "sure to be picked, as every eligible strategy fits in the bank" in why
    assert "100% chance" not in why


def test_problems_on_which_the_team_was_skipped_are_not_credited_to_it(lab):
    lab.server.script = lambda a: f"Answer: {a.truth}" if a.truth % 16 and not a.kind else None
    lab.bank(1)
    lab.learning(rounds=1, candidates=1, start_from="bank.toml", bank_size=50)
    lab.run("evaluate.methods=[sat]", "evaluate.skip_when_unanimous=true")
    skipped = lab.column("select problem from answers where team_skipped")

    assert 0 < len(skipped) == 6 - lab.value("select count(*) from judgements") < 6
    assert {row["test_accuracy"] for row in lab.json("why", "--stability")} == {None}
    assert "openings all agreed, so sat took" in said(lab, "why", "--problem", skipped[0])
    why = said(lab, "why", "s0")
    assert f"It did not run on the other {len(skipped)}, since" in why
    assert "s0 came from bank.toml, which `learn.start_from` named" in why
