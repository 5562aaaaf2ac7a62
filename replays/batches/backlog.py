"""The queued calls that have no outcome yet, and their batches, as read from the ledger."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from replays.engine.history import History
from sat.core.codec import decode
from sat.core.events import (
    AttemptFailed,
    BatchEnded,
    BatchIntended,
    BatchSubmitted,
    ReplyReceived,
    RequestSent,
)
from sat.effects.ask import Ask, stored_request
from sat.providers.model import Model

KINDS = (RequestSent, AttemptFailed, ReplyReceived, BatchIntended, BatchSubmitted, BatchEnded)


class QueuedCall(NamedTuple):
    seq: int  # of its `RequestSent`
    path: str
    member: str
    reserved_usd: float


@dataclass
class Batch:
    intent: BatchIntended
    id: str | None = None  # until its submission is known to have arrived


class QueueLimit(NamedTuple):
    """How much to send to a provider that has turned a batch away."""

    lines: int  # in each batch
    batches: int  # at once


class Backlog:
    def __init__(self, history: History) -> None:
        self.calls: dict[int, QueuedCall] = {}  # by seq, oldest first
        self.batches: dict[str, Batch] = {}  # by label, until they end
        self.limits: dict[str, QueueLimit] = {}  # by member, for the present wave
        self.known_ids: set[str] = set()
        self._history, self._seq = history, 0
        self._seqs: dict[str, int] = {}  # by path

    def catch_up(self) -> None:
        for row, event in self._history.events(*KINDS, start=self._seq + 1):
            self._seq = row.seq
            match event:
                case RequestSent(batched=None):
                    pass
                case RequestSent():
                    reserved_usd = event.reserved_usd or 0.0
                    self.calls[row.seq] = QueuedCall(row.seq, row.path, event.member, reserved_usd)
                    self._seqs[row.path] = row.seq
                case BatchIntended():
                    self.batches[event.label] = Batch(event)
                case BatchSubmitted():
                    self.batches[event.label].id = event.id
                    self.known_ids.add(event.id)
                case BatchEnded():
                    self._end(self.batches.pop(event.label).intent, event)
                case _:
                    self.calls.pop(self._seqs.pop(row.path, 0), None)
            if not (self.calls or self.batches):
                self.limits.clear()

    def unsent(self) -> list[QueuedCall]:
        sent = {seq for batch in self.batches.values() for seq in batch.intent.lines}
        return [call for call in self.calls.values() if call.seq not in sent]

    def underway(self) -> Counter[str]:
        """The number of batches, by member."""
        return Counter(batch.intent.member for batch in self.batches.values())

    def ask(self, call: QueuedCall, model: Model) -> Ask:
        run = self._history.run
        row = run.at(call.seq)
        assert row
        sent = decode(row, RequestSent)
        batched = sent.batched
        assert batched
        request = stored_request(sent, run.contents(row), model)
        return Ask(batched.inputs, batched.place, batched.stage, request, batched.follows)

    def _end(self, intent: BatchIntended, ended: BatchEnded) -> None:
        """A refused batch waits if others fill the queue. If there are none, it is halved."""
        if ended.ending == "crowded":
            others, size = self.underway()[intent.member], len(intent.lines)
            earlier = self.limits.get(intent.member, QueueLimit(size, 1)).lines
            lines = max(earlier, size) if others else min(earlier, size // 2)
            self.limits[intent.member] = QueueLimit(lines, max(others, 1))
