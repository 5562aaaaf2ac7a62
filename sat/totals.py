"""A run's running totals. This is the one place in Python where a run's spend is summed.

Writers store the totals as they leave, and a reader adds only the events since. So many runs can
be listed at once, with no query cache.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

from orjson import dumps, loads

from ledger.appending import transaction
from ledger.errors import CheckFailed
from ledger.notes import note
from ledger.runs import Run
from ledger.store import FilePath, Ledger, writing
from sat.runs import readable

ANSWERS = ("AnswerGiven", "ConversationLabelled")
COUNTED = ("RequestSent", "AttemptFailed", "ReplyReceived", *ANSWERS, "RunResumed", "QuestionAsked")

Pricing = Callable[[str, int, int], float]  # of a call, by member, input and output tokens


@dataclass
class Totals:
    """It reads only fields that are the same in every version of the events."""

    seq: int = 0
    calls_by_stage: Counter[Any] = field(default_factory=Counter)
    reused_calls: int = 0
    cost_usd: float = 0.0
    unknown_cost_calls: int = 0
    unknown_cost_attempts: int = 0
    answers: int = 0
    questions: int = 0
    # An attempt reserves the most that it could cost, which is None if nothing bounds that.
    in_flight: dict[str, float | None] = field(default_factory=dict)  # by path
    in_batches: dict[str, float | None] = field(default_factory=dict)  # these outlast a session
    unreleased_usd: float = 0.0  # reserved by attempts whose cost will never be known
    # By member, the calls, input tokens and output tokens that were bought with no price known.
    unpriced: dict[str, list[int]] = field(default_factory=dict)

    @classmethod
    def of(cls, run: Run, stored: str | None = None) -> Self:
        fields = loads(stored or "{}")
        if fields.keys() == cls.__dataclass_fields__.keys():  # or another release stored them
            return cls(**fields | {"calls_by_stage": Counter(fields["calls_by_stage"])}).up_to(run)
        return cls().up_to(run)

    def up_to(self, run: Run) -> Self:
        head = run.head.seq
        for type, path, payload in run.payloads(*COUNTED, start=self.seq + 1, end=head):
            self.count(type, path, loads(payload))
        self.seq = head
        return self

    @property
    def calls(self) -> int:
        return self.calls_by_stage.total()

    def committed_usd(self, pricing: Pricing) -> float:
        """What a cap must allow for. That includes what was bought before a model had a price."""
        reserved = filter(None, [*self.in_flight.values(), *self.in_batches.values()])
        priced_now = (
            calls * pricing(member, tokens_in // calls, tokens_out // calls)
            for member, (calls, tokens_in, tokens_out) in self.unpriced.items()
        )
        return self.cost_usd + self.unreleased_usd + sum(reserved) + sum(priced_now)

    def abandon(self) -> None:
        """The attempts in flight will never be heard of."""
        for path in list(self.in_flight):
            self._write_off(self.in_flight.pop(path))

    def count(self, type: str, path: str, event: Mapping[str, Any]) -> None:
        if type == "RequestSent":
            if path in self.in_flight:
                self._write_off(self.in_flight.pop(path))
            waiting = self.in_batches if event.get("batched") else self.in_flight
            waiting[path] = event.get("reserved_usd")
        elif type == "ReplyReceived":
            self._count_reply(path, event)
        elif type == "AttemptFailed":
            reserved_usd = self._release(path)
            if event["billable"]:
                self._write_off(reserved_usd)
        elif type == "RunResumed":
            self.abandon()
        self.answers += type in ANSWERS
        self.questions += type == "QuestionAsked"

    def _count_reply(self, path: str, reply: Mapping[str, Any]) -> None:
        reserved_usd, stage = self._release(path), reply["stage"]
        self.calls_by_stage[stage] += 1
        if stage == "opening" and path.startswith("test/") and not reply.get("tool_calls"):
            self.answers += 1
        if reply.get("reused"):
            self.reused_calls += 1
        elif (cost_usd := reply.get("cost_usd")) is not None:
            self.cost_usd += cost_usd
        else:
            self.unknown_cost_calls += 1
            self.unreleased_usd += reserved_usd or 0.0
            used: tuple[Any, ...] = 1, reply.get("input_tokens"), reply.get("output_tokens")
            if reserved_usd is None and None not in used:
                so_far = self.unpriced.get(reply["member"], [0, 0, 0])
                self.unpriced[reply["member"]] = [*map(sum, zip(so_far, used, strict=True))]

    def _release(self, path: str) -> float | None:
        return self.in_flight.pop(path, self.in_batches.pop(path, None))

    def _write_off(self, reserved_usd: float | None) -> None:
        self.unknown_cost_attempts += reserved_usd != 0
        self.unreleased_usd += reserved_usd or 0.0


def totals_of(ledger: Ledger, runs: Iterable[Run]) -> list[Totals]:
    notes = ledger.notes()
    return [Totals.of(run, notes[run.id].totals) for run in runs]


def store_totals(ledger: Ledger, runs: Iterable[Run]) -> None:
    notes, totals = ledger.notes(), {}
    for run in runs:
        with suppress(CheckFailed), readable(run):  # a listing will say so
            totals[run] = dumps(Totals.of(run, notes[run.id].totals)).decode()
    with transaction(ledger.db):
        for run, each in totals.items():
            if each != notes[run.id].totals:
                note(run, totals=each)


def store_all_totals(file: FilePath | None) -> None:
    with writing(file) as ledger:
        store_totals(ledger, ledger.runs())
