"""Whether `sat why --stability` tells the truth, where the truth is known.

python -m tests.benchmarks.stability simulated [ARCHIVES]
python -m tests.benchmarks.stability floor [ARCHIVES]
python -m tests.benchmarks.stability real ANSWERS.jsonl [DRAWS]
"""

import json
import sys
import time
from itertools import product
from pathlib import Path
from statistics import fmean, stdev

import numpy as np
from scipy.special import expit

from queries.explain.posterior import picked
from queries.explain.stability import assess
from tests.queries.archives import PROBLEMS, World, learn, score

WORLDS = {
    "all alike": lambda n: np.zeros(n),
    "spread evenly": lambda n: np.random.default_rng(0).permutation(np.linspace(-0.8, 0.8, n)),
    "a fifth better": lambda n: np.where(np.arange(n) % 5 == 2, 1.2, 0),
}


def mean_of(values):
    return f"{fmean(values):.3f} ± {stdev(map(float, values)) / len(values) ** 0.5:.3f}"


def simulated(archives=30):
    print("strategies, bank, world, selection: intervals that cover; error of chance_in_bank")
    for (n, size), world, lazy in product([(20, 5), (120, 10)], WORLDS, (True, False)):
        started = time.process_time()
        truth = World(WORLDS[world](n), size)
        scores = [score(truth, seed, lazy=lazy) for seed in range(int(archives))]
        means = ", ".join(f"{key} {mean_of([s[key] for s in scores])}" for key in scores[0])
        each_s = (time.process_time() - started) / int(archives)
        print(f"{n}, {size}, {world}, {'lazy' if lazy else 'exhaustive'}: {means}; {each_s:.1f} s")
    contenders, bank = World(np.zeros(271), 10).archive(0, lazy=False)
    started = time.process_time()
    assess(contenders, bank)
    print(f"271 strategies by 15 problems: {time.process_time() - started:.2f} s of CPU")


def floor(archives=30):
    """The error of an estimate that is told all about the world but who has which skill."""
    for name, lazy in product(list(WORLDS)[1:], (True, False)):
        world, random, errors = World(WORLDS[name](20), 5), np.random.default_rng(0), []
        for seed in range(int(archives)):
            draws = likely_skills(world.skills, world.archive(seed, lazy=lazy)[0], random)
            tables = (World(skills, world.size).tables(100, random) for skills in draws)
            chances = [picked(each, world.size).mean(axis=0) for each in tables]
            estimates = np.mean(chances, axis=0), np.median(chances, axis=0)
            errors.append([abs(estimate - world.truth[1]).mean() for estimate in estimates])
        mean, median = map(mean_of, np.transpose(errors))
        print(f"{name}, {'lazy' if lazy else 'exhaustive'}: mean {mean}, median {median}")


def likely_skills(skills, contenders, random, chains=200, sweeps=60):
    """Draws of who has which skill. A sweep draws the problems' eases, then tries swaps."""
    seen = np.zeros((2, len(skills), PROBLEMS))  # failures, then successes
    for each in contenders:
        for problem, solved in each.solved.items():
            seen[int(solved), int(each.name), int(problem)] = problem != each.source
    fits, weights = np.polynomial.hermite_e.hermegauss(9)
    margins = skills[:, None, None] + np.linspace(-3, 3, 31)[:, None] + 0.5 * fits
    chance = expit(margins) @ weights / weights.sum()
    logs = np.log([1 - chance, chance])  # by outcome, skill and ease
    held = np.array([random.permutation(len(skills)) for _ in range(chains)])
    chain = np.arange(chains)[:, None]
    for _ in range(sweeps):
        by_ease = np.einsum("osp,ocse->cpe", seen, logs[:, held], optimize=True)
        eases = (by_ease + random.gumbel(size=by_ease.shape)).argmax(axis=2)
        fit = np.einsum("osp,okcp->csk", seen, logs[:, :, eases], optimize=True)
        for _ in range(6):
            a, b = random.permutation(len(skills)).reshape(2, -1)
            x, y = held[:, a], held[:, b]
            gain = fit[chain, a, y] + fit[chain, b, x] - fit[chain, a, x] - fit[chain, b, y]
            swap = np.log(random.random(gain.shape)) < gain
            held[:, a], held[:, b] = np.where(swap, y, x), np.where(swap, x, y)
    return skills[held]


def real(file, draws=300):
    """Models stand for strategies. Each line has a `gold`, and every model's answer."""
    lines = [json.loads(line) for line in Path(file).read_text(encoding="utf-8").splitlines()]
    right = np.array([[answer == line["gold"] for answer in line["answers"]] for line in lines]).T
    middling = right[(right.mean(axis=1) >= 0.35) & (right.mean(axis=1) <= 0.6)]
    for table, lazy in product((middling, right), (True, False)):
        errors, luck, covered = [], [], []
        for seed in range(int(draws)):
            order = np.random.default_rng(seed).permutation(table.shape[1])
            winner = assess(*learn(table[:, order[:15]], 1, lazy=lazy))["prospects"][0]
            rest = table[int(winner["strategy"]), order[15:]].mean()
            errors.append(100 * (winner["expected_accuracy"] - rest))
            luck.append(100 * (winner["training_accuracy"] - rest))
            covered.append(winner["low"] <= rest <= winner["high"])
        print(
            f"{len(table)} models, {'lazy' if lazy else 'exhaustive'}: training overrates the "
            f"winner by {fmean(luck):.1f} points, expected_accuracy by {fmean(errors):.1f} "
            f"± {stdev(errors) / len(errors) ** 0.5:.1f}; mean absolute error "
            f"{fmean(map(abs, luck)):.1f} and {fmean(map(abs, errors)):.1f}; "
            f"{fmean(covered):.0%} of intervals cover"
        )


if __name__ == "__main__":
    {"simulated": simulated, "floor": floor, "real": real}[sys.argv[1]](*sys.argv[2:])
