"""The team: its members, and the lead, bank and best members once a run has chosen them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from itertools import starmap
from typing import Any, NamedTuple, Protocol, get_args

from sat.core.draws import draw
from sat.core.events import Switches
from sat.core.fingerprints import model_identity, twins
from sat.core.messages import Message
from sat.core.pending import Unsettled
from sat.core.places import Stage, segment
from sat.core.steps import Steps
from sat.experiment.spec import Experiment
from sat.grading.own import GraderCode
from sat.prompts import Prompts, join
from sat.providers.exchange import ToolDefinition
from sat.providers.model import Model
from sat.teamwork.strategy import Strategy
from sat.tools.tool import Tool


class Agent(NamedTuple):
    """A seat on the roster, and the model that fills it."""

    number: int
    name: str  # what its teammates call it
    key: str  # what paths call it
    twin: int  # how many earlier seats have the same model
    model: Model
    tools: tuple[ToolDefinition, ...] = ()
    who_has_tools: str = ""  # the sentences of its system prompt that list everyone's tools


class ModelEndpoint(Protocol):
    """Where a user's own client of OpenAI's protocol reaches the experiment's models."""

    @property
    def base_url(self) -> str: ...

    @property
    def api_key(self) -> str: ...


def _seeds(experiment: Experiment) -> dict[Stage, int]:
    """Each stage's seed. `learn.seed` is mixed with the run's, so two runs' seeds still differ."""
    seeds = dict.fromkeys(get_args(Stage), seed := experiment.seed)
    if experiment.learn and experiment.learn.seed not in (None, seed):
        seeds["learning"] = seeds["selection"] = draw(seed, f"learn/{experiment.learn.seed}")
    return seeds


@dataclass
class Team:
    """Reading the lead, the bank or a best member before it is chosen raises `Unsettled`."""

    experiment: Experiment
    prompts: Prompts
    steps: Steps
    switches: Switches
    reads_by_earlier_rules: bool
    tools: Mapping[str, Sequence[ToolDefinition]]  # by the name that members list
    # A replay has no code for tools or graders, and needs none.
    tool_code: Mapping[str, Tool]  # by the name that models call
    grader_code: Mapping[str, GraderCode]
    open_endpoint: Callable[[Any], AbstractAsyncContextManager[ModelEndpoint]]  # for a `Task`

    def __post_init__(self) -> None:
        experiment = self.experiment
        models = {name: model.model_dump() for name, model in experiment.all_models.items()}
        self.identities = {name: model_identity(model) for name, model in models.items()}
        self.twins = dict(zip(models, twins([*models.values()]), strict=True))
        self.agents = self.told_of_tools([*starmap(self._agent, enumerate(experiment.team))])
        self.seeds = _seeds(experiment)

        self.chosen_lead: Agent | None = None
        self.frozen_bank: Sequence[Strategy] | None = None
        self.best_members: dict[str, Agent] = {}
        # The paths of a right and a wrong certificate for the panel, by benchmark, problem and
        # repeat.
        self.pairs: dict[tuple[str, str, int], tuple[str, str] | None] = {}

    def _agent(self, number: int, model: Model) -> Agent:
        tools = tuple(tool for name in model.tools for tool in self.tools[name])
        name, twin = self.prompts.agent(number), self.twins[model.name]
        return Agent(number, name, segment(model.name), twin, model, tools)

    def told_of_tools(self, agents: Sequence[Agent]) -> list[Agent]:
        """The same agents, with `who_has_tools` filled in."""
        holders = (
            self.prompts.text(
                "has_tools" if agent.tools else "has_no_tools",
                agent=agent.name,
                tools=", ".join(tool.name for tool in agent.tools),
            )
            for agent in agents
        )
        told = ""
        if any(agent.tools for agent in agents):
            told = self.prompts.text("who_has_tools", holders=" ".join(holders))
        return [agent._replace(who_has_tools=told) for agent in agents]

    def system(self, agent: Agent, of_problem: str | None) -> Message:
        guidance = f"\n\n{self.experiment.guidance}" if self.experiment.guidance else ""
        further = (f"\n\n{note}" for note in (agent.who_has_tools, of_problem) if note)
        return Message("system", join([self.prompts("system", guidance=guidance), *further]))

    @property
    def lead(self) -> Agent:
        if self.chosen_lead is None:
            raise Unsettled("The lead is not chosen yet.")
        return self.chosen_lead

    @property
    def bank(self) -> Sequence[Strategy]:
        if self.frozen_bank is None:
            raise Unsettled("The bank is not learned yet.")
        return self.frozen_bank

    def best_member(self, benchmark: str) -> Agent:
        if benchmark not in self.best_members:
            raise Unsettled("The best member is not known yet.")
        return self.best_members[benchmark]

    def most_accurate(self, correct: Counter[str]) -> Agent:
        """Ties go to roster order."""
        return max(self.agents, key=lambda agent: correct[agent.model.name])

    def model(self, name: str | None) -> Model:
        """A model by name, or else the lead's."""
        return self.experiment.all_models[name] if name else self.lead.model

    @property
    def judge(self) -> Model:
        return self.model(self.experiment.judge.model)
