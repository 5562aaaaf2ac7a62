"""The cap on spending."""

import math

from sat.display import dollars

# Later turns of a conversation quote the earlier ones, and the costliest calls finish last.
_CAUTION = 2
RAISE_THE_CAP = "Raise budget_usd, then resume."


class Budget:
    """Money spent, and the worst case of the attempts in flight."""

    def __init__(self, cap_usd: float | None, spent_usd: float) -> None:
        self.cap_usd = math.inf if cap_usd is None else cap_usd
        self.spent_usd = spent_usd
        self._spent_before_usd = spent_usd
        self._reserved_usd = 0.0
        self._attempts = 0

    @property
    def refusal(self) -> str:
        return (
            f"The budget of ${self.cap_usd:g} cannot cover another call. {dollars(self.spent_usd)} "
            "counts as spent, with the worst case of any attempt whose usage is unknown. "
            f"{RAISE_THE_CAP}"
        )

    def fits(self, worst_usd: float) -> bool:
        return not worst_usd or self.spent_usd + self._reserved_usd + worst_usd <= self.cap_usd

    def covers(self, calls: float) -> bool:
        """Whether that many calls are likely to fit. Those in flight count at their worst."""
        if not calls or self.cap_usd == math.inf:
            return True
        committed_usd = self.spent_usd - self._spent_before_usd + self._reserved_usd
        likely_usd = (
            _CAUTION * calls * committed_usd / self._attempts if self._attempts else math.inf
        )
        return not likely_usd or self.spent_usd + likely_usd <= self.cap_usd

    def reserve(self, worst_usd: float) -> None:
        self._attempts += 1
        self._reserved_usd += worst_usd

    def settle(self, worst_usd: float, spent_usd: float) -> None:
        self._reserved_usd -= worst_usd
        self.spent_usd += spent_usd
