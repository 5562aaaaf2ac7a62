"""How many calls an experiment makes, likely and at most, without making any.

The upper bounds follow from the method. The likely figures rest on the guesses below, which lie
between what small models did and what the method allows.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from replays.setup import Setup
from sat.events import Stage
from sat.experiment.spec import BANK_METHODS, Experiment, Learn
from sat.learning.reflection import TOKENS_PER_CANDIDATE
from sat.methods import baselines
from sat.strategy import Strategy, initial_strategy
from sat.teamwork.judging import verdict_room
from sat.teamwork.structured import SHORT_REPLY_TOKENS

CANDIDATES_KEPT = 0.6  # of those allowed: proposed, distinct and past the audit
SOLVED = 0.5  # of trials
SPLIT_POOLS = 0.4  # of pools, those that hold more than one answer
LAZY_TRIALS = 0.25  # of the trials that exhaustive selection would add, those that lazy makes
MUTATION_PHASES = 2.5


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


class Demand(NamedTuple):
    """Calls of one kind, the replies that each prompt quotes, and any room that each reply gets."""

    stage: Stage
    method: str
    who: Sequence[str | None] | None
    calls: Amount
    quotes: Amount
    room_tokens: int = 0


def expected_calls(setup: Setup, bank: Sequence[Strategy] | None) -> dict[Stage, int]:
    totals: Counter[Stage] = Counter()
    for demand in demands(setup, bank):
        totals[demand.stage] += round(demand.calls.likely)
    return totals


def demands(setup: Setup, bank: Sequence[Strategy] | None = None) -> Iterator[Demand]:
    """Pass `bank` once it is known. Users' own methods cannot be foreseen, and are left out."""
    experiment, size = setup.experiment, len(setup.experiment.team)
    problems = sum(setup.problems.test_sizes.values())
    sittings = problems * experiment.evaluate.repeats
    openings = exactly(size * (len(setup.problems.train) + sittings))
    yield Demand("opening", "opening", TEAM, openings, exactly(0))

    known = bank or (setup.bank.strategies if setup.bank else ())
    conversations = [exactly(strategy.turns + 1) for strategy in known]
    if learn := experiment.learning:
        yield from _learning(experiment, learn)
        conversations = conversations or _unlearned_bank(size, learn)
    for method in experiment.evaluate.methods:
        for demand in _method(experiment, method, conversations):
            yield demand._replace(calls=demand.calls.times(exactly(sittings)))
    if panel := experiment.panel:
        pairs = Amount(problems * SPLIT_POOLS * (len(conversations) > 1), problems)
        yield _comparisons("demonstrability", "panel", panel, pairs.times(exactly(len(panel))))


def _comparisons(stage: Stage, method: str, who: Sequence[str | None], pairs: Amount) -> Demand:
    calls = pairs.times(exactly(2)).times(STRUCTURED)
    return Demand(stage, method, who, calls, Amount(2, 3), SHORT_REPLY_TOKENS)


def _quoted(size: int, conversation: Amount) -> Amount:
    return Amount(size + conversation.likely / 2, size + conversation.most)


def _fresh_openings(experiment: Experiment) -> int:
    return len(experiment.team) * (experiment.evaluate.openings == "fresh")


def _mutation(size: int, learn: Learn) -> Amount:
    """The calls in a learned strategy's conversation, its certificate included."""
    longest = learn.max_phases * (size * learn.max_phase_rounds + 1)
    likely = min(MUTATION_PHASES, (1 + learn.max_phases) / 2) * size
    return Amount(likely, max(longest, initial_strategy(size).turns)).plus(1)


def _unlearned_bank(size: int, learn: Learn) -> list[Amount]:
    candidates = learn.problems * learn.rounds * learn.candidates
    most = min(learn.bank_size, 1 + candidates)
    filled = min(1, (1 + candidates * CANDIDATES_KEPT * SOLVED) / most)
    return [_mutation(size, learn).times(Amount(filled, 1))] * most


def _learning(experiment: Experiment, learn: Learn) -> Iterator[Demand]:
    size, problems = len(experiment.team), learn.problems

    def trials(stage: Stage, count: Amount, conversation: Amount) -> Iterator[Demand]:
        calls = count.times(conversation.plus(_fresh_openings(experiment)))
        yield Demand(stage, "trial", TEAM, calls, _quoted(size, conversation))
        if learn.objective == "demonstrable":
            right = count.times(Amount(SOLVED, 1))
            yield _comparisons(stage, "trial", [experiment.judge.model], right)

    yield from trials("learning", exactly(problems), exactly(initial_strategy(size).turns + 1))

    mutation, reflector = _mutation(size, learn), [learn.reflector]
    reflections = exactly(problems * learn.rounds).times(STRUCTURED)
    archive = mutation.times(
        Amount(learn.rounds * learn.candidates / 2, learn.rounds * learn.candidates)
    )
    room = TOKENS_PER_CANDIDATE * learn.candidates
    yield Demand("learning", "reflection", reflector, reflections, archive.plus(3 * size + 1), room)
    candidates = problems * learn.rounds * learn.candidates
    audits = exactly(candidates).times(STRUCTURED)
    yield Demand("learning", "reflection", reflector, audits, Amount(0.5, 2), SHORT_REPLY_TOKENS)

    probes, kept = min(learn.probes, problems - 1), candidates * CANDIDATES_KEPT
    eligible = kept * SOLVED
    yield from trials(
        "learning", Amount(kept + eligible * probes, candidates * (1 + probes)), mutation
    )

    picked, untried = min(eligible, learn.bank_size), problems - 1 - probes
    tried = picked + (eligible - picked) * (LAZY_TRIALS if learn.selection == "lazy" else 1)
    yield from trials("selection", Amount(tried, candidates).times(exactly(untried)), mutation)


def _method(experiment: Experiment, method: str, bank: list[Amount]) -> Iterator[Demand]:
    """One method's calls on one problem."""
    size = len(experiment.team)
    initial = initial_strategy(size).turns + _fresh_openings(experiment)
    debate = size * baselines.DEBATE_ROUNDS
    fixed = {
        "initial": (TEAM, initial, _quoted(size, exactly(initial))),
        "debate": (TEAM, debate, Amount((size + debate) / 2, debate)),
        "mixture": (LEAD, 1, exactly(size)),
        "self_consistency": (TEAM, baselines.SAMPLES, exactly(0)),
        "self_reflection": (TEAM, baselines.REVISIONS, _quoted(0, exactly(baselines.REVISIONS))),
    }
    if method in fixed:
        who, calls, quotes = fixed[method]
        yield Demand("deployment", method, who, exactly(calls), quotes)
    if method not in BANK_METHODS:
        return

    openings = _fresh_openings(experiment) if method == "sat" else size
    first = experiment.evaluate.stop_when_agreed or len(bank)
    for rank, conversation in enumerate(bank):
        needed = conversation.plus(openings).times(Amount(1 if rank < first else SPLIT_POOLS, 1))
        who = TEAM if method == "sat" else LEAD
        yield Demand("deployment", method, who, needed, _quoted(size, conversation))
    judge, pool = [experiment.judge.model], len(bank)
    if pool > 1 and experiment.judge.mode == "pool":
        verdicts = STRUCTURED.times(Amount(SPLIT_POOLS, 1))
        yield Demand("judging", method, judge, verdicts, Amount(pool, pool + 1), verdict_room(pool))
    elif pool > 1 and experiment.judge.mode == "tournament":
        matches = Amount(SPLIT_POOLS * min(pool - 1, 1.5), pool - 1)
        yield _comparisons("judging", method, judge, matches)
