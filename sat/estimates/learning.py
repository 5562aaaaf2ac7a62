"""How many calls learning makes."""

from collections.abc import Iterator, Sequence

from sat.core.places import Stage
from sat.estimates.calls import Amount, CallEstimate, comparisons, conversation, exactly, forms
from sat.experiment.spec import Experiment, Learn
from sat.learning.selection import WAVE
from sat.teamwork.strategy import INITIAL_ROUNDS, Strategy

CANDIDATES_KEPT = 0.6  # the share of candidates that are proposed, distinct and pass the audit
SOLVED = 0.5  # the share of trials that solve their problem
LAZY_TRIALS = 0.25  # the share of a losing strategy's remaining trials that lazy selection makes
MUTATION_PHASES = 2.5


def bank_turns(
    experiment: Experiment, bank: Sequence[Strategy] | None, start: Sequence[Strategy] = ()
) -> list[Amount]:
    """The turns of each banked strategy, with its certificate. Guessed, if there is no bank yet."""
    if bank is not None or not (learn := experiment.learning):
        return [exactly(strategy.turns + 1) for strategy in bank or ()]
    candidates, given = learn.size * learn.rounds * learn.candidates, 1 + len(start)
    most = min(learn.bank_size, given + candidates)
    filled = min(1, (given + candidates * CANDIDATES_KEPT * SOLVED) / most)
    return [_mutation_turns(experiment, learn, start).times(Amount(filled, 1))] * most


def learning_calls(experiment: Experiment, start: Sequence[Strategy]) -> Iterator[CallEstimate]:
    """`start` holds the strategies of any bank that learning starts from."""
    if not (learn := experiment.learning):
        return
    size, mutation = len(experiment.team), _mutation_turns(experiment, learn, start)

    def trials(stage: Stage, count: Amount, turns: Amount, chain: float) -> Iterator[CallEstimate]:
        one = conversation(experiment, turns)
        yield one.times(count)._replace(stage=stage, method="trial", chain=chain * one.chain)
        if learn.objective == "demonstrable":
            right = count.times(Amount(SOLVED, 1))
            yield comparisons(experiment.judge.model, right, stage, "trial")._replace(chain=chain)

    def reflector(count: int, quotes: float) -> CallEstimate:
        asked = forms(learn.reflector, exactly(count), quotes, "learning", "reflection")
        return asked._replace(chain=learn.rounds)

    yield from trials("learning", exactly(learn.size), exactly(size * INITIAL_ROUNDS + 1), 1)
    for strategy in start:  # these run at once, and a copy of `initial` is not tried again
        count = Amount(learn.size * (strategy.name != "initial"), learn.size)
        yield from trials("learning", count, exactly(strategy.turns + 1), 1 / len(start))

    per_archive = learn.rounds * learn.candidates
    archive = mutation.likely * (len(start) + per_archive / 2) + 3 * size + 1
    yield reflector(learn.size * learn.rounds, archive)
    yield reflector(learn.size * per_archive, 0.5)  # the audits

    mutated, selecting = trial_counts(learn)
    yield from trials("learning", mutated, mutation, learn.rounds * (1 + bool(learn.probes)))
    # Lazy selection tries a few strategies at a time, each on one more problem.
    lazy_rounds = max(selecting.likely / WAVE, _untried(learn)) if learn.selection == "lazy" else 1
    yield from trials("selection", selecting, mutation, lazy_rounds)


def trial_counts(learn: Learn) -> tuple[Amount, Amount]:
    """The trials of mutations: those on their own problems and probes, and those in selection."""
    candidates = learn.size * learn.rounds * learn.candidates
    probes, kept = min(learn.probes, learn.size - 1), candidates * CANDIDATES_KEPT
    eligible = kept * SOLVED
    picked = min(eligible, learn.bank_size)
    tried = picked + (eligible - picked) * (LAZY_TRIALS if learn.selection == "lazy" else 1)
    return (
        Amount(kept + eligible * probes, candidates * (1 + probes)),
        Amount(tried, candidates).times(exactly(_untried(learn))),
    )


def _untried(learn: Learn) -> int:
    """The training problems that a mutation has not met when selection begins."""
    return max(learn.size - 1 - learn.probes, 0)


def _mutation_turns(experiment: Experiment, learn: Learn, start: Sequence[Strategy]) -> Amount:
    """The turns of a learned strategy, with its certificate."""
    size = len(experiment.team)
    likely = min(MUTATION_PHASES, (1 + learn.max_phases) / 2) * size
    longest = learn.max_phases * (size * learn.max_phase_rounds + 1)
    return Amount(likely, max(longest, size * INITIAL_ROUNDS, *(s.turns for s in start))).plus(1)
