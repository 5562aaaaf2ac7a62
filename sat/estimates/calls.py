"""The types that describe an estimate of calls.

The upper bounds follow from the method. The likely figures are guesses, which a pilot run corrects.
"""

from enum import Enum
from statistics import fmean
from typing import NamedTuple

from sat.core.places import Stage
from sat.experiment.spec import Experiment
from sat.providers.model import Model

LIKELY_TOOL_CALLS = 2  # in one turn


class Amount(NamedTuple):
    likely: float
    most: int

    def times(self, other: "Amount") -> "Amount":
        return Amount(self.likely * other.likely, self.most * other.most)

    def plus(self, count: int) -> "Amount":
        return Amount(self.likely + count, self.most + count)


def exactly(count: int) -> Amount:
    return Amount(count, count)


class Role(Enum):
    """Who is asked, if that is not known until the run has chosen."""

    ANY_MEMBER = "any member"
    LEAD = "the lead"
    BEST_MEMBER = "the best member"


class CallEstimate(NamedTuple):
    """Requests of one kind: members' turns, or else forms to fill in, such as verdicts."""

    who: Role | str  # a role, or a model's name
    requests: Amount
    quotes: float = 0  # how many replies each prompt holds
    is_form: bool = False
    stage: Stage = "deployment"
    method: str = ""
    chain: float = 1  # how many of the requests must wait for one another
    calls_each: Amount = exactly(1)

    @property
    def calls(self) -> Amount:
        return self.requests.times(self.calls_each)

    def times(self, count: Amount) -> "CallEstimate":
        return self._replace(requests=self.requests.times(count))

    def with_tools(self, experiment: Experiment) -> "CallEstimate":
        """With tools, one turn may take several calls. Forms are sent without tools."""
        if self.is_form:
            return self
        members = [member for member in experiment.team if member.name == self.who]
        likely, most = zip(*map(calls_per_turn, members or experiment.team), strict=True)
        return self._replace(calls_each=Amount(fmean(likely), max(most)))


def calls_per_turn(member: Model) -> Amount:
    most = member.max_tool_calls if member.tools else 0
    return Amount(min(LIKELY_TOOL_CALLS, most), most).plus(1)


def forms(
    model: str | None, count: Amount, quotes: float, stage: Stage, method: str = ""
) -> CallEstimate:
    """Each form may need a second call, to repair it. Without a `model`, the lead is asked."""
    who = model or Role.LEAD
    return CallEstimate(who, count, quotes, True, stage, method, calls_each=Amount(1, 2))


def comparisons(model: str | None, pairs: Amount, stage: Stage, method: str = "") -> CallEstimate:
    """Each pair is shown in both orders."""
    return forms(model, pairs.times(exactly(2)), 2, stage, method)


def fresh_openings(experiment: Experiment) -> int:
    """How many openings each conversation draws for itself."""
    return len(experiment.team) if experiment.evaluate.openings == "fresh" else 0


def conversation(experiment: Experiment, turns: Amount) -> CallEstimate:
    fresh, quotes = fresh_openings(experiment), len(experiment.team) + turns.likely / 2
    chain = turns.likely + bool(fresh)
    return CallEstimate(Role.ANY_MEMBER, turns.plus(fresh), quotes, chain=chain)
