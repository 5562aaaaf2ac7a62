"""Runs pooled over seeds, in tables and comparisons."""

from statistics import fmean, stdev

import numpy as np
import pytest

from queries.analysis import statistics
from queries.analysis.result_tables import correlations_across
from queries.analysis.seeds import gains, pool
from queries.store.reader import read
from tests.lab import Lab, sums
from tests.scripted import Server, never_the_same

SEEDS = ["sums@seed=1", "sums@seed=2"]


@pytest.fixture(scope="module")
def seeded(tmp_path_factory):
    """Tests may add runs beside the sweep, "sums", whose query cache they share."""
    with Server() as server:
        lab = Lab(tmp_path_factory.mktemp("seeded"), server)
        server.script = never_the_same()
        lab.configure(evaluate={"methods": ["vote", "mixture"]}, sweep={"seed": [1, 2]})
        lab.run()
        yield lab


def row_of(rows, method):
    [row] = [row for row in rows if (row["method"], row["benchmark"]) == (method, "sums")]
    return row


def test_seeds_become_one_row_with_their_spread_and_a_paired_difference(seeded):
    lab = seeded
    query = (
        "select accuracy, best_accuracy from accuracy join oracle using (run) where method = 'vote'"
    )
    each, best = zip(*map(dict.values, lab.json("sql", query, "--run", "sums")), strict=True)

    vote = row_of(lab.json("results", "sums"), "vote")

    assert (vote["run"], vote["seeds"], vote["n"]) == ("sums", 2, 12)
    assert (vote["accuracy"], vote["sd"]) == pytest.approx((fmean(each), stdev(each)))
    assert vote["difference"] == pytest.approx(fmean(each) - fmean(best))
    assert vote["difference_low"] < vote["difference"] < vote["difference_high"]
    shown = f"{100 * fmean(each):.1f} ± {100 * stdev(each):.1f}"
    assert shown in lab.ok("results", "sums", "--format", "markdown")
    assert shown.replace("±", r"$\pm$") in lab.ok("results", "sums", "--format", "latex")


def test_copies_of_a_run_move_no_interval_and_no_p(seeded):
    def figures(*runs):
        return [row | {"run": None} for row in seeded.json("results", *runs)]

    before = figures("sums")
    seeded.ok("export", "one.sat", "--run", SEEDS[0])
    seeded.ok("import", "one.sat", "--as", "copy")

    assert figures("copy", "sums") == [
        row | {"settings": {"run": "copy+sums@seed=2"}} for row in before
    ]


def test_seeds_that_give_the_same_answers_are_worth_one():
    scores = {(benchmark, str(n)): n % 3 // 2 for benchmark in "ab" for n in range(9)}

    assert pool([scores] * 3, 2, {}) == pool([scores], 2, {}) == (scores, 2, {})
    assert pool([scores, scores | {("a", "0"): 1}], 2, {}).repeats == 4


def test_runs_that_differ_in_more_than_seed_are_not_pooled(seeded):
    seeded.problems([row | {"answer": 0} for row in sums(6)], "regolded.jsonl")
    seeded.run("sweep=", "name=regolded", "seed=4", "benchmarks.sums.path=regolded.jsonl")

    *rows, reason = seeded.json("results", "sums", "regolded")

    assert {(row["run"], row["seeds"]) for row in rows} == {("+".join(SEEDS), 2), ("regolded", 1)}
    assert reason["method"] == "not_pooled"
    assert (reason["unlike"], reason["differs_in"][0][:10]) == (SEEDS[0], "gold of p/")


def test_several_methods_against_one_get_holms_p(seeded):
    rows = [r for r in seeded.json("diff", "sums:member:a", "sums") if r["benchmark"] == "sums"]

    assert [(row["second_method"], row["n"]) for row in rows] == [("vote", 6), ("mixture", 6)]
    assert [row["p_holm"] for row in rows] == statistics.holm([row["p"] for row in rows])


def test_diff_names_a_corrected_gold_and_the_problems_whose_outcome_changed(lab):
    lab.server.script = lambda asked: f"Answer: {asked.truth}"
    lab.problems([row | {"answer": 7} if row["id"] == "p/1" else row for row in sums(3)])
    lab.run()
    lab.problems(sums(3))
    lab.fork()

    line = next(line for line in lab.ok("diff", "sums", "fork").splitlines() if "gold" in line)
    assert line.split() == ["gold", "of", "p/1", "in", "sums", '"7"', '"1008"']
    [change] = lab.json("diff", "sums", "fork", "--problems")
    assert (
        change.items()
        >= {
            "problem": "p/1",
            "first_score": 0,
            "second_score": 1,
            "first_gold": "7",
            "second_answer": "1008",
        }.items()
    )


def test_hide_takes_a_run_out_of_listings_and_defaults_until_undone(lab):
    lab.problems(sums(1))
    digest = lab.run("sweep.seed=[1,2]").split()[-1]
    lab.ok("hide", SEEDS[1])

    assert (
        [run["run"] for run in lab.json("runs")]
        == lab.column("select run from sweeps")
        == SEEDS[:1]
    )
    assert [run["hidden"] for run in lab.json("runs", "--all")] == [False, True]
    assert all(digest in lab.ok(*command) for command in (["replay"], ["export", "all.sat"]))
    assert SEEDS[1] in lab.ok("replay", SEEDS[1])

    lab.ok("hide", "sums")
    assert lab.json("runs") == []
    lab.ok("hide", "sums", "--undo")
    assert len(lab.json("runs")) == 2


def test_the_listing_agrees_with_the_view_and_needs_no_cache(seeded, monkeypatch, tmp_path):
    viewed = seeded.json("sql", "from runs order by run", "--run", "sums")
    monkeypatch.setenv("SAT_CACHE", str(tmp_path / "cold"))

    for listed, row in zip(seeded.json("runs"), viewed, strict=False):
        assert {key: listed[key] for key in listed.keys() & row} == {
            key: row[key] for key in listed.keys() & row
        }
    assert not (tmp_path / "cold").exists()


def coverage(sizes, seeds, *, copies=False, luck=0.0, trials=200):
    """How often the intervals of a rate and of a paired difference hold the truth.

    Problems vary in difficulty. With `luck`, each seed also has a skill of its own, as a learned
    bank gives it, and the truth is the mean of these seeds.
    """
    random, hits = np.random.default_rng(1), np.zeros(2)
    for _ in range(trials):
        accuracy, likeness = random.uniform(0.3, 0.8), random.choice([0.5, 4])
        chances = random.beta(likeness * accuracy, likeness * (1 - accuracy), sum(sizes))
        keys = [(str(name), str(n)) for name, size in enumerate(sizes) for n in range(size)]
        skills = random.uniform(0.8 - luck, 0.8 + luck, seeds)

        def sample(skills, keys=keys, chances=chances):
            drawn = [random.binomial(1, skill * chances).tolist() for skill in skills]
            return pool(
                [dict(zip(keys, drawn[0 if copies else n], strict=True)) for n in range(seeds)],
                1,
                {},
            )

        ours, theirs = sample(skills), sample([1] * seeds)
        truth, gained = accuracy * skills.mean(), gains(theirs, ours)
        alone = statistics.rate([*ours.strata().values()], ours.repeats)
        paired = statistics.difference([*gained.strata().values()], gained.repeats)
        hits += alone.low <= truth <= alone.high, paired.low <= truth - accuracy <= paired.high
    return hits / trials


@pytest.mark.parametrize("design", [{}, {"copies": True}, {"luck": 0.15}])
def test_intervals_over_seeds_cover_about_95_percent(design):
    assert coverage([15, 30], 3, trials=600, **design) == pytest.approx([0.95, 0.95], abs=0.025)


def test_a_renamed_benchmark_still_counts_once_in_the_correlation(lab):
    for number, name in enumerate("abc"):
        lab.problems(sums(1, number), f"{name}.jsonl")
    lab.configure(benchmarks=[{"name": name, "path": f"{name}.jsonl"} for name in "abc"])
    lab.run()
    lab.fork("benchmarks.c.name=d")
    points = [
        {"benchmark": b, "demonstrability": n, "improvement": n} for n, b in enumerate("abcd")
    ]

    with read(lab.ledger) as reader:
        rows = correlations_across(reader, points)

    assert [row["benchmarks"] for row in rows] == [3]


def test_check_gives_a_sweeps_table_from_its_bundle(seeded):
    digest = seeded.ok("export", "all.sat", "--run", "sums").split()[-1].rstrip(".")

    assert "over 2 seeds" in seeded.ok("check", "all.sat", "--digest", digest)
