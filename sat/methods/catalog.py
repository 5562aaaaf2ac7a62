"""What each built-in method needs and costs. Running, planning and the views all read this."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from sat.core.events import Openings
from sat.estimates.calls import (
    Amount,
    CallEstimate,
    Role,
    comparisons,
    conversation,
    exactly,
    forms,
    fresh_openings,
)
from sat.experiment.spec import SMOKE, Experiment
from sat.methods import Method, baselines, deployment
from sat.methods.smoke import smoke
from sat.teamwork.strategy import INITIAL_ROUNDS

Need = Literal["nothing", "lead", "bank", "best_member"]
SPLIT_POOLS = 0.4  # the likely share of pools that hold more than one answer
UNANIMOUS = 0.5  # the likely share of problems on which all the openings agree


class Description(NamedTuple):
    solve: Method
    needs: Need = "lead"  # what must be chosen before it starts
    # Which shared openings count toward its cost. "conversation" means all, or none if
    # `evaluate.openings` is "fresh".
    openings: Openings | Literal["conversation"] = "all"
    # Estimates its turns on one problem, from each banked strategy's. None for a user's method.
    estimate: Callable[[Experiment, Sequence[Amount]], Iterable[CallEstimate]] | None = None
    # How many turns it puts to a closing vote.
    voters: Callable[[Experiment], int] | None = None

    def under(self, experiment: Experiment) -> "Description":
        """With open responses the judge settles votes, so a method that votes may need the lead."""
        judged = self.voters and experiment.has_open_responses and not experiment.judge.model
        return self._replace(needs="lead") if judged and self.needs == "nothing" else self

    def charged(self, experiment: Experiment) -> Openings:
        if self.openings == "conversation":
            return "fresh" if experiment.evaluate.openings == "fresh" else "all"
        return self.openings

    def calls(
        self, experiment: Experiment, bank: Sequence[Amount], *, is_open: bool
    ) -> list[CallEstimate]:
        """Its turns on one problem, and the judge's calls that choose among them."""
        turns = self.estimate(experiment, bank) if self.estimate else ()
        pool = len(bank) if self.needs == "bank" else self._judged_voters(experiment, is_open)
        skips = self.solve is deployment.sat and experiment.evaluate.skip_when_unanimous
        convened = Amount(1 - UNANIMOUS if skips and not is_open else 1, 1)
        return [each.times(convened) for each in (*turns, *_judging(experiment, pool, is_open))]

    def graded(self, experiment: Experiment, bank_size: int, *, is_open: bool) -> int:
        """How many of its turns on one problem a user's grader scores, beside shared openings."""
        if self.solve is baselines.member_vote:
            return 0
        openings = fresh_openings(experiment) if self.openings == "conversation" else 0
        if self.needs != "bank":
            return openings + (self._judged_voters(experiment, is_open) or 1)
        return bank_size * (1 + (len(experiment.team) if self.openings == "none" else openings))

    def _judged_voters(self, experiment: Experiment, is_open: bool) -> int:
        return self.voters(experiment) if self.voters and is_open else 0


def _initial(experiment: Experiment, _: object) -> Iterator[CallEstimate]:
    yield conversation(experiment, exactly(len(experiment.team) * INITIAL_ROUNDS))


def _debate(experiment: Experiment, _: object) -> Iterator[CallEstimate]:
    size, rounds = len(experiment.team), baselines.DEBATE_ROUNDS
    quotes = size * (1 + rounds) / 2
    yield CallEstimate(Role.ANY_MEMBER, exactly(size * rounds), quotes, chain=rounds)


def _mixture(experiment: Experiment, _: object) -> Iterator[CallEstimate]:
    yield CallEstimate(Role.LEAD, exactly(1), len(experiment.team))


def _samples(experiment: Experiment, _: object) -> Iterator[CallEstimate]:
    yield CallEstimate(Role.BEST_MEMBER, exactly(experiment.evaluate.samples))


def _revisions(*_: object) -> Iterator[CallEstimate]:
    turns = baselines.REVISIONS
    yield CallEstimate(Role.BEST_MEMBER, exactly(turns), turns / 2, chain=turns)


def _bank(experiment: Experiment, bank: Sequence[Amount]) -> Iterator[CallEstimate]:
    """The first strategies run at once. With a rule for stopping early, the rest may not run."""
    evaluate = experiment.evaluate
    first = evaluate.stop_when_agreed or evaluate.stop_when_ahead or len(bank)
    groups = 1 + (len(bank) - first if evaluate.stop_when_ahead else len(bank) > first)
    conversations = [conversation(experiment, turns) for turns in bank]
    chain = max(groups, 1) * max((each.chain for each in conversations), default=0)
    for rank, each in enumerate(conversations):
        runs = Amount(1 if rank < first else SPLIT_POOLS, 1)
        yield each.times(runs)._replace(chain=chain / len(bank))


def _bank_by_the_lead(experiment: Experiment, bank: Sequence[Amount]) -> Iterator[CallEstimate]:
    if experiment.evaluate.openings == "shared":
        # In a fork of a run from release 0.1, each strategy draws these openings again.
        size = len(experiment.team)
        yield CallEstimate(Role.LEAD, Amount(size, size * len(bank)))
    yield from (each._replace(who=Role.LEAD) for each in _bank(experiment, bank))


def _judging(experiment: Experiment, pool: int, is_open: bool) -> Iterator[CallEstimate]:
    """Open responses all differ, and are never put to a vote."""
    judge, mode = experiment.judge.model, experiment.judge.mode
    if pool > 1 and (mode == "pool" or (is_open and mode == "vote")):
        yield forms(judge, Amount(1 if is_open else SPLIT_POOLS, 1), pool, "judging")
    elif pool > 1 and mode == "tournament":
        matches = pool - 1 if is_open else SPLIT_POOLS * min(pool - 1, 1.5)
        yield comparisons(judge, Amount(matches, pool - 1), "judging")


def _everyone(experiment: Experiment) -> int:
    return len(experiment.team)


BUILT_IN = {
    "sat": Description(deployment.sat, "bank", "conversation", _bank),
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
    "linearized": Description(deployment.linearized, "bank", "none", _bank_by_the_lead),
    "homogeneous": Description(deployment.homogeneous, "bank", "none", _bank_by_the_lead),
    SMOKE: Description(smoke),
}
