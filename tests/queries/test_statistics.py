from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from queries.analysis.results import correlations
from queries.analysis.statistics import difference, holm, rate, sign_flip_p, spearman


def alone(counts):
    """A stratum of problems that belong to no group, from how many have each score."""
    return {(score, 1): count for score, count in Counter(counts).items()}


@pytest.mark.parametrize(
    ("ranks", "rho", "p"),
    [
        ([1, 0, 3, 2, 5, 4, 7, 6], 0.9048, 184 / 40320),
        ([1, 0, 2, 3, 4, 5, 6], 0.9643, 14 / 5040),
        ([2, 1, 0, 3, 4, 5, 6], 0.8571, 120 / 5040),
    ],
)
def test_spearman_gives_the_papers_check_values(ranks, rho, p):
    found = spearman(range(len(ranks)), ranks)

    assert found.rho == pytest.approx(rho, abs=5e-5)
    assert found.p == pytest.approx(p)


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), max_size=6))
def test_spearman_agrees_with_scipy_under_ties(pairs):
    xs, ys = [x for x, _ in pairs], [y for _, y in pairs]

    if len(pairs) < 3 or 1 in (len(set(xs)), len(set(ys))):
        assert spearman(xs, ys) is None
    else:
        assert spearman(xs, ys).rho == pytest.approx(stats.spearmanr(xs, ys).statistic)


def test_beyond_nine_benchmarks_p_is_sampled_by_seed():
    ys = [3, 0, 5, 1, 2, 9, 4, 11, 6, 7, 10, 8]

    assert spearman(range(12), ys) == spearman(range(12), ys)
    assert spearman(range(12), ys).p == pytest.approx(
        stats.spearmanr(range(12), ys).pvalue, abs=0.005
    )


def test_each_benchmark_is_left_out_in_turn():
    points = [
        {"run": "r", "benchmark": name, "demonstrability": x, "improvement": y}
        for name, x, y in [("a", 1, 1), ("b", 2, 2), ("c", 3, 3), ("d", 4, 0), ("e", None, 9)]
    ]

    found = {row["without"]: row["rho"] for row in correlations(points)}

    assert found == pytest.approx({None: -0.2, "a": -0.5, "b": -0.5, "c": -0.5, "d": 1})


@pytest.mark.parametrize("right", [0, 4, 15])
def test_without_repeats_the_interval_is_wilsons(right):
    wilson = stats.binomtest(right, 15).proportion_ci(method="wilson")

    assert rate([alone({1.0: right, 0.0: 15 - right})]) == pytest.approx((right / 15, *wilson))


def test_the_average_weighs_benchmarks_equally():
    assert rate([alone({1.0: 2}), alone({0.0: 200})]).value == 0.5


@pytest.mark.parametrize(("wins", "losses"), [(9, 2), (1, 1), (5300, 5100)])
def test_on_single_answers_the_paired_test_is_mcnemars(wins, losses):
    p = sign_flip_p([alone({1.0: wins, -1.0: losses, 0.0: 7})])

    assert p == pytest.approx(stats.binomtest(wins, wins + losses).pvalue)


def coverages(sizes, repeats, trials=400):
    """How often each interval holds the truth, over accuracies and spreads of difficulty."""
    random, held = np.random.default_rng(1), []
    for accuracy in (0.2, 0.35, 0.5, 0.65, 0.8):
        for likeness in (0.5, 4):
            hits = np.zeros(2)
            for _ in range(trials):
                chances = [
                    random.beta(likeness * accuracy, likeness * (1 - accuracy), n) for n in sizes
                ]
                ours = [random.binomial(repeats, p) / repeats for p in chances]
                theirs = [random.binomial(repeats, 0.8 * p) / repeats for p in chances]
                single = rate([alone(scores.tolist()) for scores in ours], repeats)
                gaps = [alone((a - b).tolist()) for a, b in zip(ours, theirs, strict=True)]
                paired = difference(gaps, repeats)
                hits += (
                    single.low <= accuracy <= single.high,
                    paired.low <= 0.2 * accuracy <= paired.high,
                )
            held.append(hits / trials)
    return np.array(held)


@pytest.mark.parametrize(("sizes", "repeats"), [([15], 1), ([15], 3), ([15, 30, 100], 3)])
def test_intervals_cover_about_95_percent(sizes, repeats):
    held = coverages(sizes, repeats)

    assert held.mean(axis=0) == pytest.approx([0.95, 0.95], abs=0.02)
    assert held.min() > 0.9


GROUP_SIZES = {
    "few": [10] * 4,
    "few and unequal": [1, 2, 5, 10, 30],
    "one large among singles": [30] + [1] * 30,
    "pairs": [2] * 15,
    "many": [20] * 20,
    "many and unequal": [*range(1, 11)] * 4,
}


def group_coverages(sizes, trials):
    """As `coverages`, from groups that are all right or all wrong to groups that hardly matter."""
    random, sizes, held = np.random.default_rng(1), np.array(sizes), []
    for accuracy, likeness in product((0.5, 0.75, 0.9), (0.02, 0.5, 4, 50)):
        hits = np.zeros(2)
        for _ in range(trials):
            ours, theirs = (
                random.binomial(sizes, random.beta(likeness * p, likeness * (1 - p), len(sizes)))
                for p in (accuracy, 0.8 * accuracy)
            )
            single, paired = (
                estimate([Counter(zip((right / sizes).tolist(), sizes.tolist(), strict=True))])
                for estimate, right in ((rate, ours), (difference, ours - theirs))
            )
            hits += single.low <= accuracy <= single.high, paired.low <= accuracy / 5 <= paired.high
        held.append(hits / trials)
    return np.array(held)


@pytest.mark.parametrize("sizes", GROUP_SIZES.values(), ids=GROUP_SIZES)
def test_intervals_over_related_problems_hold_the_truth(sizes):
    assert group_coverages(sizes, trials=100).mean(axis=0).min() >= 0.93


def test_a_paired_test_flips_whole_groups():
    assert sign_flip_p([{(1.0, 10): 4}]) == pytest.approx(2 / 2**4)
    # Of the sums ±3 ±1 ±1, six in eight are as far from zero as 3 + 1 - 1.
    assert sign_flip_p([{(1.0, 3): 1, (1.0, 1): 1, (-1.0, 1): 1}]) == pytest.approx(6 / 8)


def test_groups_that_barely_differ_count_for_more_than_one_problem_each():
    related, unrelated = (
        rate([{(1.0, 10): 20, (0.0, 10): 20}]),
        rate([{(0.4, 10): 20, (0.6, 10): 20}]),
    )

    assert related.low < 0.35 < 0.43 < unrelated.low


def test_a_benchmark_counts_once_however_many_runs_hold_it():
    def points(run, shift):
        return [
            {"run": run, "benchmark": name, "demonstrability": x + shift, "improvement": x}
            for x, name in enumerate("abc")
        ]

    once = [{"without": None, "benchmarks": 3, "rho": 1, "p": pytest.approx(1 / 3)}]

    assert correlations(points("a", 0) + points("b", 0.1) + points("copy", 0)) == once


def test_a_benchmark_may_be_named_average(lab):
    lab.configure(benchmarks=[{"name": "average", "path": "sums.jsonl"}])
    lab.run()
    sides = "sums:member:a", "sums:vote"

    assert [row["benchmark"] for row in lab.json("diff", *sides)] == ["average", "average of all"]
    assert "member:a → vote   average" in lab.ok("diff", *sides)


def test_holms_correction_steps_down_and_never_reorders():
    assert holm([0.04, 0.01, 0.6, 0.03, 0.7]) == pytest.approx([0.12, 0.05, 1, 0.12, 1])


def test_three_problems_that_agree_over_two_seeds_prove_no_difference():
    estimate = difference([alone({-0.5: 3})], repeats=2)

    assert estimate.low < estimate.value < 0 < estimate.high
