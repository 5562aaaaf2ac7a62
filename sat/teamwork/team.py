"""The team, and what has been settled about it so far in a run."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, get_args

from sat.core.draws import draw
from sat.core.fingerprints import model_identity, twins
from sat.core.pending import Unsettled
from sat.core.places import Stage, segment
from sat.core.steps import Steps
from sat.effects.ask import Message
from sat.grading.own import GraderCode
from sat.prompts import Prompts
from sat.providers.model import Model
from sat.teamwork.strategy import Strategy

if TYPE_CHECKING:
    from sat.experiment.spec import Experiment


class Agent(NamedTuple):
    """A seat on the roster, and the model that fills it."""

    number: int
    name: str  # what its teammates call it
    key: str  # what paths call it
    twin: int  # how many earlier seats have the same model
    model: Model


def system_message(experiment: "Experiment", prompts: Prompts) -> Message:
    guidance = f"\n\n{experiment.guidance}" if experiment.guidance else ""
    return Message("system", prompts("system", guidance=guidance))


def _seeds(experiment: "Experiment") -> dict[Stage, int]:
    """By stage. `learn.seed` is mixed with the run's, so that two seeds still share nothing."""
    seeds = dict.fromkeys(get_args(Stage), seed := experiment.seed)
    if experiment.learn and experiment.learn.seed not in (None, seed):
        seeds["learning"] = seeds["selection"] = draw(seed, f"learn/{experiment.learn.seed}")
    return seeds


class Team:
    """Whatever needs a lead, bank or best member stays pending until that has been chosen."""

    def __init__(
        self,
        experiment: "Experiment",
        prompts: Prompts,
        steps: Steps,
        code: Mapping[str, GraderCode],
    ) -> None:
        self.experiment = experiment
        self.prompts = prompts
        self.steps = steps
        self.code = code  # of the Python graders, which a replay lacks
        models = {name: model.model_dump() for name, model in experiment.all_models.items()}
        self.identities = {name: model_identity(model) for name, model in models.items()}
        self.twins = dict(zip(models, twins([*models.values()]), strict=True))
        self.agents = [
            Agent(number, prompts.agent(number), segment(model.name), self.twins[model.name], model)
            for number, model in enumerate(experiment.team)
        ]
        self.seeds = _seeds(experiment)
        self.system = system_message(experiment, prompts)
        self.chosen_lead: Agent | None = None
        self.frozen_bank: Sequence[Strategy] | None = None
        self.best_members: dict[str, Agent] = {}
        self.pairs: dict[tuple[str, str, int], tuple[str, str] | None] = {}  # for the panel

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
