"""A whole experiment: choose the lead, learn a bank, answer the test problems, ask the panel."""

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
from sat.methods.demonstrability import ask_panel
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
    loaded_bank: Bank | None  # from `evaluate.bank`: used as it is, with no learning
    starting_bank: Bank | None  # from `learn.start_from`

    @property
    def models(self) -> list[Model]:
        return self.experiment.used_models

    @property
    def starting_strategies(self) -> Sequence[Strategy]:
        return self.starting_bank.strategies if self.starting_bank else ()

    def estimate(self, learned: Sequence[Strategy] | None = None) -> Iterator[CallEstimate]:
        bank = self.loaded_bank.strategies if self.loaded_bank else learned
        starting = self.starting_strategies
        return experiment_calls(self.experiment, self.problems, self.methods, bank, starting)

    async def run(self, team: Team) -> None:
        await Procedure(team, self).run()


class Procedure:
    def __init__(self, team: Team, program: ExperimentProgram) -> None:
        self.team = team
        self.steps = team.steps
        self.experiment = team.experiment
        self.problems = program.problems
        self.program = program
        self.evaluation = Evaluation(
            team, program.problems, program.methods, program.starting_strategies
        )

    async def run(self) -> None:
        """Run every step that can run. Raises `Pending` at the end if any could not."""
        await in_turn(stage() for stage in (self.learn_and_answer, self.ask_panel))

    async def learn_and_answer(self) -> None:
        """These run at the same time, so methods that need no lead or bank can start at once."""
        await self.steps.together(stage() for stage in (self.prepare_team, self.evaluation.run))

    async def prepare_team(self) -> None:
        """Choose the lead, then learn or load the bank, and freeze it."""
        try:
            if self.experiment.lead:  # a named lead need not wait for the training openings
                self.choose_lead([])
            training = await self.steps.together(
                Task(self.team, "train", problem, 0).draw_openings()
                for problem in self.problems.train
            )
            if not self.experiment.lead:
                self.choose_lead(training)
            await self.freeze_bank(training)
        finally:
            self.evaluation.stop_waiting_for("lead", "bank")

    def choose_lead(self, training: Sequence[Task]) -> None:
        agents, loaded = self.team.agents, self.program.loaded_bank
        correct = Counter(name for task in training for name in task.right_members())
        rule: Literal["experiment", "training", "bank", "roster"]
        if named := [agent for agent in agents if agent.model.name == self.experiment.lead]:
            lead, rule = named[0], "experiment"
        elif training:
            lead, rule = self.team.most_accurate(correct), "training"
        elif loaded and loaded.lead is not None:
            lead, rule = agents[loaded.lead], "bank"
        else:
            lead, rule = agents[0], "roster"
        self.steps.note("lead", LeadChosen(member=lead.model.name, correct=correct, rule=rule))
        self.team.chosen_lead = lead
        self.evaluation.stop_waiting_for("lead")

    async def freeze_bank(self, training: Sequence[Task]) -> None:
        """Record the bank, with the hashes of all the problems that it was learned on."""
        program, settings = self.program, self.experiment.learning
        if loaded := program.loaded_bank:
            bank, learned_on = list(loaded.strategies), list(loaded.training)
        elif settings:
            bank = await Learner(self.team, training, settings, program.starting_strategies).learn()
            learned_on = sorted(problem.content_hash for problem in self.problems.train)
            if program.starting_bank:
                learned_on = sorted({*learned_on, *program.starting_bank.training})
        else:
            return
        frozen = BankFrozen(
            strategies=[
                Banked(strategy=s, definition=s.describe(self.team.prompts), turns=s.turns)
                for s in bank
            ],
            learned=not loaded,
            roster_size=len(self.team.agents),
            lead=self.team.lead.number,
            training=learned_on,
        )
        self.steps.note("bank", frozen)
        self.team.frozen_bank = bank

    async def ask_panel(self) -> None:
        if self.experiment.panel:
            await self.steps.each(self.problems.test(), partial(ask_panel, self.team))
