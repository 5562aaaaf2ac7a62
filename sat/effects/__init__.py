"""The kinds of work whose outcomes are recorded, one file each, and what they are given."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Generic, NamedTuple

from sat.core.steps import Outcome, R
from sat.providers.model import Model

if TYPE_CHECKING:
    from sat.grading.graders import Graders
    from sat.providers.dispatcher import Dispatcher


class Services(NamedTuple):
    """What does the work. Replay has none; offline, there is no dispatcher."""

    dispatcher: "Dispatcher | None"
    graders: "Graders"
    routes: Mapping[str, Model] = {}  # by member, where the dispatcher knows it by another name


class Loan(NamedTuple, Generic[R]):
    """Another run's outcome. `models` has its model for each (its member, ours) at one address."""

    outcome: Outcome[R]
    lender: str
    models: Mapping[tuple[str, str], Model]
