"""The terms in which calls are estimated, likely and at most, without making any.

The upper bounds follow from the method. The likely figures rest on guesses that lie between what
small models did and what the method allows.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sat.core.places import Stage
from sat.experiment.spec import Experiment
from sat.teamwork.structured import SHORT_REPLY_TOKENS


class Amount(NamedTuple):
    likely: float
    most: int

    def times(self, other: "Amount") -> "Amount":
        return Amount(self.likely * other.likely, self.most * other.most)

    def plus(self, count: int) -> "Amount":
        return Amount(self.likely + count, self.most + count)


def exactly(count: int) -> Amount:
    return Amount(count, count)


STRUCTURED = Amount(1, 2)  # a call, and perhaps its repair
TEAM = None  # as `who`: any member
LEAD = (None,)


class CallEstimate(NamedTuple):
    """Calls of one kind, the replies that each prompt quotes, and any room that each reply gets."""

    who: Sequence[str | None] | None
    calls: Amount
    quotes: Amount
    room_tokens: int = 0
    stage: Stage = "deployment"
    method: str = ""


def comparisons(who: Sequence[str | None], pairs: Amount, stage: Stage) -> CallEstimate:
    calls = pairs.times(exactly(2)).times(STRUCTURED)
    return CallEstimate(who, calls, Amount(2, 3), SHORT_REPLY_TOKENS, stage)


def conversation(experiment: Experiment, turns: Amount) -> CallEstimate:
    size = len(experiment.team)
    openings = size if experiment.evaluate.openings == "fresh" else 0
    return CallEstimate(
        TEAM, turns.plus(openings), Amount(size + turns.likely / 2, size + turns.most)
    )


Demand = CallEstimate
