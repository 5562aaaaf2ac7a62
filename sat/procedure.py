"""A whole experiment, from the openings to the panel. Start reading here."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Literal, Protocol

from ledger.errors import BadInput
from sat.banks import Bank
from sat.benchmarks.problem import Problem
from sat.events import AnswerGiven, Banked, BankFrozen, BestMemberChosen, LeadChosen, RunFinished
from sat.experiment.spec import SMOKE
from sat.learning.evolution import Learner
from sat.methods import Method, Task, Turn, baselines, deployment, judge
from sat.methods.demonstrability import Panel
from sat.methods.smoke import smoke
from sat.providers.exchange import Pending
from sat.steps import problem_path, segment
from sat.teamwork.team import Agent, Team

Sitting = tuple[Problem, int]  # a problem, and which repeat of it
KEPT_OPENING_CHARS = 10_000_000


class Problems(Protocol):
    @property
    def train(self) -> Sequence[Problem]: ...
    @property
    def test_sizes(self) -> Mapping[str, int]: ...
    def test(self) -> Iterator[Problem]: ...


class Procedure:
    def __init__(
        self, team: Team, problems: Problems, loaded: Bank | None, own: Mapping[str, Method]
    ) -> None:
        self.team = team
        self.steps = team.steps
        self.experiment = team.experiment
        self.problems = problems
        self.loaded = loaded
        self.panel = Panel(team)
        self._opened: dict[Sitting, Task] = {}
        self._room = KEPT_OPENING_CHARS
        self.methods: dict[str, Method] = {
            "sat": self.sat,
            "initial": baselines.initial,
            "vote": baselines.member_vote,
            "debate": baselines.debate,
            "mixture": baselines.mixture,
            "self_consistency": baselines.self_consistency,
            "self_reflection": baselines.self_reflection,
            "linearized": deployment.linearized,
            "homogeneous": deployment.homogeneous,
            SMOKE: smoke,
            **own,
        }

    async def run(self) -> None:
        """Do all that can be done. Raises `Pending` at the end if any step has no outcome."""
        unfinished: list[Pending] = []  # an outage in one stage spares what does not depend on it
        with _setting_aside(unfinished):
            stages = (self.prepare_team, self.open_test_problems)
            await self.steps.together(stage() for stage in stages)
        with _setting_aside(unfinished):
            await self.steps.each(self.sittings(), self.answer)
        if self.experiment.panel:
            await self.steps.each(self.problems.test(), self.panel.hear)
        if unfinished:
            raise unfinished[0]
        self.steps.note("finish", RunFinished())

    async def prepare_team(self) -> None:
        """Choose the lead, then learn or load the bank, and freeze it."""
        if self.experiment.lead:  # so that test problems need not wait for the training openings
            self.choose_lead([])
        training = await self.steps.together(
            self.open("train", (problem, 0)) for problem in self.problems.train
        )
        if not self.experiment.lead:
            self.choose_lead(training)

        if self.loaded:
            bank, seen = list(self.loaded.strategies), list(self.loaded.training)
        elif self.experiment.learning:
            bank = await Learner(self.team, training, self.experiment.learning).learn()
            seen = sorted(problem.content_hash for problem in self.problems.train)
        else:
            return
        frozen = BankFrozen(
            strategies=[Banked(strategy=s, definition=s.describe(), turns=s.turns) for s in bank],
            learned=not self.loaded,
            roster_size=len(self.team.agents),
            lead=self.team.lead.number,
            training=seen,
        )
        self.steps.note("bank", frozen)
        self.team.frozen_bank = bank

    def choose_lead(self, training: Sequence[Task]) -> None:
        agents = self.team.agents
        correct = Counter(name for task in training for name in _right_members(task))
        rule: Literal["experiment", "training", "bank", "roster"]
        if self.experiment.lead:
            lead, rule = (
                next(a for a in agents if a.model.name == self.experiment.lead),
                "experiment",
            )
        elif training:
            lead, rule = self.most_accurate(correct), "training"
        elif self.loaded and self.loaded.lead is not None:
            lead, rule = agents[self.loaded.lead], "bank"
        else:
            lead, rule = agents[0], "roster"
        self.steps.note("lead", LeadChosen(member=lead.model.name, correct=correct, rule=rule))
        self.team.chosen_lead = lead

    async def open_test_problems(self) -> None:
        """Draw the test openings. A benchmark's best member is named once it has them all."""
        repeats = self.experiment.evaluate.repeats
        missing = {name: size * repeats for name, size in self.problems.test_sizes.items()}
        correct: dict[str, Counter[str]] = defaultdict(Counter)

        async def count(sitting: Sitting) -> None:
            task, benchmark = await self.open("test", sitting), sitting[0].benchmark
            correct[benchmark].update(_right_members(task))
            self._keep(sitting, task)
            missing[benchmark] -= 1
            if not missing[benchmark]:
                best = self.team.best_members[benchmark] = self.most_accurate(correct[benchmark])
                chosen = BestMemberChosen(
                    benchmark=benchmark, member=best.model.name, correct=correct[benchmark]
                )
                self.steps.note(f"best_member/{segment(benchmark)}", chosen)

        await self.steps.each(self.sittings(), count)

    async def answer(self, sitting: Sitting) -> None:
        """Every method answers one problem."""
        task = self._opened.pop(sitting, None) or await self.open("test", sitting)
        await self.steps.together(
            self.apply(self.methods[name], task.within(name, "deployment"))
            for name in self.experiment.evaluate.methods
        )

    async def apply(self, method: Method, task: Task) -> None:
        turn = await method(task)
        if not isinstance(turn, Turn):
            raise BadInput(f"The method at {task.path} must return the Turn that holds its answer.")
        reason = "no_answer" if turn.finish == "stop" else turn.finish
        given = AnswerGiven(
            turn=turn.path,
            answer=turn.answer,
            correct=turn.correct,
            unanswered_reason=reason if turn.answer is None else None,
        )
        self.steps.note(task.path, given)

    async def sat(self, task: Task) -> Turn:
        pool = await deployment.certificates(task)
        self.panel.draw_pair(task, pool)
        return await judge(task, pool)

    async def open(self, split: Literal["train", "test"], sitting: Sitting) -> Task:
        """A problem with its designated openings: each member's answer on its own."""
        problem, repeat = sitting
        task = Task.on(
            self.team, problem, f"{problem_path(split, problem)}/repeat{repeat}", "opening"
        )
        task.openings = await task.open(task.agents)
        task.stage = "learning" if split == "train" else "deployment"
        return task

    def sittings(self) -> Iterator[Sitting]:
        for repeat in range(self.experiment.evaluate.repeats):
            for problem in self.problems.test():
                yield problem, repeat

    def most_accurate(self, correct: Counter[str]) -> Agent:
        """Ties go to roster order."""
        return max(self.team.agents, key=lambda agent: correct[agent.model.name])

    def _keep(self, sitting: Sitting, task: Task) -> None:
        """Openings that find no room here are read back from the record, so memory stays flat."""
        self._room -= sum(len(turn.text) + len(task.statement) + 1000 for turn in task.openings)
        if self._room > 0:
            self._opened[sitting] = task


def _right_members(task: Task) -> list[str]:
    return [opening.agent.model.name for opening in task.openings if opening.correct]


@contextmanager
def _setting_aside(unfinished: list[Pending]) -> Iterator[None]:
    try:
        yield
    except Pending as pending:
        unfinished.append(pending)
