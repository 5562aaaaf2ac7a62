"""The likely usage of each part of a run, and how far the truth may lie from it.

The method gives the shape of the calls. Each figure is then multiplied by the error that the same
estimate would have made for the pilot, which corrects all of its guesses at once.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

from replays.plan.dry_run import DryRun
from replays.plan.pilot import Pilot
from replays.plan.usage import CallKey, TokenEstimator, TokenUse, UsualTurn
from replays.recording.setup import Setup
from sat.core.places import LEARNING
from sat.experiment.spec import Experiment
from sat.teamwork.strategy import Strategy

# The factor by which a cost may be out, by what the pilot has shown of it.
MEASURED, CALLS_GUESSED, ALL_GUESSED = 1.1, 1.8, 2.5


class Forecast(NamedTuple):
    cases: Sequence[Mapping[str, TokenUse]]  # by model, for each member who may lead or be the best
    most_calls: int | None
    low: float  # the ends of the range, as multiples of a case's cost
    high: float

    @property
    def usage(self) -> TokenUse:
        every = (usage for case in self.cases for usage in case.values())
        return sum(every, TokenUse()) * (1 / len(self.cases))


def forecast(setup: Setup, dry_run: DryRun, pilot: Pilot | None) -> dict[CallKey, Forecast]:
    """A forecast for each `CallKey.part`."""
    bounds = Counter[CallKey]()
    for each in setup.program.estimate(dry_run.bank):
        bounds[CallKey(each.stage, each.method, str(each.who)).part] += each.calls.most
    if pilot is None:
        guessed = _cases(setup, dry_run, dry_run.bank, {}).items()
        return {p: Forecast(cases, bounds[p], 1 / ALL_GUESSED, ALL_GUESSED) for p, cases in guessed}

    experiment, forecasts = setup.experiment, {}
    names = {name: pilot.name_for(model) for name, model in experiment.all_models.items()}
    turns = {ours: pilot.turns[theirs] for ours, theirs in names.items() if theirs in pilot.turns}
    is_sample = pilot.is_sample_of(setup)
    unlearned = experiment.bank_methods if experiment.learning and dry_run.bank is None else []
    bank = dry_run.bank or _likely_bank(experiment, pilot)
    for part, cases in _cases(setup, dry_run, bank, turns).items():
        seen = {key.member for key in pilot.usage if key[:2] == part[:2]}
        error = MEASURED if is_sample and seen and part.method not in unlearned else CALLS_GUESSED
        if any(name not in turns and names[name] not in seen for case in cases for name in case):
            error = ALL_GUESSED
        corrected = [dict(_corrected(part, case, names, pilot)) for case in cases]
        forecasts[part] = Forecast(corrected, bounds[part], *_range(pilot, part, error))
    for part, usage in _own_methods(setup, pilot).items():
        error = MEASURED if is_sample else CALLS_GUESSED
        forecasts[part] = Forecast([usage], None, *_range(pilot, part, error))
    return forecasts


def _cases(
    setup: Setup, dry_run: DryRun, bank: Sequence[Strategy] | None, turns: Mapping[str, UsualTurn]
) -> dict[CallKey, list[dict[str, TokenUse]]]:
    """Each part's usage, once for each member who may turn out to be the lead or the best."""
    team, lead = [member.name for member in setup.experiment.team], dry_run.lead or _lead(setup)
    model, estimates = TokenEstimator(setup, turns), list(setup.program.estimate(bank))
    cases: dict[CallKey, list[dict[str, TokenUse]]] = defaultdict(lambda: [{} for _ in team])
    for number, (member, best) in enumerate(zip(team, cycle(dry_run.bests or team))):
        for key, usage in model.expect(estimates, [lead or member], [best]).items():
            cases[key.part][number][key.member] = usage
    return cases


def _lead(setup: Setup) -> str | None:
    """None if training is to choose it."""
    experiment = setup.experiment
    if experiment.lead or setup.problems.train:
        return experiment.lead
    return experiment.team[(setup.bank and setup.bank.lead) or 0].name


def _range(pilot: Pilot, part: CallKey, error: float) -> tuple[float, float]:
    low, high, problems = pilot.intervals["train" if part.stage in LEARNING else "test"]
    error = max(error, MEASURED + 1 / problems)  # a bootstrap of few problems is too narrow
    return low / error, high * error


def _likely_bank(experiment: Experiment, pilot: Pilot) -> Sequence[Strategy] | None:
    """The pilot's bank if it learned as much. Otherwise a full bank of what it proposed."""
    learn = experiment.learning
    if not (learn and learn.rounds and pilot.proposed) or pilot.setup.kind == "smoke":
        return None
    if learn == pilot.setup.experiment.learning and pilot.bank:
        return pilot.bank
    proposed, size = sorted(pilot.proposed, key=lambda strategy: strategy.turns), learn.bank_size
    return [proposed[int((rank + 0.5) / size * len(proposed))] for rank in range(size)]


def _corrected(
    part: CallKey, case: Mapping[str, TokenUse], names: Mapping[str, str], pilot: Pilot
) -> Iterator[tuple[str, TokenUse]]:
    """Each model's usage, scaled by the ratio of what the pilot used to what was expected of it.

    Where one model makes all of a part's calls, the pilot may have had another in that role. The
    ratio is then that of the whole part.
    """
    keys = [key for key, usage in pilot.expected.items() if key[:2] == part[:2] and usage.calls]
    for name, usage in case.items():
        own = part._replace(member=names[name])
        like = [own] if own in keys and (len(case) > 1 or part.member) else keys
        real = sum((pilot.usage[key] for key in like if key in pilot.usage), TokenUse())
        expected = sum((pilot.expected[key] for key in like), TokenUse())
        # The 1 on each side keeps a handful of calls from counting for much.
        more = (1 + sum(pilot.calls[key] for key in like)) / (1 + expected.calls)
        usage *= more if pilot.finished else 1
        if real.input_tokens and expected.output_tokens:
            calls = expected.calls / real.calls
            read = calls * usage.input_tokens / expected.input_tokens
            written = calls * usage.output_tokens / expected.output_tokens
            usage = replace(
                real * read, calls=usage.calls, output_tokens=real.output_tokens * written
            )
        yield name, usage


def _own_methods(setup: Setup, pilot: Pilot) -> dict[CallKey, dict[str, TokenUse]]:
    """A user's method or program is taken to use as much on each problem as in the pilot."""
    experiment, parts = setup.experiment, defaultdict[CallKey, dict[str, TokenUse]](dict)
    answers = sum(setup.problems.test_sizes.values()) * experiment.evaluate.repeats
    ours = {pilot.name_for(model): name for name, model in experiment.all_models.items()}
    for key, usage in pilot.usage.items():
        name = ours.get(key.member, key.member)  # a model that was replaced keeps its name
        done = pilot.answers[key.method]
        if done and key.method in experiment.used_methods and name in experiment.all_models:
            parts[key.part][name] = usage * (pilot.calls[key] / usage.calls * answers / done)
    return parts
