"""How much load one model, at one address and under one key, is taking just now."""

import time

_RECOVERY_PER_REPLY = 0.25


class Endpoint:
    """Halves its window when throttled, and widens it again with each reply."""

    def __init__(self, label: str, concurrency: int) -> None:
        self.label = label
        self.in_flight = 0
        self.window = float(concurrency)
        self.paused_until = 0.0
        self.closed: str | None = None  # why no call will be sent here again
        self.abandoned = 0  # calls given up since the last reply
        self._concurrency = concurrency
        self._narrowed_at = 0.0
        self._throttled = 0  # attempts throttled since the last reply
        self._outage_began: float | None = None

    def has_room(self, now: float) -> bool:
        # During an outage, one attempt at a time finds out whether it is over.
        window = self.window if self._outage_began is None else 1
        return self.in_flight + 1 <= window and now >= self.paused_until

    def replied(self) -> None:
        self.window = min(self.window + _RECOVERY_PER_REPLY, self._concurrency)
        self.abandoned = self._throttled = 0
        self.reached()

    def reached(self) -> None:
        self._outage_began = None

    def throttled(self, sent_at: float, wait_s: float) -> None:
        # Attempts that were already under way tell us nothing about the narrower window.
        if sent_at > self._narrowed_at:
            self.window = max(min(self.window, self.in_flight) / 2, 1)
            self._narrowed_at = time.monotonic()
        # One refusal delays only its own call. Two in a row pause every call.
        self._throttled += 1
        if self._throttled > 1:
            self.pause(wait_s)

    def outage_s(self) -> float:
        """Note that the endpoint could not be reached, and say for how long that has been so."""
        if self._outage_began is None:
            self._outage_began = time.monotonic()
        return time.monotonic() - self._outage_began

    def pause(self, wait_s: float) -> None:
        self.paused_until = max(self.paused_until, time.monotonic() + wait_s)
