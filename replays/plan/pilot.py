"""What a real run shows: the length of replies, the number of calls and the cost per problem."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from statistics import fmean, variance

import numpy as np

from ledger.runs import Run
from replays.plan.usage import CallKey, TokenEstimator, TokenUse, UsualTurn
from replays.recording.record import Recording, design_of
from replays.recording.setup import Setup
from sat.core import events
from sat.core.fingerprints import model_identity
from sat.core.places import Split
from sat.core.sameness import REQUESTS, Design
from sat.providers.model import Model
from sat.teamwork.strategy import Strategy
from sat.teamwork.structured import estimate_tokens

KINDS = (
    events.ReplyReceived,
    events.ToolCalled,
    events.AnswerGiven,
    events.LeadChosen,
    events.BestMemberChosen,
    events.StrategyProposed,
    events.BankFrozen,
)
EXTENT = ("seed", "benchmarks", "evaluate.methods", "evaluate.repeats")
RESAMPLES = 1000
FEWEST_TO_COMPARE = 10


class Pilot:
    def __init__(self, run: Run) -> None:
        recording, self._design = Recording(run), Design.of(run)
        self.name, self.setup = run.name, recording.latest()
        # Only a finished experiment shows how many calls a method makes.
        self.finished = run.head.type == "RunFinished" and self.setup.kind == "experiment"
        self.bank: Sequence[Strategy] = ()
        self.proposed: list[Strategy] = []
        self.calls: Counter[CallKey] = Counter()
        self.answers: Counter[str] = Counter()  # by method
        self.usage: dict[CallKey, TokenUse] = defaultdict(TokenUse)  # where it was reported
        self._turns: dict[str, Counter[str]] = defaultdict(Counter)  # by member
        self._costs: dict[Split, dict[object, float]] = {"train": {}, "test": {}}  # by problem
        self._scores: dict[str, dict[object, list[bool]]] = defaultdict(lambda: defaultdict(list))
        self._leads: list[str] = []
        self._bests: list[str] = []
        for row, event in recording.history.events(*KINDS):
            match event:
                case events.ReplyReceived():
                    self._count(event)
                case events.ToolCalled():
                    self._turns[event.member]["results"] += estimate_tokens(run.texts(row)[1:])
                case events.AnswerGiven(place=place):
                    self.answers[place["method"]] += 1
                    problem = place["benchmark"], place["problem"]
                    self._scores[place["method"]][problem].append(bool(event.correct))
                case events.LeadChosen():
                    self._leads.append(event.member)
                case events.BestMemberChosen():
                    self._bests.append(event.member)
                case events.StrategyProposed() if event.strategy.name != "initial":
                    self.proposed.append(event.strategy)
                case events.BankFrozen():
                    self.bank = [banked.strategy for banked in event.strategies]
        self.intervals = {split: _bootstrap([*c.values()]) for split, c in self._costs.items()}

    def name_for(self, model: Model) -> str:
        """What the pilot calls the same model, or "" if it has no such model."""
        identity, theirs = model_identity(model.model_dump()), self.setup.experiment.all_models
        same = [name for name in theirs if model_identity(theirs[name].model_dump()) == identity]
        return model.name if model.name in same else next(iter(same), "")

    @cached_property
    def turns(self) -> dict[str, UsualTurn]:
        return {
            member: UsualTurn(*(sums[field] / sums["turns"] for field in UsualTurn._fields))
            for member, sums in self._turns.items()
            if sums["turns"]
        }

    @cached_property
    def expected(self) -> dict[CallKey, TokenUse]:
        """What would have been estimated for this run, knowing its lead, bank and usual turns."""
        team = [member.name for member in self.setup.experiment.team]
        estimates = self.setup.program.estimate(self.bank or None)
        model = TokenEstimator(self.setup, self.turns)
        return model.expect(estimates, self._leads or team, self._bests or team)

    def is_sample_of(self, setup: Setup) -> bool:
        """Whether it finished with the same settings, apart from how much of the work it did."""
        differences = self._design.setting_differences(design_of(setup), REQUESTS)
        return self.finished and all(each.key.startswith(EXTENT) for each in differences)

    def paired_variance(self) -> float | None:
        """The variance of the difference on one problem between the first method and each other."""
        first, *others = [self._scores[m] for m in self.setup.experiment.evaluate.methods] or [{}]
        pairs = [
            [fmean(first[p]) - fmean(other[p]) for p in first if p in other] for other in others
        ]
        variances = [variance(each) for each in pairs if len(each) >= FEWEST_TO_COMPARE]
        return fmean(variances) if any(variances) else None

    def _count(self, reply: events.ReplyReceived) -> None:
        place, read, written = reply.place, reply.input_tokens, reply.output_tokens
        self.calls[key := CallKey(reply.stage, place["method"], reply.member)] += 1
        if read is None or written is None:
            return
        usage = self.usage[key]
        usage.calls += 1
        usage.input_tokens += read
        usage.cached_tokens += reply.cached_tokens or 0
        usage.cache_write_tokens += reply.cache_write_tokens or 0
        usage.output_tokens += written
        # Only the ratios between problems matter, so tokens can stand in for an unknown price.
        costs, problem = (
            self._costs[place.get("split", "test")],
            (place["benchmark"], place["problem"]),
        )
        costs[problem] = costs.get(problem, 0) + (reply.cost_usd or (read + written) / 1e6)
        if "seat" in place:
            self._turns[reply.member].update(calls=1, written=written)
        if "seat" in place and not reply.tool_calls:
            shown = max(written - (reply.reasoning_tokens or 0), 0)
            self._turns[reply.member].update(turns=1, shown=shown)


def _bootstrap(costs: Sequence[float]) -> tuple[float, float, int]:
    """The 95% interval of the mean, as shares of it, and the size of the sample."""
    if not sum(costs):
        return 1, 1, 1
    sample, draw = np.array(costs), np.random.default_rng(0)
    means = [draw.choice(sample, len(sample)).mean() for _ in range(RESAMPLES)]
    low, high = np.quantile(means, [0.025, 0.975]) / sample.mean()
    return float(low), float(high), len(sample)
