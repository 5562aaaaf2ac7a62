"""What a run does. An experiment, a stream of questions and a labelling are each a program."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from sat.estimates.calls import CallEstimate
from sat.providers.model import Model
from sat.teamwork.strategy import Strategy
from sat.teamwork.team import Team


class Program(Protocol):
    @property
    def models(self) -> list[Model]:
        """The models that it may call, which therefore need keys and prices."""

    def estimate(self, learned: Sequence[Strategy] | None = None) -> Iterator[CallEstimate]:
        """The calls that it is expected to make. Pass a `learned` bank once that is known."""

    async def run(self, team: Team) -> None:
        """Run every step that can run. Raises `Pending` at the end if any could not."""
