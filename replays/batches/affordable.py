"""How many test problems a cap is likely to pay for in full."""

import math
from collections.abc import Callable, Mapping

from sat.core.places import Stage
from sat.providers.traffic.budget import Budget
from sat.totals import Totals

DEARER = 1.25  # the later turns of a conversation quote the earlier ones


class AffordableProblems:
    """Every problem goes one step in a wave, so a cap could otherwise leave them all half done."""

    def __init__(
        self,
        budget: Budget,
        totals: Totals,
        expected_calls: Callable[[], Mapping[Stage, int]],
        problems: int,
        runs: Callable[[], int],
    ) -> None:
        self._budget, self._totals = budget, totals
        self._expected_calls, self._problems, self._runs = expected_calls, problems, runs

    def __call__(self, first_waiting: int, worst_usd: float) -> float:
        """Until a call has been paid for, the worst case of one stands in for the usual."""
        budget, totals = self._budget, self._totals
        bought = totals.calls - totals.reused_calls
        call_usd = DEARER * totals.cost_usd / bought if totals.cost_usd else worst_usd
        call_usd *= self._runs()  # those of a sweep go forward together
        if budget.cap_usd == math.inf:
            return math.inf
        calls = self._expected_calls()
        learning = calls["learning"] + calls["selection"]
        problem_usd = call_usd * max(sum(calls.values()) - learning, 1) / self._problems
        in_all = (budget.cap_usd - learning * call_usd) / problem_usd
        from_here = (budget.cap_usd - budget.spent_usd) / problem_usd
        return max(in_all, first_waiting + max(from_here, 1))
