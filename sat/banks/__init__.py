"""Bank files: frozen strategies that can be edited, shared and loaded."""

import re
from pathlib import Path
from typing import Annotated, Self

import tomli_w
from pydantic import Field, NonNegativeInt, model_validator

from ledger.errors import BadInput
from sat.core.events import BankFrozen
from sat.core.settings import Settings
from sat.experiment.files import read_toml, validate
from sat.teamwork.strategy import Strategy

# Each published bank, and what people call the benchmark that it was learned on.
PUBLISHED = {"math": ("aime24", "aime2024"), "knowledge": ("gpqa",)}

HEADER = """\
# A bank of teamwork strategies. Load it with `bank = "FILE"` under [evaluate].
# Agents are numbered from 0, in roster order. `training` holds hashes of the problems that
# the bank was learned on, which are removed from every test set.

"""


class Bank(Settings):
    roster_size: Annotated[int, Field(ge=1)]
    """The size of team that it fits."""
    lead: NonNegativeInt | None = None
    """The lead's number, for an experiment that names none and learns none."""
    training: tuple[str, ...] = ()
    """Hashes of the problems that it was learned on. They leave every test set."""
    edited: tuple[str, ...] = ()
    """Replies that a user replaced while it was learned. They mark every run that loads it."""
    redone: tuple[str, ...] = ()
    """Replies that a user asked for again while it was learned. They mark such runs too."""
    strategies: Annotated[tuple[Strategy, ...], Field(min_length=1)]
    """The strategies, best first."""

    @classmethod
    def from_event(cls, frozen: BankFrozen) -> Self:
        return cls(
            roster_size=frozen.roster_size,
            lead=frozen.lead,
            training=tuple(frozen.training),
            strategies=tuple(banked.strategy for banked in frozen.strategies),
        )

    @model_validator(mode="after")
    def _fits_its_roster(self) -> Self:
        last = self.roster_size - 1
        if self.lead is not None and self.lead > last:
            raise ValueError(f"lead must be an agent's number, from 0 to {last}")
        names = [strategy.name for strategy in self.strategies]
        for strategy in self.strategies:
            if names.count(strategy.name) > 1:
                raise ValueError(f"two strategies are named {strategy.name!r}. Rename one")
            if max(strategy.agents) > last:
                raise ValueError(
                    f"{strategy.name} mentions agent {max(strategy.agents)}. Use 0 to {last}"
                )
        return self

    def check_fits(self, team_size: int) -> None:
        if self.roster_size != team_size:
            raise BadInput(
                f"The bank is for a team of {self.roster_size}, and this team has {team_size}. "
                "Change the team, or use another bank."
            )

    def to_toml(self) -> str:
        table = self.model_dump(mode="json", exclude_defaults=True)
        # tomli-w gives each participant a line of its own.
        listed = re.compile(r"^participants = \[([\d,\s]+),\n\]", re.MULTILINE)
        return HEADER + listed.sub(
            lambda found: f"participants = [{' '.join(found[1].split())}]", tomli_w.dumps(table)
        )


def load_bank(name: str, folder: Path, team_size: int) -> Bank:
    """A published bank by name, or a bank file relative to `folder`."""
    file = Path(__file__).with_name(f"{name}.toml") if name in PUBLISHED else folder / name
    if not file.is_file():
        raise BadInput(
            f'evaluate.bank: {file} does not exist. Use "learned", "math", "knowledge", '
            "or a file that `sat bank` wrote."
        )
    bank = validate(Bank, read_toml(file), str(file))
    bank.check_fits(team_size)
    return bank
