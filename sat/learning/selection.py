"""Greedy selection of a bank whose strategies cover each other's failures.

An untried problem counts as solved, so a strategy's standing is an upper bound that trials can only
lower. Once the leader has no untried problem, no rival can overtake it: the pick is the one that
trying everything would have given.
"""

from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from itertools import takewhile

from sat.core.events import Standing, StrategyPicked

# The most trials that run at a time. It is fixed, so `concurrency` cannot change which are run.
WAVE = 16

Solved = Mapping[str, Mapping[str, bool]]
Wave = list[tuple[str, str]]


async def select(
    turns: Mapping[str, int],
    problems: Sequence[str],
    solved: Solved,
    run: Callable[[Wave], Awaitable[object]],
    *,
    size: int,
    lazy: bool,
) -> AsyncIterator[StrategyPicked]:
    """Pick up to `size` of the strategies in `turns`, which gives each one's length.

    `run` tries a list of (strategy, problem) pairs, and must add their results to `solved`.
    """
    remaining = list(turns)
    covered = dict.fromkeys(problems, 0)

    def untried(strategy: str) -> list[str]:
        return [problem for problem in problems if problem not in solved[strategy]]

    def standing(strategy: str, rank: int) -> Standing:
        gains = [0] * rank
        for problem in problems:
            gains[covered[problem]] += solved[strategy].get(problem, True)
        return Standing(
            strategy=strategy, gains=gains, turns=turns[strategy], untried=len(untried(strategy))
        )

    async def ranking(rank: int) -> list[Standing]:
        """The remaining strategies, best first, after enough trials to be sure of the best."""
        standings = {strategy: standing(strategy, rank) for strategy in remaining}
        while (ranked := sorted(standings.values(), key=_order))[0].untried:
            contenders = _tied_for_first(ranked)[:WAVE]
            rates = _solve_rates(solved)
            # Try a hard problem that the bank does not cover, since failing it lowers a bound most.
            ease = {problem: (covered[problem], rates[problem]) for problem in problems}
            await run([(s, min(untried(s), key=ease.__getitem__)) for s in contenders])
            standings |= {strategy: standing(strategy, rank) for strategy in contenders}
        return ranked

    if not lazy:
        await run([(strategy, problem) for strategy in remaining for problem in untried(strategy)])
    for rank in range(1, min(size, len(remaining)) + 1):
        ranked = await ranking(rank)
        pick = ranked[0].strategy
        its_problems = [problem for problem in problems if solved[pick][problem]]
        yield StrategyPicked(
            rank=rank,
            strategy=pick,
            newly_covered=[problem for problem in its_problems if not covered[problem]],
            decided_by=_decided_by(*ranked[:2]),
            standings=ranked,
        )
        remaining.remove(pick)
        for problem in its_problems:
            covered[problem] += 1


def _order(standing: Standing) -> tuple[list[int], int, str]:
    return [-gain for gain in standing.gains], standing.turns, standing.strategy


def _tied_for_first(ranked: Sequence[Standing]) -> list[str]:
    """Only these are worth trying: if one keeps its bound, no lower strategy can be picked."""
    level = takewhile(lambda s: s.untried and s.gains == ranked[0].gains, ranked)
    return [standing.strategy for standing in level]


def _solve_rates(solved: Solved) -> dict[str, float]:
    outcomes = Counter(outcome for trials in solved.values() for outcome in trials.items())
    return {p: outcomes[p, True] / (outcomes[p, True] + outcomes[p, False]) for p, _ in outcomes}


def _decided_by(pick: Standing, runner_up: Standing | None = None) -> str:
    if runner_up is None:
        return "only_candidate"
    for times, (ours, theirs) in enumerate(zip(pick.gains, runner_up.gains, strict=True), 1):
        if ours != theirs:
            return "newly_covered" if times == 1 else f"covered_{times}_times"
    return "fewer_turns" if pick.turns != runner_up.turns else "name"
