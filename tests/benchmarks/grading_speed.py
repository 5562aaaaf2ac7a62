"""Processor time to load problems and to grade replies, at one size and at ten times that.

python -m tests.benchmarks.grading_speed
"""

import asyncio
import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from sat.grading.graders import Graders
from sat.problems.problem import Problem
from sat.problems.spec import Benchmark
from sat.problems.splits import draw_splits

ROWS = {
    "numbers": lambda n: {"answer": n},
    "quantities": lambda n: {"answer": f"{n} km"},
    "words": lambda n: {"answer": f"Route {n}"},
    "option indexes": lambda n: {"choices": ["w", "x", "y", "z"], "answer": n % 4},
}
ENDINGS = [
    ("math", "@", "Answer: @"),
    ("math", "@", r"So \boxed{@}."),
    ("choice", "B", "Answer: B"),
    ("exact", "Paris", "Answer: Paris"),
    ("auto", "Paris", "Answer: Paris"),
    ("auto", "@ km", "Answer: @000 m"),
    ("auto", "14 March 1@", "Answer: March 14, 1@"),
]
WORKING = "We add the two and carry the one, which leaves 12 more to place.\n"


def loading(folder, row, size):
    lines = (json.dumps({"problem": f"What is {n}?"} | row(n)) for n in range(size))
    (folder / "p.jsonl").write_text("\n".join(lines))
    keys = {"split_seed": 0, "seed": 0, "training": None, "held_out": (), "notify": len}
    started = time.process_time()
    with draw_splits([Benchmark(name="b", path="p.jsonl")], folder, **keys):
        return (time.process_time() - started) / size * 1e6


async def grading(graders, grader, gold, ending, length):
    started = time.process_time()
    for n in map(str, range(100, 1000)):
        problem = Problem("b", "1", "What?", gold.replace("@", n), grader)
        reply = WORKING * (length // len(WORKING)) + ending.replace("@", n)
        assert await graders.score(problem, graders.extract(problem, reply, cut_off=False))
    return (time.process_time() - started) / 900 * 1e6


async def main():
    async with Graders() as graders:
        for case in ENDINGS:
            small, large = [
                min([await grading(graders, *case, length) for _ in range(3)])
                for length in (2_000, 20_000)
            ]
            print(f"{case[0]}, {case[2]}: {small:.0f} µs at 2 KB, {large:.0f} µs at 20 KB")
    with TemporaryDirectory() as folder:
        for name, row in ROWS.items():
            small, large = (loading(Path(folder), row, size) for size in (3_000, 30_000))
            print(f"{name}: {small:.0f} µs a problem of 3,000, {large:.0f} µs of 30,000")


if __name__ == "__main__":
    asyncio.run(main())
