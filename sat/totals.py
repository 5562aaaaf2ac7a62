"""A run's running totals, so that many runs can be listed at once without a query cache.

Writers store them as they leave, and a reader adds only the events since.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Self

from orjson import dumps, loads

from ledger.appending import transaction
from ledger.errors import CheckFailed
from ledger.notes import note
from ledger.runs import Run
from ledger.store import FilePath, Ledger, writing
from sat.runs import readable

ANSWERS = ("AnswerGiven", "ConversationLabelled")
COUNTED = ("RequestSent", "AttemptFailed", "ReplyReceived", *ANSWERS, "RunResumed", "QuestionAsked")


@dataclass
class Totals:
    """It reads only fields that are the same in every version of the events."""

    seq: int = 0
    calls: int = 0
    reused_calls: int = 0
    cost_usd: float = 0.0
    unknown_cost_calls: int = 0
    unknown_cost_attempts: int = 0
    answers: int = 0
    questions: int = 0
    committed_usd: float = 0.0  # what a cap on questions must allow for,
    committed_to: int = 0  # as far as this event
    in_flight: dict[str, bool] = field(default_factory=dict)  # by path, whether it may be billed

    @classmethod
    def of(cls, run: Run, stored: str | None) -> Self:
        totals, head = cls(**loads(stored or "{}")), run.head.seq
        for event in run.payloads(*COUNTED, start=totals.seq + 1, end=head):
            totals._count(*event)
        totals.seq = head
        return totals

    def store(self, run: Run) -> None:
        with transaction(run.db):
            note(run, totals=dumps(asdict(self)).decode())

    def abandon(self) -> None:
        """The attempts in flight will never be heard of."""
        self.unknown_cost_attempts += sum(self.in_flight.values())
        self.in_flight.clear()

    def _count(self, type: str, path: str, payload: str) -> None:
        if type in ANSWERS:
            self.answers += 1
        elif type == "QuestionAsked":
            self.questions += 1
        elif type == "RunResumed":
            self.abandon()
        elif type == "RequestSent":
            self.unknown_cost_attempts += self.in_flight.get(path, False)
            if "batched" in (request := loads(payload)):  # it outlasts its session
                self.in_flight.pop(path, None)
            else:
                self.in_flight[path] = request.get("reserved_usd") != 0
        elif type == "AttemptFailed":
            self.unknown_cost_attempts += (
                self.in_flight.pop(path, True) and loads(payload)["billable"]
            )
        else:
            reply = loads(payload)
            self.in_flight.pop(path, None)
            self.calls += 1
            self.answers += reply["stage"] == "opening" and path.startswith("test/")
            if reply.get("reused"):
                self.reused_calls += 1
            else:
                self.cost_usd += reply.get("cost_usd", 0.0)
                self.unknown_cost_calls += "cost_usd" not in reply


def store_totals(ledger: Ledger, runs: Iterable[Run]) -> None:
    notes, totals = ledger.notes(), {}
    for run in runs:
        with suppress(CheckFailed), readable(run):  # a listing will say so
            totals[run] = dumps(asdict(Totals.of(run, notes[run.id].totals))).decode()
    with transaction(ledger.db):
        for run, each in totals.items():
            if each != notes[run.id].totals:
                note(run, totals=each)


def store_all_totals(file: FilePath | None) -> None:
    with writing(file) as ledger:
        store_totals(ledger, ledger.runs())
