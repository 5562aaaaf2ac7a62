"""Running totals of a run's calls."""

from collections import Counter
from dataclasses import dataclass, field

from sat.events import Stage
from sat.providers.exchange import Pending


@dataclass(slots=True)
class Tally:
    """Totals over every session of a run; `pending` counts this session's stuck calls by cause."""

    calls: Counter[Stage] = field(default_factory=Counter)
    reused: int = 0
    cost_usd: float = 0.0
    unknown_cost_calls: int = 0
    pending: Counter[str] = field(default_factory=Counter)

    def add_cost(self, cost_usd: float | None) -> None:
        self.cost_usd += cost_usd or 0.0
        self.unknown_cost_calls += cost_usd is None

    def needs_call(self, path: str) -> Pending:
        """The first such step speaks for all of them."""
        reason = f"Offline, and {path} needs a call. Leave out --offline to make it."
        return Pending(next(iter(self.pending), reason))
