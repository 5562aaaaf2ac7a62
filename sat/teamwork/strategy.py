"""The strategy language: how a fixed roster converses. Agents are numbered from 0."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, field_validator, model_validator

from sat.core.settings import Settings
from sat.prompts import Prompts

MAX_PHASES = 8
MAX_ROUNDS = 3
INITIAL_ROUNDS = 2
# A strategy's path would clash with these steps.
RESERVED_NAMES = ("judge", "pool", "vote", "agreement")


class Phase(Settings):
    """The paper's (A, r, f, π, ρ)."""

    participants: Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)]
    """The agents who take part, in speaking order."""
    rounds: Annotated[int, Field(ge=1, le=MAX_ROUNDS)] = 1
    """How many times each speaks, from 1 to 3."""
    flow: Literal["local", "summary"] = "local"
    """With `summary`, one participant then sums the phase up for the whole team."""
    instruction: str
    """What every participant is asked to do."""
    member_instructions: dict[NonNegativeInt, str] = Field(default_factory=dict)
    """Further instructions, by agent."""

    @model_validator(mode="after")
    def _addresses_participants(self) -> Self:
        if len(set(self.participants)) < len(self.participants):
            raise ValueError("an agent is listed twice in participants; use rounds to repeat turns")
        if absent := set(self.member_instructions) - set(self.participants):
            raise ValueError(f"agent {min(absent)} has an instruction; add it to participants")
        return self

    @property
    def turns(self) -> int:
        return len(self.participants) * self.rounds + (self.flow == "summary")

    def describe(self, number: int, prompts: Prompts) -> list[str]:
        heading = prompts.text(
            "define_phase",
            number=number,
            speakers=", ".join(map(prompts.agent, self.participants)),
            rounds=prompts.text("one_round" if self.rounds == 1 else "rounds", count=self.rounds),
            flow=self.flow,
            instruction=self.instruction,
        )
        own = sorted(self.member_instructions.items())
        return [heading, *(f"  {prompts.agent(n)}: {text}" for n, text in own)]


class Strategy(Settings):
    """The paper's (S, τ, α), and optionally who writes the certificate."""

    name: Annotated[str, Field(max_length=100)]
    """Letters, digits, `_` and `-`."""
    norms: str = ""
    """What all agents are told."""
    roles: dict[NonNegativeInt, str] = Field(default_factory=dict)
    """A role in words, by agent."""
    writer: NonNegativeInt | None = None
    """Who writes the certificate. By default it is the lead, if the lead speaks in the last phase.

    Otherwise it is that phase's last speaker.
    """
    phases: Annotated[tuple[Phase, ...], Field(min_length=1, max_length=MAX_PHASES)]
    """From 1 to 8 phases, in order."""

    @field_validator("name")
    @classmethod
    def _fits_a_path(cls, name: str) -> str:
        if name in RESERVED_NAMES or not name.replace("_", "").replace("-", "").isalnum():
            raise ValueError(f"use letters, digits, _ and -, and none of {RESERVED_NAMES}")
        return name

    @property
    def turns(self) -> int:
        return sum(phase.turns for phase in self.phases)

    @property
    def agents(self) -> set[int]:
        """Everyone whom the strategy mentions."""
        speakers = {agent for phase in self.phases for agent in phase.participants}
        return speakers | set(self.roles) | ({self.writer} if self.writer is not None else set())

    def describe(self, prompts: Prompts) -> str:
        """The strategy in words, without its name. This is equal for duplicates."""
        lines = [prompts.text("define_norms", norms=self.norms)] if self.norms else []
        for number, role in sorted(self.roles.items()):
            lines.append(prompts.text("define_role", agent=prompts.agent(number), role=role))
        for number, phase in enumerate(self.phases, 1):
            lines += phase.describe(number, prompts)
        if self.writer is not None:
            lines.append(prompts.text("define_writer", agent=prompts.agent(self.writer)))
        return "\n".join(lines)


def initial_strategy(team_size: int, prompts: Prompts) -> Strategy:
    """Where learning starts: two rounds of plain debate, with no norms or roles."""
    everyone, instruction = tuple(range(team_size)), prompts.text("initial_instruction")
    debate = Phase(participants=everyone, rounds=INITIAL_ROUNDS, instruction=instruction)
    return Strategy(name="initial", phases=(debate,))
