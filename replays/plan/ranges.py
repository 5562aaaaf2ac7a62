"""The range of a cost that could go several ways, each known only roughly."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from statistics import NormalDist
from typing import NamedTuple

HELD = 0.9  # the chance that a range holds the cost
SLICES = 200  # of each possibility's distribution
_DEVIATIONS = [NormalDist().inv_cdf((number + 0.5) / SLICES) for number in range(SLICES)]


class Possibility(NamedTuple):
    chance: float
    usd: float
    error: float  # a standard error of the logarithm, since errors multiply
    most_usd: float


def likely_range(possibilities: Sequence[Possibility]) -> tuple[float, float, float]:
    """The mean cost, and the ends of the range that holds `HELD` within the smallest factor."""
    mean = sum(each.chance * each.usd for each in possibilities)
    if not mean:
        return 0.0, 0.0, 0.0
    slices = sorted(
        (min(max(usd, mean / 100) * math.exp(error * deviation), max(most_usd, mean / 100)), chance)
        for chance, usd, error, most_usd in possibilities
        for deviation in _DEVIATIONS
    )
    below = [0.0, *accumulate(chance / SLICES for _, chance in slices)]
    ends = (bisect_left(below, start + HELD) - 1 for start in below[:-1])
    ranges = (
        (low, slices[end][0])
        for (low, _), end in zip(slices, ends, strict=True)
        if end < len(slices)
    )
    low, high = min(ranges, key=lambda pair: pair[1] / pair[0])
    return mean, min(low, mean), max(high, mean)
