"""Where new events go."""

from collections.abc import Callable, Sequence
from typing import Any

from ledger.group_commit import Appender
from ledger.runs import Run
from ledger.texts import Text
from replays.engine.codec import entry
from sat.core.steps import Event

PATH_SLOTS = 1 << 22


class Journal:
    """This one keeps nothing."""

    def write(self, path: str, event: Event, texts: Sequence[Text] = ()) -> None:
        """Return at once. It is on disk only when `saved` has returned."""

    async def saved(self) -> None:
        """Wait until all that was written is on disk."""


class LedgerJournal(Journal):
    """Appends to a run. Order is kept, so an event is on disk before any later one is."""

    def __init__(self, run: Run, listener: Callable[[str, Event], None]) -> None:
        self._listener = listener
        self.unsaved: dict[str, tuple[Any, Sequence[Text]]] = {}  # outcomes, by path
        self.appender = Appender(run, on_commit=self.unsaved.clear)
        self._resumed = any(run.rows(outcomes=True))
        self._written = bytearray(PATH_SLOTS)  # by a path's hash, which keeps memory flat

    def may_hold(self, path: str) -> bool:
        """False only if the run has no outcome there, which spares a new run most look-ups."""
        return self._resumed or bool(self._written[hash(path) % PATH_SLOTS])

    def write(self, path: str, event: Event, texts: Sequence[Text] = ()) -> None:
        new = entry(path, event, texts)
        if new.outcome:
            self.unsaved[path] = event, texts
            self._written[hash(path) % PATH_SLOTS] = 1
        self.appender.append(new)
        self._listener(path, event)

    async def saved(self) -> None:
        await self.appender.committed()
