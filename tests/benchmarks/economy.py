"""Paid calls, cacheable input and wall time, at the paper's sizes.

python -m tests.benchmarks.economy [calls] [prefixes] [wall]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.harness import (
    EVERY_METHOD,
    PAPER_LEARNING,
    measure,
    query,
    server,
    stats,
    write_experiment,
)

LATENCY_S, SLOTS = 0.5, 64


def run(options, problems, **settings):
    """What the process used, what the server saw, and the bank."""
    with TemporaryDirectory() as folder, server(*options) as url:
        write_experiment(Path(folder), url, problems, **settings)
        usage = measure(Path(folder), "run", "experiment.toml")
        return usage, stats(url), query(Path(folder), "select strategy from bank order by rank")


def calls():
    """Learning alone. The one test problem's openings are taken off again."""
    for split_seed in (1, 2, 3):
        made, banks = {}, {}
        for selection, openings in (("lazy", "shared"), ("exhaustive", "fresh")):
            _, seen, banks[selection] = run(
                ["--chars", 40],
                200,
                split_seed=split_seed,
                benchmarks=[{"name": "sums", "path": "sums.jsonl", "limit": 1}],
                learn=PAPER_LEARNING | {"selection": selection},
                evaluate={"methods": [], "openings": openings},
            )
            made[selection] = seen["replies"] - 3
        assert banks["lazy"] == banks["exhaustive"]
        print(made, f"{made['exhaustive'] / made['lazy']:.2f} times fewer")


def prefixes():
    settings = {"learn": PAPER_LEARNING | {"rounds": 2}, "evaluate": {"methods": EVERY_METHOD}}
    _, seen, _ = run(["--prefixes"], 35, **settings)
    print(f"{seen['repeated_chars'] / seen['input_chars']:.1%} of the input repeats a prefix")


def wall():
    methods = [method for method in EVERY_METHOD if method not in ("linearized", "homogeneous")]
    usage, seen, _ = run(
        ["--latency", LATENCY_S], 80, evaluate={"methods": methods, "bank": "math"}
    )
    floor_s = seen["replies"] * LATENCY_S / SLOTS
    print(f"{seen['replies']} calls in {usage.wall_s:.1f} s: {usage.wall_s / floor_s:.3f} × floor")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["calls", "prefixes", "wall"]:
        {"calls": calls, "prefixes": prefixes, "wall": wall}[name]()
