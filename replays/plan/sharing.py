"""Which calls the cells of a sweep will share, going by the settings that decide them.

Where one cell needs more of the same calls than another, as with a larger bank or more repeats,
the larger buys for both. Calls that are the same only by luck, as when two rosters have the same
best member, are counted in full.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ledger.sweeps import canonical
from replays.plan.forecast import Forecast
from replays.plan.usage import CallKey
from replays.recording.record import design_of
from replays.recording.setup import Setup
from sat.core.fingerprints import twins
from sat.core.places import LEARNING
from sat.core.sameness import REQUESTS, RESULTS, Fact
from sat.problems.problem import Problem

OPENINGS_READ = ("seed", "guidance", "prompts.", "behaviour")
TOOLS_READ = ("team", "revision of tools.", "sandbox")  # members are told who has which tools


def shared_parts(
    setups: Sequence[Setup], forecasts: Sequence[Mapping[CallKey, Forecast]]
) -> set[tuple[int, CallKey]]:
    """The parts, with the number of their cell, that another cell buys."""
    alike: dict[str, list[tuple[int, CallKey]]] = defaultdict(list)
    for cell, setup in enumerate(setups if len(setups) > 1 else ()):
        facts = design_of(setup).facts
        train, test = _content(setup.problems.train), _content(setup.problems.test())
        for part in forecasts[cell]:
            problems = train, part.stage not in LEARNING and test
            alike[canonical([part[:2], problems, _deciding(setup, facts, part)])].append(
                (cell, part)
            )
    by_size = (
        sorted(each, key=lambda c: -forecasts[c[0]][c[1]].usage.calls) for each in alike.values()
    )
    return {claim for claims in by_size for claim in claims[1:]}


def _deciding(setup: Setup, facts: Mapping[str, Fact], part: CallKey) -> dict[str, object]:
    """The settings that the part's requests depend on."""
    experiment, method = setup.experiment, setup.methods.get(part.method)
    # Scores choose the lead, the bank and the best member, so they matter to whatever needs those.
    unscored = part.stage == "opening" or (method and method.needs == "nothing")
    marks = REQUESTS if unscored else RESULTS
    values = {key: fact.value for key, fact in facts.items() if fact.decides in marks}
    if part.stage != "opening":
        unread = tuple(_unread(setup, part))
        return {key: value for key, value in values.items() if not key.startswith(unread)}
    # Openings go by the member's own settings, whatever it is called and whoever its teammates are.
    own, seat = f"team.{part.member}.", [m.name for m in experiment.team].index(part.member)
    read = (*OPENINGS_READ, *(TOOLS_READ if experiment.used_tools else ()))
    return {
        "twin": twins([member.model_dump() for member in experiment.team])[seat],
        **{key: value for key, value in values.items() if key.startswith(read)},
        **{f"member.{key.removeprefix(own)}": values[key] for key in values if key.startswith(own)},
    }


def _unread(setup: Setup, part: CallKey) -> Iterator[str]:
    """Prefixes of the settings that change only how many calls the part makes, if anything."""
    method, learn = setup.methods.get(part.method), setup.experiment.learning
    yield from ("benchmarks", "evaluate.repeats")
    if part.stage != "grading":
        yield "evaluate.methods"
    if part.stage != "demonstrability":
        yield "demonstrability"
    if part.method in setup.experiment.used_methods:
        return
    yield "revision of methods."
    if method and method.needs != "bank":
        yield from ("learn", "contents of", "evaluate.stop_when", "evaluate.skip_when")
    if part.stage in ("deployment", *LEARNING):
        yield from (
            "learn.bank_size",
            "evaluate.samples",
            "evaluate.stop_when",
            "evaluate.skip_when",
        )
        if not (learn and learn.objective == "demonstrable"):
            yield "judge"


def _content(problems: Iterable[Problem]) -> int:
    """The same in any order, and under any benchmark's name."""
    return sum(hash((p.asked, p.answer_format, p.gold, p.grader)) for p in problems)
