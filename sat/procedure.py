"""A whole experiment, from the openings to the panel. Start reading here."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from sat.banks import Bank
from sat.core.events import Banked, BankFrozen, LeadChosen
from sat.core.pending import in_turn
from sat.estimates.calls import CallEstimate
from sat.estimates.experiment import experiment_calls
from sat.evaluation import Evaluation
from sat.experiment.spec import Experiment
from sat.learning.evolution import Learner
from sat.methods.catalog import Description
from sat.methods.demonstrability import hear_panel
from sat.problems.problem import Problems
from sat.providers.model import Model
from sat.teamwork.strategy import Strategy
from sat.teamwork.task import Task
from sat.teamwork.team import Team


@dataclass(frozen=True)
class ExperimentProgram:
    experiment: Experiment
    problems: Problems
    methods: Mapping[str, Description]
    loaded: Bank | None  # a bank to deploy, in place of learning one
    starting: Bank | None  # a bank that learning goes on from

    @property
    def models(self) -> list[Model]:
        return self.experiment.used_models

    def estimate(self, learned: Sequence[Strategy] | None = None) -> Iterator[CallEstimate]:
        bank = self.loaded.strategies if self.loaded else learned
        start = self.starting.strategies if self.starting else ()
        return experiment_calls(self.experiment, self.problems, self.methods, bank, start)

    async def run(self, team: Team) -> None:
        await Procedure(team, self).run()


class Procedure:
    def __init__(self, team: Team, program: ExperimentProgram) -> None:
        self.team = team
        self.steps = team.steps
        self.experiment = team.experiment
        self.problems = program.problems
        self.loaded, self.starting = program.loaded, program.starting
        self.evaluation = Evaluation(team, program.problems, program.methods, self.starting)

    async def run(self) -> None:
        """Do all that can be done. Raises `Pending` at the end if any step has no outcome."""
        await in_turn(stage() for stage in (self.learn_and_answer, self.hear_panel))

    async def learn_and_answer(self) -> None:
        """Methods that need nothing from training do not wait for it."""
        await self.steps.together(stage() for stage in (self.prepare_team, self.evaluation.run))

    async def prepare_team(self) -> None:
        """Choose the lead, then learn or load the bank, and freeze it."""
        try:
            if self.experiment.lead:  # so that nothing waits for the training openings
                self.choose_lead([])
            training = await self.steps.together(
                Task(self.team, "train", problem, 0).draw_openings()
                for problem in self.problems.train
            )
            if not self.experiment.lead:
                self.choose_lead(training)
            await self.freeze_bank(training)
        finally:
            self.evaluation.settle("lead", "bank")

    def choose_lead(self, training: Sequence[Task]) -> None:
        agents = self.team.agents
        correct = Counter(name for task in training for name in task.right_members())
        rule: Literal["experiment", "training", "bank", "roster"]
        if named := [agent for agent in agents if agent.model.name == self.experiment.lead]:
            lead, rule = named[0], "experiment"
        elif training:
            lead, rule = self.team.most_accurate(correct), "training"
        elif self.loaded and self.loaded.lead is not None:
            lead, rule = agents[self.loaded.lead], "bank"
        else:
            lead, rule = agents[0], "roster"
        self.steps.note("lead", LeadChosen(member=lead.model.name, correct=correct, rule=rule))
        self.team.chosen_lead = lead
        self.evaluation.settle("lead")

    async def freeze_bank(self, training: Sequence[Task]) -> None:
        if self.loaded:
            bank, seen = list(self.loaded.strategies), list(self.loaded.training)
        elif self.experiment.learning:
            start, seen = [], [problem.content_hash for problem in self.problems.train]
            if self.starting:
                start, seen = [*self.starting.strategies], [*{*seen, *self.starting.training}]
            bank = await Learner(self.team, training, self.experiment.learning, start).learn()
            seen.sort()
        else:
            return
        frozen = BankFrozen(
            strategies=[
                Banked(strategy=s, definition=s.describe(self.team.prompts), turns=s.turns)
                for s in bank
            ],
            learned=not self.loaded,
            roster_size=len(self.team.agents),
            lead=self.team.lead.number,
            training=seen,
        )
        self.steps.note("bank", frozen)
        self.team.frozen_bank = bank

    async def hear_panel(self) -> None:
        if self.experiment.panel:
            await self.steps.each(self.problems.test(), partial(hear_panel, self.team))
