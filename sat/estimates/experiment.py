"""The calls that a whole experiment is expected to make."""

from collections.abc import Iterator, Mapping, Sequence

from sat.estimates.calls import Amount, CallEstimate, comparisons, exactly, forms, fresh_openings
from sat.estimates.learning import bank_turns, learning_calls, trial_counts
from sat.experiment.spec import Experiment
from sat.methods.catalog import SPLIT_POOLS, Description
from sat.problems.problem import Problems
from sat.teamwork.strategy import Strategy


def experiment_calls(
    experiment: Experiment,
    problems: Problems,
    methods: Mapping[str, Description],
    bank: Sequence[Strategy] | None,
    start: Sequence[Strategy] = (),
) -> Iterator[CallEstimate]:
    """Pass `bank` once it is known. Users' own methods cannot be foreseen, and are left out."""
    turns, repeats = bank_turns(experiment, bank, start), experiment.evaluate.repeats
    tests = sum(problems.test_sizes.values())
    openings = exactly(len(problems.train) + tests * repeats)
    estimates = [
        CallEstimate(member.name, openings, stage="opening", method="opening")
        for member in experiment.team
    ]
    estimates += learning_calls(experiment, start)
    for is_open in False, True:
        alike = [b.name for b in experiment.benchmarks if (b.response == "open") == is_open]
        answers = repeats * sum(problems.test_sizes.get(name, 0) for name in alike)
        estimates += (
            each.times(exactly(answers))._replace(method=name)
            for name, method in methods.items()
            for each in method.calls(experiment, turns, is_open=is_open)
            if answers
        )
    estimates += _grades(experiment, problems, methods, len(turns), len(start))
    pairs = Amount(tests * SPLIT_POOLS * (len(turns) > 1), tests)
    estimates += (comparisons(name, pairs, "demonstrability", "panel") for name in experiment.panel)
    return (estimate.with_tools(experiment) for estimate in estimates)


def _grades(
    experiment: Experiment,
    problems: Problems,
    methods: Mapping[str, Description],
    bank_size: int,
    start_size: int,
) -> Iterator[CallEstimate]:
    """The calls of graders that are models."""
    size, learn = len(experiment.team), experiment.learn
    for benchmark in experiment.benchmarks:
        grader = experiment.graders.get(benchmark.grader or "")
        if not (grader and grader.model):
            continue
        answers = problems.test_sizes.get(benchmark.name, 0) * experiment.evaluate.repeats
        is_open = benchmark.response == "open"
        turns = sum(m.graded(experiment, bank_size, is_open=is_open) for m in methods.values())
        grades = [exactly(answers * (size + turns))]
        if learn and learn.benchmark == benchmark.name:
            grades.append(exactly(size * learn.size))
            if experiment.learning:
                trials = exactly(learn.size * (1 + start_size)), *trial_counts(learn)
                grades += (count.times(exactly(1 + fresh_openings(experiment))) for count in trials)
        yield from (forms(grader.model, count, 1, "grading", "grading") for count in grades)
