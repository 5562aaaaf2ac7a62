"""Each method, described once. Running, planning and the views all go by this."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple

from sat.core.events import Openings
from sat.estimates.calls import (
    LEAD,
    STRUCTURED,
    TEAM,
    Amount,
    CallEstimate,
    comparisons,
    conversation,
    exactly,
)
from sat.experiment.spec import SMOKE, Experiment
from sat.methods import Method, baselines, deployment
from sat.methods.smoke import smoke
from sat.teamwork.judging import verdict_room
from sat.teamwork.strategy import INITIAL_ROUNDS

Need = Literal["nothing", "lead", "bank", "best_member"]
SPLIT_POOLS = 0.4  # of pools, the likely share that hold more than one answer


class Description(NamedTuple):
    solve: Method
    needs: Need = "lead"  # what must be settled before it starts
    # The shared openings that it is charged for. Those of a `conversation` may be fresh instead.
    openings: Openings | Literal["conversation"] = "all"
    # Its calls on one problem, given those of each banked strategy's conversation.
    estimate: Callable[[Experiment, Sequence[Amount]], Iterable[CallEstimate]] | None = None
    # How many turns it puts to a closing vote.
    voters: Callable[[Experiment], int] | None = None

    def under(self, experiment: Experiment) -> "Description":
        """With open responses, a vote is settled by the judge, who may be the lead."""
        judged = self.voters and experiment.has_open_responses and not experiment.judge.model
        return self._replace(needs="lead") if judged and self.needs == "nothing" else self

    def charged(self, experiment: Experiment) -> Openings:
        if self.openings == "conversation":
            return "fresh" if experiment.evaluate.openings == "fresh" else "all"
        return self.openings


def _initial(experiment: Experiment, _: object) -> Iterator[CallEstimate]:
    yield conversation(experiment, exactly(len(experiment.team) * INITIAL_ROUNDS))


def _debate(experiment: Experiment, _: object) -> Iterator[CallEstimate]:
    size = len(experiment.team)
    turns = size * baselines.DEBATE_ROUNDS
    yield CallEstimate(TEAM, exactly(turns), Amount((size + turns) / 2, turns))


def _mixture(experiment: Experiment, _: object) -> Iterator[CallEstimate]:
    yield CallEstimate(LEAD, exactly(1), exactly(len(experiment.team)))


def _samples(experiment: Experiment, _: object) -> Iterator[CallEstimate]:
    yield CallEstimate(TEAM, exactly(experiment.evaluate.samples), exactly(0))


def _revisions(*_: object) -> Iterator[CallEstimate]:
    turns = baselines.REVISIONS
    yield CallEstimate(TEAM, exactly(turns), Amount(turns / 2, turns))


def _pool(
    experiment: Experiment, bank: Sequence[Amount], *, by_lead: bool
) -> Iterator[CallEstimate]:
    evaluate = experiment.evaluate
    first = evaluate.stop_when_agreed or evaluate.stop_when_ahead or len(bank)
    if by_lead and evaluate.openings == "shared":  # an old run's forks draw them for each strategy
        size = len(experiment.team)
        yield CallEstimate(LEAD, Amount(size, size * len(bank)), exactly(0))
    for rank, turns in enumerate(bank):
        one = conversation(experiment, turns)
        calls = one.calls.times(Amount(1 if rank < first else SPLIT_POOLS, 1))
        yield one._replace(who=LEAD if by_lead else TEAM, calls=calls)
    yield from judging(experiment, len(bank), is_open=experiment.has_open_responses)


def judging(experiment: Experiment, pool: int, *, is_open: bool) -> Iterator[CallEstimate]:
    """Open responses all differ, and are never put to a vote."""
    judge, mode, split = [experiment.judge.model], experiment.judge.mode, is_open or SPLIT_POOLS
    if pool > 1 and (mode == "pool" or (is_open and mode == "vote")):
        verdicts = STRUCTURED.times(Amount(split, 1))
        yield CallEstimate(judge, verdicts, Amount(pool, pool + 1), verdict_room(pool), "judging")
    elif pool > 1 and mode == "tournament":
        matches = pool - 1 if is_open else SPLIT_POOLS * min(pool - 1, 1.5)
        yield comparisons(judge, Amount(matches, pool - 1), "judging")


def _everyone(experiment: Experiment) -> int:
    return len(experiment.team)


BUILT_IN = {
    "sat": Description(deployment.sat, "bank", "conversation", partial(_pool, by_lead=False)),
    "initial": Description(baselines.initial, "nothing", "conversation", _initial, _everyone),
    "vote": Description(baselines.member_vote, "nothing", "all", lambda *_: (), _everyone),
    "debate": Description(baselines.debate, "nothing", "all", _debate, _everyone),
    "mixture": Description(baselines.mixture, "lead", "all", _mixture),
    "self_consistency": Description(
        baselines.self_consistency,
        "best_member",
        "none",
        _samples,
        lambda experiment: experiment.evaluate.samples,
    ),
    "self_reflection": Description(baselines.self_reflection, "best_member", "best", _revisions),
    "linearized": Description(deployment.linearized, "bank", "none", partial(_pool, by_lead=True)),
    "homogeneous": Description(
        deployment.homogeneous, "bank", "none", partial(_pool, by_lead=True)
    ),
    SMOKE: Description(smoke),
}
