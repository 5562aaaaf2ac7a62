"""Everything that a run starts from."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field

from replays.programs.command import recorded_command
from replays.reuse.edits import Edits
from sat import prompts
from sat.banks import Bank
from sat.core.code import Code
from sat.core.events import RunKind, Switches
from sat.core.program import Program
from sat.core.steps import Steps
from sat.experiment.spec import Experiment
from sat.experiment.sweeps import Combination
from sat.grading.own import GraderCode
from sat.labelling import LabellingProgram, Reading
from sat.methods.catalog import BUILT_IN, Description
from sat.problems.problem import Problems
from sat.procedure import ExperimentProgram
from sat.providers.exchange import ToolDefinition
from sat.questions import QuestionsProgram
from sat.teamwork.task import Task
from sat.teamwork.team import ModelEndpoint, Team
from sat.tools.tool import Tool


@dataclass(frozen=True)
class OwnCode:
    """The user's code, by the names in the experiment. A ledger holds only its revisions."""

    methods: Mapping[str, Code] = field(default_factory=dict)
    graders: Mapping[str, GraderCode] = field(default_factory=dict)
    tools: Mapping[str, Sequence[Tool]] = field(default_factory=dict)

    @property
    def revisions(self) -> dict[str, str]:
        return {
            **{f"methods.{name}": code.revision for name, code in self.methods.items()},
            **{f"graders.{name}": code.revision for name, code in self.graders.items()},
            **{f"tools.{name}": tool.revision for name, tool in self.tools_by_call.items()},
        }

    @property
    def definitions(self) -> dict[str, list[ToolDefinition]]:
        return {name: [tool.definition for tool in tools] for name, tools in self.tools.items()}

    @property
    def tools_by_call(self) -> dict[str, Tool]:
        return {tool.definition.name: tool for tools in self.tools.values() for tool in tools}


@dataclass(frozen=True)
class Setup:
    """The same, whether it comes from the user's files or from a run's first events."""

    experiment: Experiment
    prompts: Mapping[str, str]
    problems: Problems
    bank: Bank | None = None  # one that is loaded
    starting_bank: Bank | None = None
    tools: Mapping[str, Sequence[ToolDefinition]] = field(default_factory=dict)
    code: OwnCode = field(default_factory=OwnCode)
    switches: Switches = field(default_factory=Switches)
    kind: RunKind = "experiment"
    about: str | None = None  # the experiment that a question is put to
    cell: Combination | None = None
    edits: Edits = field(default_factory=Edits)
    read_by_earlier_rules: bool = False
    reading: Reading | None = None  # what a labelling has in place of problems

    @property
    def title(self) -> str:
        """The name that the user gave: the run's, or its sweep's."""
        return self.cell.sweep if self.cell else self.experiment.name

    @property
    def methods(self) -> dict[str, Description]:
        known = BUILT_IN.copy()
        for name in self.experiment.used_methods:
            code = self.code.methods.get(name)
            known[name] = Description(
                code.function if code else recorded_command(name), openings="read"
            )
        return {n: known[n].under(self.experiment) for n in self.experiment.evaluate.methods}

    @property
    def program(self) -> Program:
        if self.reading:
            return LabellingProgram(self.experiment.team[0], self.reading)
        kind = QuestionsProgram if self.kind == "questions" else ExperimentProgram
        return kind(self.experiment, self.problems, self.methods, self.bank, self.starting_bank)

    def team(self, steps: Steps) -> Team:
        # A run recorded before a prompt existed never needs it, but a fork of that run may.
        templates = prompts.Prompts({**prompts.defaults(), **self.prompts})
        code = self.code.tools_by_call, self.code.graders
        rules = self.switches, self.read_by_earlier_rules
        return Team(self.experiment, templates, steps, *rules, self.tools, *code, _endpoint)


def _endpoint(task: Task) -> AbstractAsyncContextManager[ModelEndpoint]:
    from replays.programs.endpoint import open_endpoint  # its server is slow to import

    return open_endpoint(task)
