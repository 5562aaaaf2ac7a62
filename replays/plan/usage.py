"""The calls and tokens that each model is expected to use, going by the method alone."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass
from itertools import chain, islice
from statistics import fmean
from typing import NamedTuple

from replays.recording.setup import Setup
from sat.core.places import Stage
from sat.estimates.calls import CallEstimate, Role, calls_per_turn
from sat.problems.problem import Problem
from sat.providers.model import Model
from sat.teamwork.structured import estimate_tokens

LIKELY_REPLY_TOKENS = 1000
INSTRUCTION_TOKENS = 300
TOOL_CALL_TOKENS, TOOL_RESULT_TOKENS = 200, 500
CACHED = 0.5  # the share of a conversation's input that its earlier turns have left in the cache
PROBLEMS_MEASURED = 200


class CallKey(NamedTuple):
    """Names the calls of one model, in one stage of one method."""

    stage: Stage
    method: str
    member: str = ""

    @property
    def part(self) -> "CallKey":
        """What is reused or shared as one: a member's openings, or a stage of a method."""
        return self if self.stage == "opening" else CallKey(self.stage, self.method)


@dataclass(slots=True)
class TokenUse:
    """Input includes what is read from and written to the cache, and output includes reasoning."""

    calls: float = 0
    input_tokens: float = 0
    cached_tokens: float = 0
    cache_write_tokens: float = 0
    output_tokens: float = 0

    def __add__(self, other: "TokenUse") -> "TokenUse":
        return TokenUse(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def __mul__(self, factor: float) -> "TokenUse":
        return TokenUse(*(amount * factor for amount in astuple(self)))


class UsualTurn(NamedTuple):
    """A model's usual turn: its calls, and its sizes in tokens."""

    calls: float
    written: float  # with its reasoning and its tool calls
    shown: float  # what its teammates hear
    results: float  # what its tools return

    @classmethod
    def guess(cls, model: Model) -> "UsualTurn":
        reply = min(LIKELY_REPLY_TOKENS, 0.4 * (model.max_tokens or 10 * LIKELY_REPLY_TOKENS))
        tools = calls_per_turn(model).likely - 1
        written = reply + tools * min(TOOL_CALL_TOKENS, reply)
        return cls(1 + tools, written, reply, tools * TOOL_RESULT_TOKENS)


class TokenEstimator:
    """Turns estimates of calls into tokens. `measured` holds the turns that a pilot has shown."""

    def __init__(self, setup: Setup, measured: Mapping[str, UsualTurn]) -> None:
        self._setup, experiment = setup, setup.experiment
        self._team = [member.name for member in experiment.team]
        self._turns = {n: UsualTurn.guess(m) for n, m in experiment.all_models.items()} | {
            **measured
        }
        sample = islice(chain(setup.problems.train, setup.problems.test()), PROBLEMS_MEASURED)
        instructions = INSTRUCTION_TOKENS + estimate_tokens([experiment.guidance or ""])
        self._problem_tokens = instructions + fmean(map(_tokens, sample))

    def expect(
        self, estimates: Iterable[CallEstimate], leads: Sequence[str], bests: Sequence[str]
    ) -> dict[CallKey, TokenUse]:
        """Requests are spread evenly over the models that may get them."""
        roles = {Role.ANY_MEMBER: self._team, Role.LEAD: leads, Role.BEST_MEMBER: bests}
        usage: dict[CallKey, TokenUse] = defaultdict(TokenUse)
        for estimate in estimates:
            names = roles[estimate.who] if isinstance(estimate.who, Role) else [estimate.who]
            for name in names:
                share = self._one_request(estimate, name) * (estimate.requests.likely / len(names))
                usage[CallKey(estimate.stage, estimate.method, name)] += share
        return dict(usage)

    def _one_request(self, estimate: CallEstimate, name: str) -> TokenUse:
        model, turn = self._setup.experiment.all_models[name], self._turns[name]
        method = self._setup.methods.get(estimate.method)
        alone = not estimate.is_form and method and method.openings in ("none", "best")
        heard = [name] if alone else self._team
        prompt = self._problem_tokens + estimate.quotes * fmean(self._turns[n].shown for n in heard)
        if estimate.is_form:
            tokens = min(prompt, model.context_tokens or prompt)
            return TokenUse(1, tokens, output_tokens=turn.written / turn.calls)
        # A member keeps the tool results of its earlier turns, and on average half of this one's.
        prompt += turn.results * (estimate.quotes / len(heard) + 0.5)
        tools = (tool for each in model.tools for tool in self._setup.tools[each])
        prompt += estimate_tokens(str(asdict(tool)) for tool in tools)
        tokens = turn.calls * min(prompt, model.context_tokens or prompt)
        cached = tokens * CACHED if estimate.quotes else 0
        return TokenUse(turn.calls, tokens, cached, tokens - cached, turn.written)


def _tokens(problem: Problem) -> int:
    context = (part for message in problem.context for part in message.parts)
    return estimate_tokens([problem.statement, *problem.images, *context])
