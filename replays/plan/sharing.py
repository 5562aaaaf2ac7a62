"""Which of a sweep's calls its cells will share, worked out from their settings.

Cells share calls whose requests follow from the same settings. Where one only needs more of them
than another, as with a larger bank or more repeats, the larger holds the smaller. What is shared
only by luck, such as two rosters' having one best member, is counted in full.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ledger.sweeps import canonical
from replays.recording.setup import Setup
from sat.core.fingerprints import twins
from sat.core.places import LEARNING
from sat.estimates.calls import CallEstimate, exactly
from sat.experiment.changes import result_settings
from sat.problems.problem import Problem
from sat.teamwork.strategy import Strategy


def divide(
    setups: Sequence[Setup], banks: Sequence[Sequence[Strategy] | None]
) -> list[tuple[list[CallEstimate], list[CallEstimate]]]:
    """For each cell, the calls that it buys, and those that another cell buys for it."""
    claims: dict[str, dict[int, list[CallEstimate]]] = defaultdict(lambda: defaultdict(list))
    for cell, (setup, bank) in enumerate(zip(setups, banks, strict=True)):
        for key, demand in _keyed(setup, bank):
            claims[key][cell].append(demand)
    shares: list[tuple[list[CallEstimate], list[CallEstimate]]] = [([], []) for _ in setups]
    for by_cell in claims.values():
        buyer = max(by_cell, key=lambda cell: _size(by_cell[cell]))
        for cell, demands in by_cell.items():
            shares[cell][cell != buyer].extend(demands)
    return shares


def _size(demands: Sequence[CallEstimate]) -> tuple[int, float]:
    return sum(d.calls.most for d in demands), sum(d.calls.likely for d in demands)


def _keyed(setup: Setup, bank: Sequence[Strategy] | None) -> Iterator[tuple[str, CallEstimate]]:
    """Each demand, with all that decides its requests. Openings go by member, not by roster."""
    experiment = setup.experiment
    settings = result_settings(experiment, moved=False)
    common = [experiment.seed, experiment.guidance, setup.prompts, _content(setup.problems.train)]
    tests = _content(setup.problems.test())
    for demand in setup.program.estimate(bank):
        if demand.stage != "opening":
            decisive = _decisive(setup, settings, demand)
            yield canonical([common, demand.stage not in LEARNING and tests, decisive]), demand
            continue
        each = exactly(demand.calls.most // len(experiment.team))
        for member, twin in zip(settings["team"], twins(settings["team"]), strict=True):
            own = demand._replace(
                who=[member["name"]], calls=each, method=f"member:{member['name']}"
            )
            yield canonical([common, tests, member | {"name": twin}]), own


def _decisive(setup: Setup, settings: dict[str, Any], demand: CallEstimate) -> list[Any]:
    method, learn = setup.methods.get(demand.method), settings["learn"] or {}
    banked = method is None or method.needs == "bank"
    pooled = demand.stage in ("judging", "demonstrability")
    judged = demand.stage == "judging" or (banked and learn.get("objective") == "demonstrable")
    jobs = [
        *(demand.who if demand.who and pooled else ()),
        learn.get("reflector") if banked else None,
        settings["judge"]["model"] if judged else None,
    ]
    return [
        demand.stage,
        demand.method,
        settings["team"],
        [model for model in settings["models"] if model["name"] in jobs],
        (banked or (method and method.needs == "lead")) and settings["lead"],
        (banked or (method and method.openings == "conversation"))
        and settings["evaluate"]["openings"],
        banked and [learn | {"bank_size": None}, setup.bank and setup.bank.to_toml()],
        judged and settings["judge"],
        banked and _grading(settings),
        demand.stage == "grading" and settings["evaluate"]["methods"],
        pooled and [learn, settings["evaluate"] | {"methods": None, "repeats": None}, jobs],
    ]


def _grading(settings: dict[str, Any]) -> list[Any]:
    """The user's own graders, which steer learning too, and any models that they ask."""
    graders = settings["graders"]
    asked = [grader.get("model") for grader in graders.values() if isinstance(grader, dict)]
    return [graders, [model for model in settings["models"] if model["name"] in asked]]


def _content(problems: Iterable[Problem]) -> int:
    """In any order, and under any benchmark's name."""
    return sum(hash((p.statement, p.answer_format, repr(p.gold), p.grader)) for p in problems)
