"""Which member is likely to come first on a set of problems, going by a pilot's openings."""

import math
import random
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from sat.problems.problem import Problem

Opening = tuple[int, int]  # a problem's text, hashed, and the repeat
Results = Mapping[Opening, bool]

ALIKE = 6  # members count as equally good, as firmly as if this many problems had said so
DRAWS = 1000


def openings_of(problems: Iterable[Problem], repeats: int = 1) -> set[Opening]:
    return {(hash(problem.statement), repeat) for problem in problems for repeat in range(repeats)}


def winners(
    members: Sequence[Results], contests: Sequence[set[Opening]], *, repeated: bool
) -> Counter[tuple[int, ...]]:
    """In `DRAWS` imagined runs, the seat that comes first in each contest.

    If the pilot's openings are `repeated` in the run, only the others are left to chance. A few
    problems seldom settle which member is strongest, nor need the strongest come first.
    """
    draw = random.Random(0)
    usual = (1 + sum(sum(each.values()) for each in members)) / (2 + sum(map(len, members)))
    rights = [sum(results.values()) for results in members]
    beliefs = [
        (ALIKE * usual + right, ALIKE * (1 - usual) + len(results) - right)
        for results, right in zip(members, rights, strict=True)
    ]

    def start(results: Results, contest: set[Opening]) -> tuple[int, int]:
        """How many it is known to get right, and how many are open."""
        known = [results[each] for each in contest & results.keys()] if repeated else []
        return sum(known), len(contest) - len(known)

    def score(skill: float, right: int, more: int) -> int:
        gained = round(draw.gauss(more * skill, math.sqrt(more * skill * (1 - skill))))
        return right + min(max(gained, 0), more)

    def first(skills: Sequence[float], field: Sequence[tuple[int, int]]) -> int:
        scores = [score(skill, *each) for skill, each in zip(skills, field, strict=True)]
        return scores.index(max(scores))  # ties go to roster order

    fields = [[start(results, contest) for results in members] for contest in contests]
    teams = ([draw.betavariate(*belief) for belief in beliefs] for _ in range(DRAWS))
    return Counter(tuple(first(skills, field) for field in fields) for skills in teams)
