"""Are budget-stopped runs fair, when half the problems are wrong, and ten times slower and dearer?

python -m tests.benchmarks.stopping [SEEDS]
"""

import os
import sys
from pathlib import Path
from statistics import fmean, stdev
from tempfile import TemporaryDirectory

import replays
from queries.store.reader import read
from tests.lab import Lab, sums
from tests.scripted import Server

CALLS = {"initial": 9, "debate": 9, "sat": 9}  # on one problem, openings included
PROBLEMS_BOUGHT = 24
TOKENS = {False: 10, True: 100}  # by whether the problem is hard; each costs a tenth of a cent
FIGURES = """select accuracy, n, costs.cost_usd / runs.cost_usd as scored
             from accuracy join costs using (run, benchmark, method) join runs using (run)
             where method = $method"""


def is_hard(asked):
    return (asked.truth - 1000) // 8 % 2 == 1


def main(seeds=30):
    for method, calls in CALLS.items():
        with TemporaryDirectory() as folder, Server() as server:
            os.environ |= {"SAT_CACHE": folder, "NO_PROXY": "127.0.0.1"}
            server.delay = lambda asked: 0.05 if is_hard(asked) else 0.005
            server.script = lambda a: f"Answer: {a.truth + is_hard(a)}".rjust(
                4 * TOKENS[is_hard(a)]
            )
            lab = Lab(Path(folder), server)
            lab.problems(sums(300))
            lab.every_member(price={"input": 0, "output": 1000}, max_tokens=200)
            lab.bank(3, methods=[method])
            cap_usd = PROBLEMS_BOUGHT * calls * fmean(TOKENS.values()) / 1000
            lab.configure(concurrency=64, budget_usd=cap_usd)
            for seed in range(seeds):
                changes = [f"seed={seed}", f"name=seed{seed}"]
                file = lab.folder / "experiment.toml"
                assert not replays.run(
                    file, ledger=lab.ledger, overrides=changes, quiet=True
                ).finished
            with read(lab.ledger) as reader:
                rows = reader.rows(FIGURES, method=method)
        accuracies, shares = [row["accuracy"] for row in rows], [row["scored"] for row in rows]
        print(
            f"{method:8} truth 50.0%, shown {fmean(accuracies):.1%} "
            f"± {stdev(accuracies) / seeds**0.5:.1%} over {seeds} seeds; "
            f"{fmean(row['n'] for row in rows):.1f} problems scored; "
            f"money that ended in them: {fmean(shares):.0%}, and at least {min(shares):.0%}",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
