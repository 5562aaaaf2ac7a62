"""Where new events go."""

from collections.abc import Callable, Sequence
from typing import Any

from ledger.group_commit import Appender
from ledger.runs import Run
from ledger.texts import Content
from sat.core.codec import entry
from sat.core.steps import Event


class Journal:
    """The base class discards every event."""

    def write(self, path: str, event: Event, texts: Sequence[Content] = ()) -> None:
        """Return at once. It is on disk only when `saved` has returned."""

    async def saved(self) -> None:
        """Wait until all that was written is on disk."""


class LedgerJournal(Journal):
    """Appends to a run. Order is kept, so an event is on disk before any later one is."""

    def __init__(self, run: Run, listener: Callable[[str, Event], None]) -> None:
        self._listener = listener
        self.unsaved: dict[str, tuple[Any, Any]] = {}  # outcomes, by path
        self.appender = Appender(run, on_commit=self.unsaved.clear)

    def write(self, path: str, event: Event, texts: Sequence[Content] = ()) -> None:
        new = entry(path, event, texts)
        if new.outcome:
            self.unsaved[path] = event, texts
        self.appender.append(new)
        self._listener(path, event)

    async def saved(self) -> None:
        await self.appender.committed()
