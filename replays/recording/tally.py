"""Where a run stands, worked out from its events: those stored, and each new one as it comes."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence

from replays.engine.history import History
from replays.recording.record import Prices
from sat.core.events import AttemptFailed, ReplyReceived, ReplyUnusable, RequestSent, RunResumed
from sat.core.places import Stage
from sat.core.steps import Event
from sat.display import counted, dollars
from sat.providers.health import CAUSES, cause_of, replies_of
from sat.providers.prices import cost_usd

COUNTED = (RequestSent, AttemptFailed, ReplyReceived, ReplyUnusable, RunResumed)
RECENT_S = 60


class Tally:
    def __init__(self, prices: Prices, *, after: int = 0) -> None:
        self.calls: Counter[Stage] = Counter()
        self.reused = 0
        self.cost_usd = 0.0
        self.unknown_cost_calls = 0
        self.committed_usd = 0.0  # an attempt keeps its reservation unless its cost is known
        self.in_flight: dict[str, RequestSent] = {}  # by path, oldest first
        self.batched: dict[str, float] = {}  # reservations by path, which outlast a session
        self.served: Counter[tuple[str, str | None]] = Counter()  # by member and the model it named
        self.replies: Counter[tuple[str, str]] = Counter()  # by member and kind
        self.unusable: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)  # by cause
        self._throttled: deque[tuple[str, int]] = deque(maxlen=10_000)
        self._prices, self._seq = prices, after

    @classmethod
    def of_all(cls, tallies: Sequence["Tally"]) -> "Tally":
        """For showing several runs as one."""
        whole = cls({})
        for tally in tallies:
            whole.calls += tally.calls
            whole.reused += tally.reused
            whole.cost_usd += tally.cost_usd
            whole.unknown_cost_calls += tally.unknown_cost_calls
            whole._throttled += tally._throttled
        sent = (step for tally in tallies for step in tally.in_flight.items())
        whole.in_flight = dict(sorted(sent, key=lambda step: step[1].at or 0))
        return whole

    def __str__(self) -> str:
        spend = dollars(self.cost_usd, self.unknown_cost_calls)
        return f"{counted(self.calls.total(), 'call')} · spend {spend}"

    @property
    def is_settled(self) -> bool:
        """Whether no later event can change what the earlier ones committed."""
        return not (self.in_flight or self.batched)

    def catch_up(self, history: History) -> None:
        for row, event in history.events(*COUNTED, start=self._seq + 1):
            self.count(row.path, event)
            self._seq = row.seq

    def count(self, path: str, event: Event) -> None:
        if type(event) is RequestSent:
            if event.batched:
                self.batched[path] = event.reserved_usd or 0.0
            else:
                self.in_flight[path] = event
            self.committed_usd += event.reserved_usd or 0.0
        elif type(event) is ReplyReceived:
            self._count_reply(event, self._reservation(path))
        elif type(event) is AttemptFailed:
            if event.reason == "throttled" and path in self.in_flight:
                self._throttled.append((event.member, self.in_flight[path].at or 0))
            reserved_usd = self._reservation(path)
            self.committed_usd -= 0.0 if event.billable else reserved_usd
        elif type(event) is ReplyUnusable:
            self.unusable[event.member, event.place["kind"]][cause_of(event.finish)] += 1
        elif type(event) is RunResumed:
            self.in_flight.clear()

    def spoilage(self, max_share: float, fewest: int) -> Iterator[str]:
        """For each model and kind of reply of which too many are unusable, the cause and cure."""
        for (member, kind), causes in self.unusable.items():
            replies = self.replies[member, kind]
            if replies >= fewest and causes.total() > max_share * replies:
                what, cure = CAUSES[causes.most_common(1)[0][0]]
                yield (
                    f"{causes.total():,} of {member}'s {replies:,} {replies_of(kind)} {what}. "
                    f"{cure}. To go on as it is, raise max_unusable."
                )

    def activity(self) -> Iterator[str]:
        """For each model, its calls in flight, the oldest of them, and any recent throttling."""
        now, steps = time.time(), defaultdict(list)
        for path, sent in self.in_flight.items():
            steps[sent.member].append((path, now - (sent.at or now)))
        throttled = Counter(member for member, at in self._throttled if now - at < RECENT_S)
        for member in sorted({*steps, *throttled}):
            line = f"{member}: {len(steps[member]):,} in flight"
            if throttled[member]:
                line += f", {throttled[member]:,} throttled in the last minute"
            for path, age_s in steps[member][:1]:
                line += f"; the oldest, {age_s:,.0f} s, is {path}"
            yield line
        if self.batched:
            yield f"{counted(len(self.batched), 'call')} in batches"

    def _reservation(self, path: str) -> float:
        sent = self.in_flight.pop(path, None)
        return (sent.reserved_usd or 0.0) if sent else self.batched.pop(path, 0.0)

    def _count_reply(self, reply: ReplyReceived, reserved_usd: float) -> None:
        self.calls[reply.stage] += 1
        if "seat" in reply.place:
            self.replies[reply.member, "turn"] += 1
            if reply.finish in CAUSES:
                self.unusable[reply.member, "turn"][reply.finish] += 1
        elif not reply.place.get("repair"):
            self.replies[reply.member, reply.place["kind"]] += 1
        if reply.served_by:
            self.served[reply.member, reply.served_by] += 1
        if reply.reused:
            self.reused += 1
            return
        self.cost_usd += reply.cost_usd or 0.0
        self.unknown_cost_calls += reply.cost_usd is None
        if (spent_usd := self._cost_usd(reply)) is not None:
            self.committed_usd += spent_usd - reserved_usd

    def _cost_usd(self, reply: ReplyReceived) -> float | None:
        """A cap added later also covers what was bought before the model had a price."""
        price = None if reply.cost_usd is not None else self._prices.get(reply.member)
        if price is None or reply.input_tokens is None or reply.output_tokens is None:
            return reply.cost_usd
        return cost_usd(price, input_tokens=reply.input_tokens, output_tokens=reply.output_tokens)
