"""Writes problems.jsonl: six kinds of arithmetic that are easy in code and hard without it."""

import json
import math
import random
from collections.abc import Iterator
from pathlib import Path


def one_of_each(draw: random.Random) -> Iterator[tuple[str, str, int]]:
    a, b = draw.randint(1000, 9999), draw.randint(100, 999)
    yield "product", f"What is {a} times {b}?", a * b
    a, b, m = draw.randint(3, 19), draw.randint(20, 90), draw.randint(101, 997)
    yield "remainder", f"What is the remainder when {a}^{b} is divided by {m}?", pow(a, b, m)
    n = draw.randint(15, 40)
    total = sum(map(int, str(math.factorial(n))))
    yield "digits", f"What is the sum of the digits of {n} factorial?", total
    a, b = draw.randint(11, 40), draw.randint(50, 99)
    total = sum(n * n for n in range(a, b + 1))
    yield "squares", f"What is the sum of the squares of the integers from {a} to {b}?", total
    n, k = draw.randint(18, 45), draw.randint(4, 7)
    yield "choices", f"In how many ways can {k} books be chosen from {n}?", math.comb(n, k)
    n, (a, b) = draw.randint(500, 5000), draw.sample([3, 7, 11, 13, 17], 2)
    count = sum(i % a == 0 or i % b == 0 for i in range(1, n + 1))
    yield "multiples", f"How many integers from 1 to {n} are divisible by {a} or by {b}?", count


if __name__ == "__main__":
    lines: dict[str, str] = {}  # by problem, since one may be drawn twice
    for seed in range(1, 16):
        for kind, problem, answer in one_of_each(random.Random(seed)):
            row = {"id": f"{kind}-{seed}", "problem": problem, "answer": answer, "kind": kind}
            lines.setdefault(problem, json.dumps(row) + "\n")
    Path("problems.jsonl").write_text("".join(lines.values()), encoding="utf-8")
