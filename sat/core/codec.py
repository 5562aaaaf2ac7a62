"""Between typed events and the ledger's rows."""

from collections.abc import Sequence
from typing import TypeVar

from pydantic import ValidationError

from ledger.appending import Entry
from ledger.errors import CheckFailed
from ledger.runs import Row
from ledger.texts import Content
from sat.core.steps import Event

E = TypeVar("E", bound=Event)


def entry(path: str, event: Event, texts: Sequence[Content] = ()) -> Entry:
    kind, (stored, apart) = type(event), event.as_stored()
    payload = kind.__pydantic_serializer__.to_json(stored, exclude_defaults=True).decode()
    texts = [*texts, *apart] if apart else texts
    return Entry(kind.__name__, kind.version, path, kind.outcome, payload, texts)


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
