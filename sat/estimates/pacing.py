"""Counting the calls that started work still needs, so that a budget finishes whole problems."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from sat.estimates.calls import CallEstimate, Role, exactly
from sat.estimates.learning import bank_turns, learning_calls
from sat.methods.catalog import Description
from sat.teamwork.strategy import Strategy
from sat.teamwork.team import Team

OWN_METHOD_TURNS = 20  # assumed on each problem, for a method that gives no estimate


class RemainingCalls:
    """Groups of methods go through the same problems, each at its own speed."""

    def __init__(self, team: Team, start: Sequence[Strategy] = ()) -> None:
        self._team, self._start = team, start
        self.learning_calls = self._count(learning_calls(team.experiment, start))  # set to 0 later
        self.done: Counter[Hashable] = Counter()  # problems, by group
        self._calls: dict[Hashable, float] = {}  # on one problem, by group

    def expect(self, group: Hashable, methods: Iterable[Description], *, opens: bool) -> None:
        experiment = self._team.experiment
        bank = bank_turns(experiment, self._team.frozen_bank, self._start)
        estimates = [CallEstimate(member.name, exactly(1)) for member in experiment.team if opens]
        for method in methods:
            estimates += method.calls(experiment, bank, is_open=experiment.has_open_responses)
            if not method.estimate:
                estimates.append(CallEstimate(Role.ANY_MEMBER, exactly(OWN_METHOD_TURNS)))
        self._calls[group] = self._count(estimates)

    def forget(self, group: Hashable) -> None:
        del self._calls[group]

    def owed(self, problems: int) -> float:
        """The calls still to make before every group is through that many problems."""
        behind = (max(problems - self.done[group], 0) * n for group, n in self._calls.items())
        return self.learning_calls + sum(behind)

    def _count(self, estimates: Iterable[CallEstimate]) -> float:
        """Assume that each turn uses all its tool calls. An overestimate only slows the run."""
        return sum(
            each.requests.likely * (1 if each.is_form else each.calls_each.most)
            for each in (estimate.with_tools(self._team.experiment) for estimate in estimates)
        )
