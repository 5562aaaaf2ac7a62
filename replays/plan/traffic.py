"""The calls and tokens that each model is expected to see, going by the method alone."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from itertools import islice
from statistics import fmean
from typing import NamedTuple

from replays.recording.setup import Setup
from sat.core.places import Stage
from sat.estimates.calls import CallEstimate
from sat.experiment.spec import Experiment
from sat.providers.model import Model
from sat.teamwork.strategy import Strategy
from sat.teamwork.structured import estimate_tokens

LIKELY_REPLY_TOKENS = 1000
INSTRUCTION_TOKENS = 300
CACHED = 0.5  # of a conversation's input, the share that its earlier turns have left in the cache


class Workload(NamedTuple):
    stage: Stage
    method: str
    member: str


@dataclass(slots=True)
class Traffic:
    """Input includes what is read from and written to the cache, and output includes reasoning."""

    calls: float = 0
    input_tokens: float = 0
    cached_tokens: float = 0
    cache_write_tokens: float = 0
    output_tokens: float = 0

    def __add__(self, other: "Traffic") -> "Traffic":
        return Traffic(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def __mul__(self, factor: float) -> "Traffic":
        return Traffic(*(amount * factor for amount in astuple(self)))


class Lengths(NamedTuple):
    """A model's usual turn, in tokens."""

    written: float
    shown: float  # without its reasoning, as others see it

    @classmethod
    def guess(cls, model: Model) -> "Lengths":
        tokens = min(LIKELY_REPLY_TOKENS, 0.4 * (model.max_tokens or 10 * LIKELY_REPLY_TOKENS))
        return cls(tokens, tokens)


def expected_traffic(
    setup: Setup, bank: Sequence[Strategy] | None, known: Mapping[str, Lengths]
) -> dict[Workload, Traffic]:
    """Calls are spread evenly over those who may make them."""
    experiment = setup.experiment
    lengths = {n: known.get(n) or Lengths.guess(m) for n, m in experiment.all_models.items()}
    sample = [*setup.problems.train, *islice(setup.problems.test(), 200)]
    opening = fmean(estimate_tokens([p.statement]) for p in sample) + INSTRUCTION_TOKENS
    teams = fmean(lengths[member.name].shown for member in experiment.team)
    # A method that does not start from the team's openings hears one model only.
    alone = {name for name, each in setup.methods.items() if each.openings in ("none", "best")}
    traffic: dict[Workload, Traffic] = defaultdict(Traffic)
    for demand in setup.program.estimate(bank):
        models = _candidates(experiment, demand)
        calls, is_turn = demand.calls.likely / len(models), not demand.room_tokens
        for model in models:
            quoted = lengths[model.name].shown if is_turn and demand.method in alone else teams
            prompt = opening + demand.quotes.likely * quoted
            tokens = calls * min(prompt, model.context_tokens or prompt)
            cached = tokens * CACHED * (is_turn and demand.quotes.likely > 0)
            traffic[Workload(demand.stage, demand.method, model.name)] += Traffic(
                calls=calls,
                input_tokens=tokens,
                cached_tokens=cached,
                cache_write_tokens=(tokens - cached) * is_turn,
                output_tokens=calls * lengths[model.name].written,
            )
    return dict(traffic)


def _candidates(experiment: Experiment, demand: CallEstimate) -> Sequence[Model]:
    names = [name or experiment.lead for name in demand.who or ()]
    return [experiment.all_models[name] for name in names if name] or experiment.team
