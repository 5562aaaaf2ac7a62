"""Intervals and tests. The unit is a group of related problems, and benchmarks weigh equally.

A problem that belongs to no group is a group of its own. A sample is a list of strata, one for each
benchmark. NumPy and SciPy are slow to import, so each is imported only where it is needed.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import NormalDist, fmean
from typing import NamedTuple

from queries.store.cache import remembered

# How many groups have each pair of mean score and number of problems.
Stratum = Mapping[tuple[float, float], float]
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
    """A mean score with a 95% interval.

    A group is worth between one answer and all of its answers, by how much they agree. The sample
    size is therefore the effective one, after Korn and Graubard. The interval is Wilson's, but with
    groups it is Clopper and Pearson's, since Wilson's then misses the truth too often.
    """
    mean, grouped = mean_of(strata), _has_groups(strata)
    n = len(strata) ** 2 / sum(1 / _groups(stratum) for stratum in strata)
    most = repeats * len(strata) ** 2 / sum(1 / _problems(stratum) for stratum in strata)
    freedom = n - 1 if grouped else sum(_groups(stratum) - 1 for stratum in strata)
    if (grouped or repeats > 1) and 0 < mean < 1 and freedom >= 1:
        variance = max(_variance(strata), TOLERANCE)
        if grouped:
            # A few groups may look alike by chance, so one more is assumed to vary all it can.
            variance = (freedom * variance + mean * (1 - mean) / n) / (freedom + 1)
        n = max(n, min(mean * (1 - mean) / variance * (Z / _t(freedom)) ** 2, most))
    low, high = _clopper_pearson(mean, n) if grouped else _wilson(mean, n)
    return Estimate(mean, max(0.0, min(mean, low)), min(1.0, max(mean, high)))


def difference(strata: Sequence[Stratum], repeats: int = 1) -> Estimate:
    """A mean paired difference with a 95% interval.

    After Agresti and Min, a little weight is added at -1 and +1, so that methods that never
    disagreed on a few problems are not declared equal. Repeats lessen that weight, unless the
    problems are few or in groups.
    """
    grouped = _has_groups(strata)
    cautious = grouped or sum(map(_problems, strata)) < FEW_PROBLEMS
    extra = (0.5 if grouped else 0.35) / (len(strata) * (1 if cautious else repeats**2))
    padded = [_padded(stratum, extra) for stratum in strata]
    mean, centre = mean_of(strata), mean_of(padded)
    margin = Z * math.sqrt(_variance(padded))
    return Estimate(
        mean, max(-1.0, min(mean, centre - margin)), min(1.0, max(mean, centre + margin))
    )


def sign_flip_p(strata: Sequence[Stratum]) -> float:
    """Two-sided p for "either method is as likely to win a group". With 0/1 scores, McNemar's."""
    import numpy as np

    counts: Counter[float] = Counter()
    for stratum in strata:
        problems = _problems(stratum)
        for (score, size), count in stratum.items():
            if abs(score) > TOLERANCE:
                counts[round(abs(score) * size / problems, 14)] += int(count)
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
        factorials = np.array([math.lgamma(k + 1) for k in range(n + 1)])  # their logarithms
        ways = factorials[n] - factorials - factorials[::-1]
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


def _problems(stratum: Stratum) -> float:
    return sum(size * count for (_, size), count in stratum.items())


def _groups(stratum: Stratum) -> float:
    """Kish's effective number, which is less than the true one where sizes are unequal."""
    return _problems(stratum) ** 2 / sum(size**2 * count for (_, size), count in stratum.items())


def _has_groups(strata: Sequence[Stratum]) -> bool:
    return any(size > 1 for stratum in strata for _, size in stratum)


def _mean(stratum: Stratum) -> float:
    total = sum(score * size * count for (score, size), count in stratum.items())
    return total / _problems(stratum)


def _padded(stratum: Stratum, extra: float) -> Stratum:
    """With `extra` groups of the typical size at each of -1 and +1."""
    size = _problems(stratum) / _groups(stratum)
    return {**stratum, **{end: stratum.get(end, 0) + extra for end in [(-1.0, size), (1.0, size)]}}


def _variance(strata: Sequence[Stratum]) -> float:
    """Of the mean of the strata's means, with Bell and McCaffrey's correction for few groups."""
    total = 0.0
    for stratum in strata:
        n, mean = _problems(stratum), _mean(stratum)
        if sum(stratum.values()) <= 1:
            total += 0.25  # One group shows no spread, so it gets the most that a rate can have.
            continue
        for (score, size), count in stratum.items():
            total += count * (size * (score - mean)) ** 2 / (n * (n - size))
    return total / len(strata) ** 2


def _wilson(mean: float, n: float) -> tuple[float, float]:
    centre = (mean + Z**2 / (2 * n)) / (1 + Z**2 / n)
    margin = Z / (1 + Z**2 / n) * math.sqrt(mean * (1 - mean) / n + Z**2 / (4 * n**2))
    return centre - margin, centre + margin


def _clopper_pearson(mean: float, n: float) -> tuple[float, float]:
    from scipy.special import betaincinv

    right, wrong = mean * n, (1 - mean) * n
    return (
        float(betaincinv(right, wrong + 1, 0.025)) if right else 0.0,
        float(betaincinv(right + 1, wrong, 0.975)) if wrong else 1.0,
    )


def _t(freedom: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975))
