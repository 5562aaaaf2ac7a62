"""The calls that a whole experiment is expected to make."""

from collections.abc import Iterator, Mapping, Sequence

from sat.estimates.calls import STRUCTURED, TEAM, Amount, CallEstimate, comparisons, exactly
from sat.estimates.learning import learning, trial_counts, unlearned_bank
from sat.experiment.spec import Experiment
from sat.methods.catalog import SPLIT_POOLS, Description, judging
from sat.problems.problem import Problems
from sat.teamwork.strategy import Strategy
from sat.teamwork.structured import SHORT_REPLY_TOKENS


def experiment_calls(
    experiment: Experiment,
    problems: Problems,
    methods: Mapping[str, Description],
    bank: Sequence[Strategy] | None,
) -> Iterator[CallEstimate]:
    """Pass `bank` once it is known. Users' own methods cannot be foreseen, and are left out."""
    tests = sum(problems.test_sizes.values())
    answers = tests * experiment.evaluate.repeats
    openings = exactly(len(experiment.team) * (len(problems.train) + answers))
    yield CallEstimate(TEAM, openings, exactly(0), stage="opening", method="opening")
    if experiment.learning:
        yield from learning(experiment, experiment.learning)
    conversations = bank_calls(experiment, bank)
    for name, method in methods.items():
        for demand in method.estimate(experiment, conversations) if method.estimate else ():
            yield demand._replace(calls=demand.calls.times(exactly(answers)), method=name)
    yield from _for_own_graders(experiment, problems, methods, len(conversations))
    if panel := experiment.panel:
        pairs = Amount(tests * SPLIT_POOLS * (len(conversations) > 1), tests)
        hearings = comparisons(panel, pairs.times(exactly(len(panel))), "demonstrability")
        yield hearings._replace(method="panel")


def _for_own_graders(
    experiment: Experiment, problems: Problems, methods: Mapping[str, Description], bank: int
) -> Iterator[CallEstimate]:
    """The grades that models give, and the judging that stands in for votes on open responses."""
    size, learn = len(experiment.team), experiment.learn
    fresh = size * (experiment.evaluate.openings == "fresh")
    for benchmark in experiment.benchmarks:
        if not (grader := experiment.graders.get(benchmark.grader or "")):
            continue
        answers = exactly(problems.test_sizes.get(benchmark.name, 0) * experiment.evaluate.repeats)
        is_open, scored = benchmark.response == "open", size
        for name, method in methods.items():
            voters = method.voters(experiment) if method.voters and is_open else 0
            for demand in judging(experiment, voters, is_open=True):
                yield demand._replace(calls=demand.calls.times(answers), method=name)
            own = fresh if method.openings == "conversation" else size * (method.needs == "bank")
            if method.needs == "bank":  # stand-ins' openings count as fresh, as they once were
                scored += bank * (1 + own)
            elif name != "vote":  # whose turns are the openings
                scored += (voters or 1) + own
        grades = [answers.times(exactly(scored))]
        if learn and learn.benchmark == benchmark.name:
            grades.append(exactly(size * learn.size))
            if experiment.learning:
                grades += (count.times(exactly(1 + fresh)) for count in trial_counts(learn))
        for count in grades if grader.model else ():
            calls = count.times(STRUCTURED)
            yield CallEstimate(
                [grader.model], calls, Amount(1, 2), SHORT_REPLY_TOKENS, "grading", "grading"
            )


def bank_calls(experiment: Experiment, bank: Sequence[Strategy] | None) -> list[Amount]:
    """The calls in each banked strategy's conversation, its certificate included."""
    if bank is None and experiment.learning:
        return unlearned_bank(len(experiment.team), experiment.learning)
    return [exactly(strategy.turns + 1) for strategy in bank or ()]


demands = experiment_calls
