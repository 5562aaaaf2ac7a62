"""Whether `plan`'s range, calibrated on a tenth of the problems, holds the cost of the whole run.

    python -m tests.benchmarks.plans [FIRST_SEED [COUNT]]

Each seed draws an experiment: its methods, bank, stopping rule, prices, and how long and how well
each model answers. The manual's figures are for the seeds from 400, which no tuning has seen.
"""

import random
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.benchmarks.harness import EVERY_METHOD
from tests.lab import Lab, sums
from tests.scripted import Server, chance, default_script

BASES = (
    "a pilot that also cuts training to two problems",
    "that pilot and the openings, for the cost that remains",
    "the manual's pilot, which learns in full",
)


def draw_experiment(lab, draw):
    """Returns the number of test problems."""
    skills = {f"m-{name}": draw.uniform(0.4, 0.95) for name in "abc"}
    lengths = {model: draw.choice([200, 600, 1500]) for model in skills}
    salt, unevenness = draw.random(), draw.choice([0.5, 1, 2])

    def script(asked):
        if asked.kind:
            return default_script(asked)
        hardness = chance(salt, asked.truth)
        right = asked.chance("right") < skills[asked.model] + 0.5 * (0.5 - hardness)
        size = lengths[asked.model] * 2 ** (
            unevenness * (hardness - 0.5) + asked.chance("size") - 0.5
        )
        words = f"{asked.chance():.6f} " + "so " * int(size / 3)
        return (
            f"{words}\nAnswer: {asked.truth + (0 if right else 1 + int(asked.chance('miss') * 3))}"
        )

    lab.server.script = script
    rates = [draw.choice([0.3, 1, 3]) for _ in skills]
    prices = [{"price": {"input": rate, "output": 4 * rate}} for rate in rates]
    lab.configure(team=[a | b for a, b in zip(lab.experiment["team"], prices, strict=True)])
    evaluate = {
        "methods": draw.sample(EVERY_METHOD, draw.randint(2, 4)),
        "repeats": draw.choice([1, 1, 2]),
    }
    evaluate |= draw.choice(
        [{}, {}, {"stop_when_ahead": 2}, {"stop_when_agreed": 2}, {"openings": "fresh"}]
    )
    if draw.random() < 0.5:
        learn = {"benchmark": "sums", "problems": 10, "rounds": 2, "candidates": 2, "probes": 2}
        lab.configure(learn=learn | {"bank_size": draw.randint(3, 6)}, evaluate=evaluate)
    else:
        lab.bank(draw.randint(3, 8), **evaluate)
    lab.configure(judge={"mode": draw.choice(["pool", "pool", "tournament", "vote"])})
    problems = draw.choice([50, 80, 120])
    lab.problems(sums(problems + 10 * ("learn" in lab.experiment)))
    return problems


def trial(seed):
    """Whether each of `BASES` held the cost, and within what factor."""
    with TemporaryDirectory() as folder, Server() as server:
        lab = Lab(Path(folder), server)
        problems = draw_experiment(lab, random.Random(seed))
        learns = "learn" in lab.experiment
        fewer = ["learn.problems=2"] if learns else []
        tenth = f"benchmarks.sums.limit={problems // 10}"
        lab.run("name=pilot", tenth, *fewer)
        plan = ("plan", "experiment.toml", "--like", "pilot")
        piloted = lab.json(*plan)[-1]
        lab.run("name=openings", "evaluate.methods=[]", *(["learn.rounds=0"] if learns else []))
        opened = lab.json(*plan, "--reuse")[-1]
        lab.ok("run", "experiment.toml", "--reuse")
        whole = lab.value("select sum(price_usd) from calls where run = 'sums'")
        rest = lab.value("select cost_usd from runs where run = 'sums'")
        lab.run("name=trained", tenth)  # last, so that it lends nothing to the runs above
        trained = lab.json("plan", "experiment.toml", "--like", "trained")[-1]
    verdicts = judged(piloted, whole), judged(opened, rest), judged(trained, whole)
    print(
        f"{seed:4}",
        *(f"{'held  ' if held else 'MISSED'} {width:5.2f} " for held, width in verdicts),
        problems,
        "learned" if learns else "loaded",
        *lab.experiment["evaluate"]["methods"],
        flush=True,
    )
    return verdicts


def judged(planned, real):
    """Whether the range held, and its width."""
    low, high = planned["cost_usd_low"], planned["cost_usd_high"]
    return low <= real <= high, high / low if high else 1


if __name__ == "__main__":
    first, count = [*map(int, sys.argv[1:]), *(400, 10)[len(sys.argv) - 1 :]]
    trials = zip(*map(trial, range(first, first + count)), strict=True)
    for basis, verdicts in zip(BASES, trials, strict=True):
        held, widths = zip(*verdicts, strict=True)
        print(
            f"From {basis}: held {sum(held)} of {count}; the top of the range is "
            f"{median(widths):.1f} times its bottom in the median, and {max(widths):.1f} at most"
        )
