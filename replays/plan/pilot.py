"""What a real run says about how long models write, how often they agree, and how problems vary."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from statistics import fmean, variance

from ledger.runs import Run
from replays.engine.codec import decode
from replays.plan.ranking import Opening
from replays.plan.traffic import Lengths, Traffic, Workload
from replays.recording.record import Recording
from replays.recording.setup import Setup
from sat.core.events import (
    AnswerGiven,
    BankFrozen,
    CertificateSubmitted,
    Graded,
    LeadChosen,
    ReplyReceived,
    StrategyProposed,
)
from sat.core.fingerprints import model_identity
from sat.core.places import Place, Split
from sat.experiment.spec import Evaluate, Experiment
from sat.methods.catalog import BUILT_IN
from sat.providers.model import Model
from sat.teamwork.strategy import Strategy

KINDS = (ReplyReceived, CertificateSubmitted, AnswerGiven, LeadChosen, StrategyProposed, BankFrozen)
# Problems differ in cost by about this share, until a pilot shows otherwise. It counts as two.
USUAL_SPREAD, USUAL_WEIGHT = 0.4, 2
OUTPUT_WEIGHT = 4  # how many input tokens an output token costs, about
FEWEST_TO_COMPARE = 10


class Pilot:
    def __init__(self, run: Run) -> None:
        recording = Recording(run)
        self.name, self.setup = run.name, recording.latest()
        # Only a whole experiment says how many calls the method makes.
        self.whole = run.head.type == "RunFinished" and self.setup.kind == "experiment"
        self.lead: str | None = None
        self.bank: Sequence[Strategy] = ()
        self.mutations: list[Strategy] = []  # all that were proposed
        self.calls: Counter[Workload] = Counter()
        self.traffic: dict[Workload, Traffic] = defaultdict(
            Traffic
        )  # of calls whose usage is known
        self._turns: dict[str, Counter[str]] = defaultdict(Counter)
        self._effort: dict[Split, Counter[object]] = defaultdict(Counter)  # by problem
        self._pools: dict[object, list[int | None]] = defaultdict(list)
        self._scores: dict[str, dict[object, list[bool]]] = defaultdict(lambda: defaultdict(list))
        self.results: dict[str, dict[Opening, bool]] = defaultdict(dict)  # by member
        history, problems = recording.history, chain(recording.train, recording.test())
        texts = {(each.benchmark, each.id): hash(each.statement) for each in problems}
        for row, event in history.events(*KINDS):
            match event:
                case ReplyReceived(place=place):
                    self._count(event)
                    grade = event.stage == "opening" and history.outcome(f"{row.path}/grade")
                    if grade:
                        opening = (
                            texts[place["benchmark"], place["problem"]],
                            place.get("repeat", 0),
                        )
                        self.results[event.member][opening] = bool(decode(grade, Graded).correct)
                case CertificateSubmitted(place=place) if event.strategy:
                    self._pools[*place.values()].append(event.group)
                case AnswerGiven(place=place):
                    self._scores[place["method"]][_problem(place)].append(bool(event.correct))
                case LeadChosen():
                    self.lead = event.member
                case StrategyProposed() if event.strategy.name != "initial":
                    self.mutations.append(event.strategy)
                case BankFrozen():
                    self.bank = [banked.strategy for banked in event.strategies]

    def as_it_went(self) -> Setup:
        """With the lead that it chose, and without users' own methods, for lack of their code."""
        experiment = self.setup.experiment
        methods = tuple(name for name in experiment.evaluate.methods if name in BUILT_IN)
        evaluate = experiment.evaluate.model_copy(update={"methods": methods})
        changes = {"lead": self.lead, "evaluate": evaluate}
        return replace(self.setup, experiment=experiment.model_copy(update=changes))

    def lends_to(self, experiment: Experiment) -> bool:
        """Whether `--reuse` could take its openings, where the problems and models are the same."""
        return experiment.seed == self.setup.experiment.seed

    def namesake(self, model: Model) -> str | None:
        """What the pilot calls the same model, if it has it."""
        identity, theirs = model_identity(model.model_dump()), self.setup.experiment.all_models
        same = [name for name in theirs if model_identity(theirs[name].model_dump()) == identity]
        return model.name if model.name in same else next(iter(same), None)

    def lengths(self) -> dict[str, Lengths]:
        return {
            member: Lengths(tokens["written"] / tokens["turns"], tokens["shown"] / tokens["turns"])
            for member, tokens in self._turns.items()
        }

    def error(self, split: Split) -> float:
        """The standard error of the cost of a problem, as a share of it."""
        efforts = list(self._effort[split].values())
        n, mean = len(efforts), fmean(efforts or [0]) or 1
        squares = sum((effort / mean - 1) ** 2 for effort in efforts)
        spread = (squares + USUAL_WEIGHT * USUAL_SPREAD**2) / (max(n - 1, 0) + USUAL_WEIGHT)
        return math.sqrt(spread / max(n, 1))

    def bank_share(self, evaluate: Evaluate) -> float | None:
        """The share of the bank that would have run under this rule for stopping."""
        if len(self.bank) < 3 or not self._pools:
            return None
        stops = (_stop(pool, evaluate) or len(self.bank) for pool in self._pools.values())
        return fmean(stops) / len(self.bank)

    def paired_variance(self) -> float | None:
        """Of the difference on one problem between the first method and each other."""
        first, *others = [self._scores[m] for m in self.setup.experiment.evaluate.methods] or [{}]
        pairs = [
            [fmean(first[p]) - fmean(other[p]) for p in first if p in other] for other in others
        ]
        variances = [variance(each) for each in pairs if len(each) >= FEWEST_TO_COMPARE]
        return fmean(variances) if any(variances) else None

    def _count(self, reply: ReplyReceived) -> None:
        load = Workload(reply.stage, reply.place["method"], reply.member)
        self.calls[load] += 1
        if reply.input_tokens is None or reply.output_tokens is None:
            return
        traffic = self.traffic[load]
        traffic.calls += 1
        traffic.input_tokens += reply.input_tokens
        traffic.cached_tokens += reply.cached_tokens or 0
        traffic.cache_write_tokens += reply.cache_write_tokens or 0
        traffic.output_tokens += reply.output_tokens
        effort = reply.input_tokens + OUTPUT_WEIGHT * reply.output_tokens
        self._effort[reply.place.get("split", "test")][_problem(reply.place)] += effort
        if "seat" in reply.place:
            shown = max(reply.output_tokens - (reply.reasoning_tokens or 0), 0)
            self._turns[reply.member].update(turns=1, written=reply.output_tokens, shown=shown)


def _problem(place: Place) -> tuple[str | None, str | None]:
    return place.get("benchmark"), place.get("problem")


def _stop(groups: Sequence[int | None], evaluate: Evaluate) -> int | None:
    """After how many certificates the rule is met, if ever."""
    votes: Counter[int] = Counter()
    for seen, group in enumerate(groups, 1):
        votes.update([] if group is None else [group])
        first, second, *_ = *sorted(votes.values(), reverse=True), 0, 0
        if first - second == evaluate.stop_when_ahead or first == seen == evaluate.stop_when_agreed:
            return seen
    return None
