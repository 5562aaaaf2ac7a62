"""What a table of trials says about each strategy's accuracy, once luck is allowed for.

Strategy s solves problem p with chance Φ(skill[s] + ease[p]). Eases are normal around a level.
Skills follow Student's t around zero, so that a few may stand far above the rest. Both spreads are
learned from the table, and a strategy is shrunk toward the others by as much as their differences
look like noise. Lazy selection chooses its trials by what it has seen and nothing else, which
leaves the likelihood as it is, so untried problems need no correction.

SciPy is slow to import, so only the figures about a whole bank use it.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[Any]
Cell = tuple[int, int, bool]  # a strategy, a problem, and whether the one solved the other

CHAINS, WARM_UP, KEPT = 5, 80, 200
DRAWS = CHAINS * KEPT
SKILL_SPREAD, EASE_SPREAD, LEVEL_SD = 0.25, 1.0, 2.0  # priors, in probits
FREEDOM = 2  # of the skills' t distribution
SPREADS = np.linspace(0.07, 2.0, 40) ** 2  # the values that a spread may take, finest near zero
EASES = [NormalDist().inv_cdf((n + 0.5) / 16) for n in range(16)]  # problems to average over
_PRECISIONS = (SPREADS**-2).astype(np.float32)[:, None, None]
CELLS_AT_ONCE = 2**18


class Posterior:
    """Draws by Gibbs sampling, with Albert and Chib's latent scores. An array's rows are draws."""

    def __init__(self, cells: Sequence[Cell], strategies: int, problems: int) -> None:
        self._random = np.random.default_rng(1)
        self._problems = problems
        draws = list(self._sample(cells, strategies, problems))[WARM_UP:]
        # `ability` is a skill with the level added; `spread` is that of the eases.
        self.ability, self.spread = map(np.concatenate, zip(*draws, strict=True))

    @cached_property
    def accuracy(self) -> Array:
        """Each strategy's, on new problems like these."""
        probits = self.ability / np.hypot(1, self.spread)
        return np.asarray(np.vectorize(math.erfc)(-probits / math.sqrt(2)) / 2)

    def chance_in_bank(self, size: int) -> Array:
        """How often selection picks each strategy, given as many new problems and new replies."""
        picks = np.zeros(self.ability.shape[1])
        chunks = -(-self.ability.size * self._problems // CELLS_AT_ONCE)
        for rows in np.array_split(np.arange(DRAWS), min(chunks, DRAWS)):
            ease = self.spread[rows] * self._random.normal(size=(len(rows), self._problems))
            margin = self.ability[rows, :, None] + ease[:, None, :]
            solved = margin > self._random.standard_normal(margin.shape, np.float32)
            picks += picked(solved, size).sum(axis=0)
        return picks / DRAWS

    def coverage(self, bank: Sequence[int]) -> tuple[Array, Array]:
        """How often some strategy is right: of this bank, and of as many drawn at random."""
        from scipy.special import ndtr

        def covered(ability: Array) -> Array:
            misses = (ndtr(-ability - self.spread * ease).prod(axis=1) for ease in EASES)
            return np.asarray(1 - sum(misses) / len(EASES))

        shuffled = (self._random.permuted(self.ability, axis=1) for _ in range(8))
        at_random = np.mean([covered(each[:, : len(bank)]) for each in shuffled], axis=0)
        return covered(self.ability[:, bank]), at_random

    def chances_of_a_good_first_pick(self, sizes: Sequence[int], within: float) -> list[float]:
        """For each size of training set, the chance that its winner is `within` of the best."""
        from scipy.special import ndtr

        # All strategies meet the same problems, so they differ only by the luck of their replies.
        chances = (ndtr(self.ability + self.spread * ease) for ease in EASES)
        luck = np.sqrt(sum(chance * (1 - chance) for chance in chances) / len(EASES))
        luck *= self._random.normal(size=luck.shape)
        good = self.accuracy >= self.accuracy.max(axis=1, keepdims=True) - within
        winners = ((self.accuracy + luck / np.sqrt(size)).argmax(axis=1) for size in sizes)
        return [float(good[np.arange(DRAWS), winner].mean()) for winner in winners]

    def _sample(
        self, cells: Sequence[Cell], strategies: int, problems: int
    ) -> Iterator[tuple[Array, Array]]:
        random, (strategy, problem, solved) = self._random, np.array(cells, dtype=int).T
        by_strategy = Grouping(strategy, strategies, SKILL_SPREAD, random)
        by_problem = Grouping(problem, problems, EASE_SPREAD, random)
        sign = 2 * solved - 1
        skill, ease = np.zeros((CHAINS, strategies)), np.zeros((CHAINS, problems))
        level, typical = np.zeros((CHAINS, 1)), np.ones_like(skill)
        score = np.tile(sign, (CHAINS, 1))
        for _ in range(WARM_UP + KEPT):
            mean = skill[:, strategy] + ease[:, problem]
            score = sign * self._above_zero(sign * mean, sign * score)

            skill, skill_spread = by_strategy.effects(score - ease[:, problem], typical)
            # Student's t is a normal whose precision is itself drawn.
            typical = random.gamma((FREEDOM + 1) / 2, 2 / (FREEDOM + (skill / skill_spread) ** 2))
            ease, spread = by_problem.effects(
                score - skill[:, strategy] - level, np.ones_like(ease)
            )
            ease += level

            level = self._centre(ease, np.ones_like(ease) / spread**2, 0)
            # What is taken from every skill and added to every ease changes no score.
            shift = self._centre(skill, typical / skill_spread**2, -level)
            skill, ease, level = skill - shift, ease + shift, level + shift
            yield skill + level, spread

    def _above_zero(self, mean: Array, last: Array) -> Array:
        """The next draws from unit normals that are cut off at zero, by slice sampling."""
        reach = np.sqrt((last - mean) ** 2 + 2 * self._random.standard_exponential(mean.shape))
        low = np.maximum(mean - reach, 0)
        return np.asarray(low + (mean + reach - low) * self._random.random(mean.shape))

    def _centre(self, values: Array, precisions: Array, expected: Array | float) -> Array:
        """A draw of what each chain's values scatter around, under the level's prior."""
        precision = precisions.sum(axis=1, keepdims=True) + LEVEL_SD**-2
        pull = (values * precisions).sum(axis=1, keepdims=True) + expected * LEVEL_SD**-2
        return np.asarray(self._random.normal(pull / precision, precision**-0.5))


class Grouping:
    """The cells by strategy, or by problem. Their spread is half-Cauchy, with this median."""

    def __init__(self, group: Array, groups: int, median: float, random: Generator) -> None:
        self._random = random
        self._counts = np.bincount(group, minlength=groups).astype(np.float32)
        self._bins = (group + groups * np.arange(CHAINS)[:, None]).ravel()
        self._log_prior = np.log(np.gradient(SPREADS) / (1 + (SPREADS / median) ** 2))

    def effects(self, scores: Array, weights: Array) -> tuple[Array, Array]:
        """Each group's effect, and their spread, which is drawn first or it would stick at zero."""
        sums = np.bincount(self._bins, scores.ravel(), weights.size).reshape(weights.shape)
        # By spread, chain and group. Single precision is enough to choose by, and twice as quick.
        prior = weights.astype(np.float32) * _PRECISIONS
        precision = prior + self._counts
        fit = sums.astype(np.float32) ** 2 / precision + np.log(prior / precision)
        evidence = fit.sum(axis=2).T / 2
        chosen = (evidence + self._log_prior + self._random.gumbel(size=evidence.shape)).argmax(1)
        precision = precision[chosen, np.arange(CHAINS)]
        return self._random.normal(sums / precision, precision**-0.5), SPREADS[chosen, None]


def picked(solved: Array, size: int) -> Array:
    """Selection on many tables at once, each of strategies by problems. Ties go to the earlier."""
    tables, strategies, problems = solved.shape
    each, weights = np.arange(tables), solved.astype(np.float32)
    bank, covered = np.zeros((tables, strategies), bool), np.zeros((tables, problems), int)
    for _ in range(min(size, strategies)):
        level_with_leader = ~bank
        for times in range(covered.max() + 1):
            gains = (weights @ (covered == times)[:, :, None].astype(np.float32))[:, :, 0]
            gains = np.where(level_with_leader, gains, -1)
            level_with_leader = gains == gains.max(axis=1, keepdims=True)
        pick = level_with_leader.argmax(axis=1)
        bank[each, pick] = True
        covered += solved[each, pick]
    return bank
