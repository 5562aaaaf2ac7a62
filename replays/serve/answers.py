"""A question's answer, read from the record. So none is handed out before it is on disk."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ledger.runs import Run
from replays.outcomes import RunOutcome
from sat.core.codec import decode
from sat.core.events import (
    EVENTS,
    AnswerGiven,
    CertificateSubmitted,
    OutputReturned,
    ReplyReceived,
    VoteHeld,
)
from sat.core.messages import Finish
from sat.core.places import QUESTIONS, problem_path
from sat.totals import Totals

COLUMNS = ("id", "answer", "text", "agreement", "strategy", "cost_usd")
_KINDS = (ReplyReceived, OutputReturned, AnswerGiven, CertificateSubmitted, VoteHeld)


@dataclass(frozen=True, kw_only=True)
class Answer(RunOutcome):
    """`name` and `digest` are those of the run that holds it. Counts and cost are its own."""

    id: str
    method: str
    answer: str | None = None
    text: str | None = None
    agreement: float | None = None
    strategy: str | None = None
    finish: Finish | None = None
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0

    @property
    def row(self) -> dict[str, Any]:
        return {column: getattr(self, column) for column in COLUMNS}

    @property
    def subject(self) -> str:
        return f"Question {self.id} of run {self.name!r}"


def read_answer(run: Run, id: str, method: str, otherwise: str = "Unanswered.") -> Answer:
    """As far as it has got. If that is not to an answer, it stopped because of `otherwise`."""
    rows = run.outcomes_under(problem_path("test", QUESTIONS, id), *(k.__name__ for k in _KINDS))
    events = [(row, decode(row, EVENTS[row.type]).restored(run)) for row in rows]
    received, totals = [event for _, event in events if type(event) is ReplyReceived], Totals()
    for row, event in events:
        totals.count(row.type, row.path, vars(event))
    found: dict[str, Any] = {
        name: sum(getattr(reply, name) or 0 for reply in received)
        for name in ("input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens")
    }
    given = next((event for _, event in events if type(event) is AnswerGiven), None)
    if given and given.turn:
        row, said = next((row, event) for row, event in events if row.path == given.turn)
        reply = said if isinstance(said, ReplyReceived) else None
        found |= {
            "answer": given.answer,
            "text": str(run.first_text(row)),
            "agreement": _agreement(given, (event for _, event in events)),
            "strategy": reply and reply.place.get("strategy"),
            "finish": reply.finish if reply else "stop",
        }
    outcome = RunOutcome.of(run, totals, () if given else (otherwise,))
    return Answer(**vars(outcome), id=id, method=method, **found)


def _agreement(given: AnswerGiven, events: Iterable[object]) -> float | None:
    """The share that gave this answer, in the last pool or vote that it came through."""
    share, pools = None, dict[str | None, list[CertificateSubmitted]]()
    for event in events if given.answer is not None else ():
        if type(event) is VoteHeld and event.tally and event.tally[0][0] == given.answer:
            share = event.tally[0][1] / (sum(n for _, n in event.tally) + event.blanks)
        elif type(event) is CertificateSubmitted:
            (pool := pools.setdefault(event.place.get("pool"), [])).append(event)
            if chosen := [entry for entry in pool if entry.turn == given.turn]:
                share = sum(entry.group == chosen[0].group for entry in pool) / len(pool)
    return share
