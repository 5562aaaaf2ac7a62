"""Between typed events and the ledger's rows."""

from collections.abc import Sequence
from typing import TypeVar

from pydantic import ValidationError

from ledger.appending import Entry
from ledger.errors import CheckFailed
from ledger.runs import Row, Run
from ledger.texts import Text
from sat.long_answers import OPENING, in_full, needs_stand_in, stand_in
from sat.steps import Event

E = TypeVar("E", bound=Event)


def entry(path: str, event: Event, texts: Sequence[Text] = ()) -> Entry:
    kind, answer = type(event), event.__dict__.get("answer")
    if answer and needs_stand_in(answer):
        texts = [*texts, text := Text(answer)]
        event = event.model_copy(update={"answer": stand_in(text)})
    payload = kind.__pydantic_serializer__.to_json(event, exclude_defaults=True).decode()
    return Entry(kind.__name__, kind.version, path, kind.outcome, payload, texts)


def restored(event: E, run: Run) -> E:
    """A decoded event, with the answer itself in place of a stand-in."""
    answer = event.__dict__.get("answer")
    if answer and answer.startswith(OPENING):
        return event.model_copy(update={"answer": in_full(answer, run)})
    return event


def decode(row: Row, kind: type[E]) -> E:
    if row.type != kind.__name__:
        raise CheckFailed(
            f"Event {row.seq} ({row.path}) is a {row.type}, where a {kind.__name__} belongs. "
            "The run was recorded by other code."
        )
    try:
        event: E = kind.__pydantic_validator__.validate_json(row.payload)
        return event
    except ValidationError as error:
        raise CheckFailed(
            f"Event {row.seq} ({row.path}) is not a valid {row.type}: {error.errors()[0]['msg']}. "
            "Restore the run from a copy or a bundle."
        ) from None
