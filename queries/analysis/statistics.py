"""Intervals and tests. The unit is the problem, and benchmarks weigh equally.

A sample is a list of strata, one per benchmark, each counting its problems by score. NumPy and
SciPy take longer to import than a query takes to run, so each is imported only where it is needed.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import NormalDist, fmean
from typing import NamedTuple

from queries.store.cache import remembered

Stratum = Mapping[float, float]
Z = NormalDist().inv_cdf(0.975)
EXACT_BENCHMARKS = 9
EXACT_OUTCOMES = 200_000
FEW_PROBLEMS = 8
SEED = 1
SAMPLES = 200_000
TOLERANCE = 1e-9


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Correlation(NamedTuple):
    rho: float
    p: float


def mean_of(strata: Sequence[Stratum]) -> float:
    return fmean(map(_mean, strata))


def rate(strata: Sequence[Stratum], repeats: int = 1) -> Estimate:
    """A mean score with Wilson's 95% interval.

    Repeats of a problem are worth between one answer and `repeats`, by how much they agree. The
    sample size is therefore the effective one, after Korn and Graubard.
    """
    mean = mean_of(strata)
    n = len(strata) ** 2 / sum(1 / _size(stratum) for stratum in strata)
    freedom = sum(_size(stratum) - 1 for stratum in strata)
    if repeats > 1 and 0 < mean < 1 and freedom:
        effective = mean * (1 - mean) / max(_variance(strata), TOLERANCE) * (Z / _t(freedom)) ** 2
        n = max(n, min(effective, n * repeats))
    centre = (mean + Z**2 / (2 * n)) / (1 + Z**2 / n)
    margin = Z / (1 + Z**2 / n) * math.sqrt(mean * (1 - mean) / n + Z**2 / (4 * n**2))
    return Estimate(
        mean, max(0.0, min(mean, centre - margin)), min(1.0, max(mean, centre + margin))
    )


def difference(strata: Sequence[Stratum], repeats: int = 1) -> Estimate:
    """A mean paired difference with a 95% interval.

    After Agresti and Min, a little weight is added at -1 and +1, so that methods that never
    disagreed on a few problems are not declared equal.
    """
    few = sum(map(_size, strata)) < FEW_PROBLEMS  # too few for their agreement to be trusted
    extra = 0.35 / (len(strata) * (1 if few else repeats**2))
    padded = [{**s, -1.0: s.get(-1.0, 0) + extra, 1.0: s.get(1.0, 0) + extra} for s in strata]
    mean, centre = mean_of(strata), mean_of(padded)
    margin = Z * math.sqrt(_variance(padded))
    return Estimate(
        mean, max(-1.0, min(mean, centre - margin)), min(1.0, max(mean, centre + margin))
    )


def sign_flip_p(strata: Sequence[Stratum]) -> float:
    """Two-sided p for "either method is as likely to win a problem". With 0/1 scores, McNemar's."""
    import numpy as np
    from scipy.special import gammaln

    counts: Counter[float] = Counter()
    for stratum in strata:
        for score, count in stratum.items():
            if abs(score) > TOLERANCE:
                counts[round(abs(score) / _size(stratum), 14)] += int(count)
    observed = abs(sum(map(_mean, strata))) - TOLERANCE
    if math.prod(count + 1 for count in counts.values()) > EXACT_OUTCOMES:
        random = np.random.default_rng(SEED)
        totals = sum(
            size * (2 * random.binomial(n, 0.5, SAMPLES) - n) for size, n in counts.items()
        )
        return float((1 + np.sum(np.abs(totals) >= observed)) / (1 + SAMPLES))
    sums, chances = np.zeros(1), np.ones(1)
    for size, n in counts.items():
        wins = np.arange(n + 1)
        ways = gammaln(n + 1) - gammaln(wins + 1) - gammaln(n - wins + 1)
        sums = np.add.outer(sums, size * (2 * wins - n)).ravel()
        chances = np.multiply.outer(chances, np.exp(ways - n * math.log(2))).ravel()
    return min(1.0, float(chances[np.abs(sums) >= observed].sum()))


def holm(ps: Sequence[float]) -> list[float]:
    """Each p, corrected for being one of these, in the order given."""
    corrected, highest = list(ps), 0.0
    for rank, index in enumerate(sorted(range(len(ps)), key=ps.__getitem__)):
        corrected[index] = highest = max(highest, min(1.0, ps[index] * (len(ps) - rank)))
    return corrected


def spearman(xs: Sequence[float], ys: Sequence[float]) -> Correlation | None:
    """Rank correlation with a two-sided permutation p: exact up to nine pairs, sampled beyond.

    None for fewer than three pairs, or if either side is constant.
    """
    x, y = [round(value, 9) for value in xs], [round(value, 9) for value in ys]  # ties stay ties
    if len(x) < 3 or 1 in (len(set(x)), len(set(y))):
        return None
    # Importing scipy.stats alone takes longer than all the rest of `sat results`.
    return Correlation(*remembered(f"spearman {x} {y}", lambda: _rank_test(x, y)))


def _rank_test(xs: Sequence[float], ys: Sequence[float]) -> list[float]:
    from scipy import stats

    x, y = stats.zscore(stats.rankdata([xs, ys], axis=1), axis=1)
    test = stats.permutation_test(
        (y,),
        lambda orders, axis: abs(orders @ x).round(9),
        permutation_type="pairings",
        alternative="greater",
        n_resamples=math.factorial(len(x)) if len(x) <= EXACT_BENCHMARKS else SAMPLES,
        rng=SEED,
    )
    return [round(float(x @ y) / len(x), 12), float(test.pvalue)]


def _size(stratum: Stratum) -> float:
    return sum(stratum.values())


def _mean(stratum: Stratum) -> float:
    return sum(score * count for score, count in stratum.items()) / _size(stratum)


def _variance(strata: Sequence[Stratum]) -> float:
    """Of the mean of the strata's means. A lone problem is given the most that it could have."""
    total = 0.0
    for stratum in strata:
        n, mean = _size(stratum), _mean(stratum)
        squares = sum(count * (score - mean) ** 2 for score, count in stratum.items())
        total += squares / (n - 1) / n if n > 1 else 0.25
    return total / len(strata) ** 2


def _t(freedom: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975))
