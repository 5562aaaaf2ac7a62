"""The traffic that an experiment is likely to make, and how sure that is.

The method gives its shape. Where there is a pilot, each figure is then multiplied by how far the
same reckoning would have been out for the pilot, which corrects all of the guesses at once.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import cycle, islice
from typing import Literal, NamedTuple

from replays.plan.pilot import Pilot
from replays.plan.ranking import DRAWS, openings_of, winners
from replays.plan.rehearsal import Reuse
from replays.plan.traffic import Traffic, Workload, expected_traffic
from replays.recording.setup import Setup
from sat.core.places import LEARNING, Split
from sat.experiment.spec import Learn
from sat.teamwork.strategy import Strategy

Doubt = Literal["lengths", "calls", "bank", "train", "test", "unforeseen"]
# Standard errors, as shares of a cost. The pilot gives those of its `train` and `test` problems.
GUESSED_LENGTHS, GUESSED_CALLS, GUESSED_BANK, UNFORESEEN = 0.55, 0.2, 0.16, 0.04


class Forecast(NamedTuple):
    load: Workload
    traffic: Traffic
    errors: Mapping[Doubt, float]  # forecasts with a doubt in common err together


class Scenario(NamedTuple):
    """The run as it goes with one member as the lead, and one as the best."""

    chance: float
    forecasts: list[Forecast]


def scenarios(setup: Setup, reuse: Reuse, pilot: Pilot | None) -> list[Scenario]:
    if pilot is None:
        guessed = expected_traffic(setup, reuse.bank, {}).items()
        return [Scenario(1, [Forecast(*each, {"lengths": GUESSED_LENGTHS}) for each in guessed])]
    experiment, team, sizes = setup.experiment, setup.experiment.team, setup.problems.test_sizes
    by_best = {name for name, method in setup.methods.items() if method.needs == "best_member"}
    settled = reuse.lead or _given_lead(setup)

    @cache
    def forecasts(member: str) -> list[Forecast]:
        return list(_calibrated(setup, reuse.bank, pilot, settled or member, member))

    def as_best(member: str) -> Iterator[Forecast]:
        """It stands in on any benchmark whose best member is not settled."""
        for benchmark, size in sizes.items():
            for each in forecasts(reuse.best_members.get(benchmark, member)):
                if each.load.method in by_best:
                    yield each._replace(traffic=each.traffic * (size / sum(sizes.values())))

    largest = max(sizes, key=sizes.__getitem__)
    tests = (each for each in setup.problems.test() if each.benchmark == largest) if by_best else ()
    rankings = winners(
        [pilot.results.get(pilot.namesake(member) or "", {}) for member in team],
        [openings_of(setup.problems.train), openings_of(tests, experiment.evaluate.repeats)],
        repeated=pilot.lends_to(experiment),
    )
    pairs = Counter[tuple[str, str]]()
    for (on_training, on_test), count in rankings.items():
        lead = settled or team[on_training].name
        pairs[lead, team[on_test].name if by_best else lead] += count
    return [
        Scenario(
            count / DRAWS,
            [
                *(each for each in forecasts(lead) if each.load.method not in by_best),
                *as_best(best),
            ],
        )
        for (lead, best), count in pairs.items()
    ]


def _calibrated(
    setup: Setup, bank: Sequence[Strategy] | None, pilot: Pilot, lead: str, best: str
) -> Iterator[Forecast]:
    ours, theirs = setup.experiment, pilot.setup.experiment
    names = {name: pilot.namesake(model) for name, model in ours.all_models.items()}
    measured = pilot.lengths()
    lengths = {name: measured[twin] for name, twin in names.items() if twin in measured}
    reckoned = expected_traffic(pilot.as_it_went(), pilot.bank or None, measured)

    # It is reckoned under the pilot's rule for stopping, and then scaled to its own.
    share, evaluate = pilot.bank_share(ours.evaluate), ours.evaluate
    if share:
        share /= pilot.bank_share(theirs.evaluate) or 1
        rule = theirs.evaluate.model_dump(include={"stop_when_agreed", "stop_when_ahead"})
        evaluate = evaluate.model_copy(update=rule)
    alike = ours.model_copy(update={"lead": lead, "evaluate": evaluate})
    unlearned = bank is None and ours.learning
    bank = bank or _likely_bank(ours.learning, pilot)

    for load, traffic in expected_traffic(replace(setup, experiment=alike), bank, lengths).items():
        twin = load._replace(member=names[load.member] or "")
        if load.stage == "selection" and not pilot.calls[twin]:  # its trials are like learning's
            twin = twin._replace(stage="learning")
        line = [each for each in reckoned if each[:2] == twin[:2] and reckoned[each].calls]
        calls = _more_calls(pilot, reckoned, [twin] if twin in line else line)
        needs = setup.methods[load.method].needs if load.method in setup.methods else None
        if needs == "best_member":
            calls = len(ours.team) * (load.member == best)
        elif needs == "bank" and load.stage == "deployment":
            calls *= share or 1
        evidence = [each for each in line if each in pilot.traffic]
        traffic = _corrected(
            traffic, calls, pilot, reckoned, [twin] if twin in evidence else evidence
        )
        split: Split = "train" if load.stage in LEARNING else "test"
        errors: dict[Doubt, float] = {
            split: pilot.error(split),
            "lengths": 0 if load.member in lengths or twin in evidence else GUESSED_LENGTHS,
            "calls": 0 if evidence and pilot.whole else GUESSED_CALLS,
            "bank": GUESSED_BANK if unlearned and needs == "bank" else 0,
            "unforeseen": UNFORESEEN,
        }
        yield Forecast(load, traffic, errors)


def _given_lead(setup: Setup) -> str | None:
    """None if training is to choose it."""
    experiment = setup.experiment
    if experiment.lead or setup.problems.train:
        return experiment.lead
    return experiment.team[(setup.bank and setup.bank.lead) or 0].name


def _more_calls(
    pilot: Pilot, reckoned: Mapping[Workload, Traffic], loads: Sequence[Workload]
) -> float:
    """How many times as many calls as reckoned the pilot made. A handful says little."""
    if not pilot.whole:
        return 1
    return (1 + sum(pilot.calls[load] for load in loads)) / (
        1 + sum(reckoned[load].calls for load in loads)
    )


def _corrected(
    traffic: Traffic,
    calls: float,
    pilot: Pilot,
    reckoned: Mapping[Workload, Traffic],
    loads: Sequence[Workload],
) -> Traffic:
    real = sum((pilot.traffic[load] for load in loads), Traffic())
    guessed = sum((reckoned[load] for load in loads), Traffic())

    def scaled(tokens: float, real_tokens: float, guessed_tokens: float) -> float:
        longer = (
            (real_tokens / real.calls) / (guessed_tokens / guessed.calls) if guessed_tokens else 1
        )
        return tokens * calls * longer

    input_tokens = scaled(traffic.input_tokens, real.input_tokens, guessed.input_tokens)
    cache = real if real.input_tokens else traffic
    return Traffic(
        calls=traffic.calls * calls,
        input_tokens=input_tokens,
        cached_tokens=input_tokens * cache.cached_tokens / (cache.input_tokens or 1),
        cache_write_tokens=input_tokens * cache.cache_write_tokens / (cache.input_tokens or 1),
        output_tokens=scaled(traffic.output_tokens, real.output_tokens, guessed.output_tokens),
    )


def _likely_bank(learn: Learn | None, pilot: Pilot) -> Sequence[Strategy] | None:
    """Strategies like the pilot's, and as many more as more candidates would yield."""
    theirs = pilot.setup.experiment.learning
    if not (learn and theirs) or pilot.setup.kind == "smoke" or not pilot.bank:
        return None
    candidates = [each.size * each.rounds * each.candidates for each in (learn, theirs)]
    bank = pilot.bank
    size = round(len(bank) * (1 + candidates[0]) / (1 + candidates[1]))
    size = learn.bank_size if len(bank) == theirs.bank_size else min(max(size, 1), learn.bank_size)
    if candidates[0] <= candidates[1] or not pilot.mutations:
        return list(islice(cycle(bank), size))
    # Picks made on a few problems say little, so all that was proposed counts, short to long.
    # Among more rivals, the initial strategy is seldom picked.
    likely = [*pilot.mutations, *(strategy for strategy in bank if strategy.name != "initial")]
    likely.sort(key=lambda strategy: strategy.turns)
    return [likely[int((rank + 0.5) / size * len(likely))] for rank in range(size)]
