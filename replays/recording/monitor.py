"""How a run's models are behaving: what is in flight, and whose replies cannot be used."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence

from replays.engine.history import History
from sat.core.events import AttemptFailed, ReplyReceived, ReplyUnusable, RequestSent, RunResumed
from sat.core.steps import Event
from sat.display import counted, dollars
from sat.providers.health import CAUSES, cause_of, replies_of
from sat.totals import Totals

WATCHED = (RequestSent, AttemptFailed, ReplyReceived, ReplyUnusable, RunResumed)
RECENT_S = 60


class Monitor:
    def __init__(self) -> None:
        self.totals = Totals()
        self.in_flight: dict[str, RequestSent] = {}  # by path
        self.throttled: deque[RequestSent] = deque(maxlen=10_000)
        self.served: Counter[tuple[str, str | None]] = Counter()  # by member and the model named
        self.replies: Counter[tuple[str, str]] = Counter()  # by member and kind
        self.unusable: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)  # by cause
        self._seq = 0

    def catch_up(self, history: History) -> None:
        for row, event in history.events(*WATCHED, start=self._seq + 1):
            self.hear(row.path, event)
            self._seq = row.seq

    def hear(self, path: str, event: Event) -> None:
        if type(event) not in WATCHED:
            return
        self.totals.count(type(event).__name__, path, vars(event))
        if type(event) is RequestSent and not event.batched:
            self.in_flight[path] = event
        elif type(event) is ReplyReceived:
            self.in_flight.pop(path, None)
            self._count_reply(event)
        elif type(event) is AttemptFailed:
            if (sent := self.in_flight.pop(path, None)) and event.reason == "throttled":
                self.throttled.append(sent)
        elif type(event) is ReplyUnusable:
            self.unusable[event.member, event.place["kind"]][cause_of(event.finish)] += 1
        elif type(event) is RunResumed:
            self.in_flight.clear()

    def too_many_unusable(self, max_share: float, fewest: int) -> Iterator[str]:
        """For each model and kind of reply of which too many are unusable, the cause and cure."""
        for (member, kind), causes in self.unusable.items():
            replies = self.replies[member, kind]
            if replies >= fewest and causes.total() > max_share * replies:
                what, cure = CAUSES[causes.most_common(1)[0][0]]
                yield (
                    f"{causes.total():,} of {member}'s {replies:,} {replies_of(kind)} {what}. "
                    f"{cure}. To go on as it is, raise max_unusable."
                )

    def _count_reply(self, reply: ReplyReceived) -> None:
        if "seat" in reply.place:
            self.replies[reply.member, "turn"] += not reply.tool_calls
            if reply.finish in CAUSES:
                self.unusable[reply.member, "turn"][reply.finish] += 1
        elif not reply.place.get("repair"):
            self.replies[reply.member, reply.place["kind"]] += 1
        if reply.served_by:
            self.served[reply.member, reply.served_by] += 1


def spend_so_far(monitors: Sequence[Monitor]) -> str:
    totals = [monitor.totals for monitor in monitors]
    spend = dollars(sum(t.cost_usd for t in totals), sum(t.unknown_cost_calls for t in totals))
    return f"{counted(sum(t.calls for t in totals), 'call')} · spend {spend}"


def activity(monitors: Sequence[Monitor]) -> Iterator[str]:
    """For each model, its calls in flight, the oldest of them, and any recent throttling."""
    now, ages, throttled = time.time(), defaultdict(list), Counter[str]()
    for monitor in monitors:
        for path, sent in monitor.in_flight.items():
            ages[sent.member].append((now - (sent.at or now), path))
        throttled.update(s.member for s in monitor.throttled if now - (s.at or 0) < RECENT_S)
    for member in sorted({*ages, *throttled}):
        line = f"{member}: {len(ages[member]):,} in flight"
        if throttled[member]:
            line += f", {throttled[member]:,} throttled in the last minute"
        if ages[member]:
            age_s, path = max(ages[member])
            line += f"; the oldest, {age_s:,.0f} s, is {path}"
        yield line
    if in_batches := sum(len(monitor.totals.in_batches) for monitor in monitors):
        yield f"{counted(in_batches, 'call')} in batches"
