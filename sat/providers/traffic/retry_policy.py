"""How long to wait, and when to give up."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from sat.providers.faults import Fault, counted_failures


@dataclass(frozen=True, slots=True)
class RetryPolicy:
    first_wait_s: float = 0.5
    longest_wait_s: float = 30.0
    longest_asked_wait_s: float = 300.0  # beyond this, the user is better off resuming later
    longest_outage_s: float = 600.0
    retries_before_first_answer: int = 2
    abandoned_calls: int = 100  # in a row, before an endpoint counts as down

    def backoff_s(self, faults: Sequence[Fault]) -> float:
        """Never less than was asked for, and jittered so that calls do not return together."""
        if not counted_failures(faults[-1:]):
            return 0  # during an outage the endpoint pauses, for all of its calls
        ceiling = min(
            self.first_wait_s * 2.0 ** min(counted_failures(faults) - 1, 30), self.longest_wait_s
        )
        if asked_s := faults[-1].wait_s:
            return asked_s + random.uniform(0, ceiling / 2)
        return random.uniform(ceiling / 2, ceiling)

    def probe_s(self, outage_s: float) -> float:
        """The longer an outage has lasted, the less often the server is tried."""
        return min(max(outage_s / 4, self.first_wait_s), self.longest_wait_s / 2)
