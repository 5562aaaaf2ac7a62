"""The accuracy that stopping early loses, on real models' answers.

    python -m tests.benchmarks.early_answers ANSWERS.jsonl [DRAWS]

Each row has a `gold` and the `answers` of the same models, which are compared as text. Each team
is three of the best five models. The answers of the best ten, in a random order, stand for a
bank's certificates. They are more independent than those of one team's conversations would be.
"""

import json
import random
import sys
from collections import Counter, defaultdict
from itertools import combinations, product
from pathlib import Path
from statistics import fmean

AHEAD, BANK = 3, 10


def until_ahead(pool):
    for count in range(1, len(pool)):
        first, second, *_ = *sorted(Counter(filter(None, pool[:count])).values())[::-1], 0, 0
        if first - second >= AHEAD:
            return pool[:count]
    return pool


def outcome(gold, openings, pool, *, stop, skip):
    """The share of the bank that ran, and whether a vote and a perfect judge would be right."""
    if skip and openings[0] and len(set(openings)) == 1:
        return 0, openings[0] == gold, openings[0] == gold
    ran = until_ahead(pool) if stop else pool
    votes = Counter(filter(None, ran))
    return len(ran) / len(pool), max(votes, key=votes.get, default=None) == gold, gold in ran


def main(file, draws=20):
    rows = [json.loads(line) for line in Path(file).read_text(encoding="utf-8").splitlines()]
    right = Counter(n for row in rows for n, a in enumerate(row["answers"]) if a == row["gold"])
    best, outcomes, draw = (
        [n for n, _ in right.most_common(BANK)],
        defaultdict(list),
        random.Random(0),
    )
    for team, _ in product(combinations(best[:5], 3), range(int(draws))):
        order = draw.sample(best, BANK)
        for row, stop, skip in product(rows, (False, True), (False, True)):
            openings, pool = ([row["answers"][n] for n in models] for models in (team, order))
            outcomes[stop, skip].append(outcome(row["gold"], openings, pool, stop=stop, skip=skip))
    for (stop, skip), found in outcomes.items():
        ran, vote, perfect = map(fmean, zip(*found, strict=True))
        print(
            f"stop_when_ahead {stop!s:5} skip_when_unanimous {skip!s:5}: {ran:.0%} of the bank; "
            f"a vote scores {vote:.1%}, and a perfect judge {perfect:.1%}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
