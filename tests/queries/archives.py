"""Simulated archives whose truth is known, put through the real selection.

On purpose, they do not follow the estimate's own model: chances are logistic, problems are evenly
spread in difficulty, and each strategy suits some problems more than others.
"""

import asyncio
from functools import cached_property
from statistics import fmean

import numpy as np

from queries.explain.posterior import picked
from queries.explain.stability import Contender, assess
from sat.learning.selection import select

PROBLEMS, PROBES = 15, 5


def learn(table, size, *, lazy, sources=None):
    """The contenders and the bank, from a table of strategies by problems. The first tries all."""
    names, problems = [f"{n:03}" for n in range(len(table))], list(map(str, range(table.shape[1])))
    solved, sources = {name: {} for name in names}, sources or {}

    async def run(wave):
        for name, problem in wave:
            solved[name][problem] = bool(table[int(name), int(problem)])

    async def choose():
        await run((names[0], problem) for problem in problems)
        for number, source in sources.items():
            await run((names[number], problems[source - step]) for step in range(PROBES + 1))
        picks = select(dict.fromkeys(names, 3), problems, solved, run, size=size, lazy=lazy)
        return [pick.strategy async for pick in picks]

    bank = asyncio.run(choose())
    source = {names[number]: problems[problem] for number, problem in sources.items()}
    return [Contender(name, 3, source.get(name), solved[name]) for name in names], bank


class World:
    def __init__(self, skills, size):
        self.skills, self.size = skills, size

    def tables(self, count, random):
        ease = random.uniform(-3, 3, (count, 1, PROBLEMS))
        fit = random.normal(0, 0.5, (count, len(self.skills), PROBLEMS))
        return self.skills[:, None] + ease + fit > random.logistic(size=fit.shape)

    @cached_property
    def truth(self):
        """Each strategy's accuracy, and how often it is picked."""
        tables = self.tables(2000, np.random.default_rng(0))
        return tables.mean(axis=(0, 2)), picked(tables, self.size).mean(axis=0)

    def archive(self, seed, *, lazy):
        """Each strategy but the first is there because it solved its source problem."""
        [table] = self.tables(1, np.random.default_rng([1, seed]))
        sources = {number: number % PROBLEMS for number in range(1, len(table))}
        table[list(sources), list(sources.values())] = True
        return learn(table, self.size, lazy=lazy, sources=sources)


def score(world, seed, *, lazy):
    found = assess(*world.archive(seed, lazy=lazy))
    prospects, (accuracy, chance) = found["prospects"], world.truth
    covers = [p["low"] <= accuracy[int(p["strategy"])] <= p["high"] for p in prospects]
    errors = [p["chance_in_bank"] - chance[int(p["strategy"])] for p in prospects]
    truth = accuracy[int(prospects[0]["strategy"])]
    return {
        "cover": fmean(covers),
        "cover in bank": fmean(covers[: world.size]),
        "error": fmean(map(abs, errors)),
        "error in bank": fmean(map(abs, errors[: world.size])),
        "bias in bank": fmean(errors[: world.size]),
        "winner's luck": prospects[0]["training_accuracy"] - truth,
        "luck left": prospects[0]["expected_accuracy"] - truth,
        "beats random": round(100 * found["gain_over_random"][1], 1) > 0,
    }
