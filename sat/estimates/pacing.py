"""Counting the calls owed to work that has begun, so that a budget buys whole problems."""

from collections import Counter
from collections.abc import Hashable, Iterable

from sat.estimates.experiment import bank_calls
from sat.estimates.learning import learning
from sat.methods.catalog import Description
from sat.teamwork.team import Team

UNFORESEEN_CALLS = 20  # on one problem, by a method that gives no estimate


class RemainingCalls:
    """Groups of methods go through the same problems, each at its own speed."""

    def __init__(self, team: Team) -> None:
        self._team, experiment = team, team.experiment
        demands = learning(experiment, experiment.learning) if experiment.learning else ()
        self.learning_calls = sum(demand.calls.likely for demand in demands)  # until it has ended
        self.done: Counter[Hashable] = Counter()  # problems, by group
        self._calls: dict[Hashable, float] = {}  # on one problem, by group

    def expect(self, group: Hashable, methods: Iterable[Description], *, opens: bool) -> None:
        experiment = self._team.experiment
        bank = bank_calls(experiment, self._team.frozen_bank)
        self._calls[group] = (len(experiment.team) if opens else 0) + sum(
            sum(demand.calls.likely for demand in method.estimate(experiment, bank))
            if method.estimate
            else UNFORESEEN_CALLS
            for method in methods
        )

    def forget(self, group: Hashable) -> None:
        del self._calls[group]

    def owed(self, problems: int) -> float:
        """The calls still to make before every group is through that many problems."""
        behind = (max(problems - self.done[group], 0) * n for group, n in self._calls.items())
        return self.learning_calls + sum(behind)
