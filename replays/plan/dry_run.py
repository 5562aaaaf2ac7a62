"""Running an experiment as far as borrowed replies carry it. Nothing is written or called."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import NoReturn

from ledger.texts import Content, Text
from replays.engine import Engine, Source
from replays.engine.journal import Journal
from replays.engine.live import Live
from replays.engine.scheduling import Scheduler
from replays.plan.usage import CallKey
from replays.recording.setup import Setup
from replays.reuse.index import ReplyIndex
from replays.reuse.lending import Lender
from replays.reuse.parents import Inheritance
from sat.core.events import ReplyReceived
from sat.core.pending import Pending
from sat.core.places import LEARNING, Split, Stage
from sat.core.steps import Effect, Event, R, Services
from sat.effects.ask import Ask
from sat.grading.graders import Graders
from sat.problems.problem import Problem
from sat.providers.exchange import Request
from sat.teamwork.strategy import Strategy
from sat.teamwork.task import Task


@dataclass(frozen=True)
class DryRun:
    """What can be borrowed, and what the borrowed replies settle."""

    reused: Counter[CallKey] = field(default_factory=Counter)  # by `CallKey.part`
    complete: bool = False
    bank: Sequence[Strategy] | None = None
    lead: str | None = None
    bests: Sequence[str] = ()  # each benchmark's best member, if all are known

    def covers(self, stage: Stage) -> bool:
        """Whether every reply that this stage needs can be borrowed."""
        return self.complete or (self.bank is not None and stage in LEARNING)


class ReplyCounter(Journal, Source):
    """Counts the replies that are borrowed, and keeps only the texts that may be recalled."""

    def __init__(self) -> None:
        self.reused: Counter[CallKey] = Counter()
        self._seen: set[str] = set()  # every group of methods comes to the same openings and grades
        self._certificates: dict[str, Text] = {}

    def write(self, path: str, event: Event, texts: Sequence[Content] = ()) -> None:
        if isinstance(event, ReplyReceived) and path not in self._seen:
            self.reused[CallKey(event.stage, event.place["method"], event.member).part] += 1
            if event.stage in ("opening", "grading"):
                self._seen.add(path)
            elif event.place.get("kind") == "certificate" and isinstance(texts[0], Text):
                self._certificates[path] = texts[0]

    def recall(self, path: str) -> Text | None:
        return self._certificates.get(path)


class NoPrograms(Source):
    """Only running a user's program would show which of its calls can be borrowed."""

    async def make(self, path: str, effect: Effect[R]) -> None:
        if effect.encloses:
            self.refuse()

    def refuse(self, *_: object) -> NoReturn:
        raise Pending("A dry run starts no program.")


async def dry_run(setup: Setup, inheritance: Inheritance | None, reply_index: ReplyIndex) -> DryRun:
    """With no dispatcher, a call, a user's step or a tool is pending unless it can be borrowed."""
    async with Graders() as graders:
        counter, guard, offline = ReplyCounter(), NoPrograms(), Services(None, graders)
        lender = Lender(setup.experiment.all_models, inheritance, reply_index, counter, offline)
        team = setup.team(Engine([lender, counter, guard, Live(counter, offline)], Scheduler()))
        team.open_endpoint, complete = guard.refuse, False
        with suppress(Pending):
            await setup.program.run(team)
            complete = True
    lead = team.chosen_lead.model.name if team.chosen_lead else None
    known = setup.problems.test_sizes.keys() <= team.best_members.keys()
    bests = {agent.model.name: None for agent in team.best_members.values() if known}
    return DryRun(counter.reused, complete, team.frozen_bank, lead, [*bests])


class RequestCatcher(Source):
    def __init__(self) -> None:
        self.requests: list[Request] = []

    async def make(self, path: str, effect: Effect[R]) -> None:
        if isinstance(effect, Ask):
            self.requests.append(effect.request)


async def first_request(setup: Setup) -> tuple[Problem, Request]:
    """The first member's opening on the first problem, built by the code that a run uses."""
    catcher, problems = RequestCatcher(), setup.problems
    split: Split = "train" if problems.train else "test"
    problem = next(chain(problems.train, problems.test()))
    with suppress(Pending):
        await Task(setup.team(Engine([catcher], Scheduler())), split, problem, 0).draw_openings()
    return problem, catcher.requests[0]
