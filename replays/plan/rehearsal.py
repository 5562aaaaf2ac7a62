"""Running an experiment as far as borrowed replies carry it, writing and calling nothing."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from ledger.texts import Content, Text
from replays.engine import Engine, Source
from replays.engine.journal import Journal
from replays.engine.live import Live
from replays.engine.scheduling import Scheduler
from replays.recording.setup import Setup
from replays.recording.wording import keeping_wording
from replays.reuse.lending import Lender
from replays.reuse.library import Library
from replays.reuse.parents import Inheritance
from sat.core.events import ReplyReceived
from sat.core.pending import Pending
from sat.core.places import LEARNING, Stage
from sat.core.steps import Event, Services
from sat.grading.graders import Graders
from sat.teamwork.strategy import Strategy


@dataclass(frozen=True)
class Reuse:
    calls: Mapping[tuple[Stage, str], int]  # by stage and method
    bank: Sequence[Strategy] | None = None
    complete: bool = False
    lead: str | None = None  # like the bank, if the borrowed replies settle it
    best_members: Mapping[str, str] = field(default_factory=dict)  # by benchmark; all or none

    def settles(self, stage: Stage) -> bool:
        """Whether there is a lender for every reply that this stage needs."""
        return self.complete or (self.bank is not None and stage in LEARNING)


class Counting(Journal, Source):
    """Counts the replies that are borrowed, and keeps only the texts that may be recalled."""

    def __init__(self) -> None:
        self.calls: Counter[tuple[Stage, str]] = Counter()
        self.openings: dict[str, str] = {}  # their members, by path
        self._grades: set[str] = set()
        self._texts: dict[str, Text] = {}

    def write(self, path: str, event: Event, texts: Sequence[Content] = ()) -> None:
        # Each group of methods comes to the openings, and they are bought once.
        if (
            isinstance(event, ReplyReceived)
            and path not in self.openings
            and path not in self._grades
        ):
            self.calls[event.stage, event.place["method"]] += 1
            if event.stage == "opening":
                self.openings[path] = event.member
            elif event.stage == "grading":
                self._grades.add(path)
            elif event.place.get("kind") == "certificate":
                assert isinstance(texts[0], Text)
                self._texts[path] = texts[0]

    def recall(self, path: str) -> Text | None:
        return self._texts.get(path)


async def rehearse(setup: Setup, inheritance: Inheritance | None, library: Library) -> Reuse:
    async with Graders() as graders:
        journal, offline = Counting(), Services(None, graders)
        lender = Lender(setup.experiment.all_models, inheritance, library, journal, offline)
        engine = Engine([lender, journal, Live(journal, offline)], Scheduler())
        setup = keeping_wording(inheritance.setup, setup) if inheritance else setup
        team, complete = setup.team(engine), False
        with suppress(Pending):
            await setup.program.run(team)
            complete = True
    if setup.cell:  # cells share their openings member by member
        del journal.calls["opening", "opening"]
        journal.calls.update(("opening", f"member:{name}") for name in journal.openings.values())
    benchmarks = setup.problems.test_sizes
    lead = team.chosen_lead.model.name if team.chosen_lead else None
    settled = benchmarks.keys() <= team.best_members.keys()
    best = {b: team.best_members[b].model.name for b in benchmarks if settled}
    return Reuse(journal.calls, team.frozen_bank, complete, lead, best)
