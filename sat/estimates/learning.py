"""How many calls learning makes."""

from collections.abc import Iterator

from sat.core.places import Stage
from sat.estimates.calls import STRUCTURED, Amount, CallEstimate, comparisons, conversation, exactly
from sat.experiment.spec import Experiment, Learn
from sat.learning.reflection import TOKENS_PER_CANDIDATE
from sat.teamwork.strategy import INITIAL_ROUNDS
from sat.teamwork.structured import SHORT_REPLY_TOKENS

CANDIDATES_KEPT = 0.6  # of those allowed: proposed, distinct and past the audit
SOLVED = 0.5  # of trials
LAZY_TRIALS = 0.25  # of the trials that exhaustive selection would add, those that lazy makes
MUTATION_PHASES = 2.5


def unlearned_bank(size: int, learn: Learn) -> list[Amount]:
    """The calls in each strategy's conversation, before there is a bank to look at."""
    candidates = learn.size * learn.rounds * learn.candidates
    most = min(learn.bank_size, 1 + candidates)
    filled = min(1, (1 + candidates * CANDIDATES_KEPT * SOLVED) / most)
    return [_mutation(size, learn).times(Amount(filled, 1))] * most


def learning(experiment: Experiment, learn: Learn) -> Iterator[CallEstimate]:
    size, problems = len(experiment.team), learn.size

    def trials(stage: Stage, count: Amount, turns: Amount) -> Iterator[CallEstimate]:
        one = conversation(experiment, turns)
        yield one._replace(calls=count.times(one.calls), stage=stage, method="trial")
        if learn.objective == "demonstrable":
            right = count.times(Amount(SOLVED, 1))
            yield comparisons([experiment.judge.model], right, stage)._replace(method="trial")

    def reflector(count: int, quotes: Amount, room: int) -> CallEstimate:
        calls = exactly(count).times(STRUCTURED)
        return CallEstimate([learn.reflector], calls, quotes, room, "learning", "reflection")

    initial, mutated, selecting = trial_counts(learn)
    yield from trials("learning", initial, exactly(size * INITIAL_ROUNDS + 1))

    mutation, per_archive = _mutation(size, learn), learn.rounds * learn.candidates
    archive = mutation.times(Amount(per_archive / 2, per_archive)).plus(3 * size + 1)
    yield reflector(problems * learn.rounds, archive, TOKENS_PER_CANDIDATE * learn.candidates)
    candidates = problems * per_archive
    yield reflector(candidates, Amount(0.5, 2), SHORT_REPLY_TOKENS)

    yield from trials("learning", mutated, mutation)
    yield from trials("selection", selecting, mutation)


def trial_counts(learn: Learn) -> tuple[Amount, Amount, Amount]:
    """Of the initial strategy, of mutations with their probes, and in selection."""
    candidates = learn.size * learn.rounds * learn.candidates
    probes, kept = min(learn.probes, learn.size - 1), candidates * CANDIDATES_KEPT
    eligible = kept * SOLVED
    picked, untried = min(eligible, learn.bank_size), learn.size - 1 - probes
    tried = picked + (eligible - picked) * (LAZY_TRIALS if learn.selection == "lazy" else 1)
    return (
        exactly(learn.size),
        Amount(kept + eligible * probes, candidates * (1 + probes)),
        Amount(tried, candidates).times(exactly(untried)),
    )


def _mutation(size: int, learn: Learn) -> Amount:
    """The calls in a learned strategy's conversation, its certificate included."""
    longest = learn.max_phases * (size * learn.max_phase_rounds + 1)
    likely = min(MUTATION_PHASES, (1 + learn.max_phases) / 2) * size
    return Amount(likely, max(longest, size * INITIAL_ROUNDS)).plus(1)
