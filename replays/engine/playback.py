"""Outcomes from the run's own record. Each is checked against the step that asks for it."""

from collections.abc import Iterator, Sequence

from ledger.errors import CheckFailed
from ledger.runs import Row
from ledger.texts import Content, Text
from replays.engine import Source
from replays.engine.history import History
from replays.engine.journal import LedgerJournal
from sat.core.codec import decode, entry
from sat.core.steps import Effect, Event, Outcome, R, Remark

RESTORE_OR_FORK = (
    "Restore the code that recorded it, or carry the change into a new run with `sat fork`."
)


class Playback(Source):
    """Raises `CheckFailed` if the code no longer does what the run recorded.

    With `complete`, a step that has no record is such a failure. With `same_code`, so is a result
    of a user's code that has been edited since. For a run that is being written, pass its
    `journal`, which holds the outcomes that are not yet on disk.
    """

    def __init__(
        self,
        history: History,
        *,
        complete: bool = False,
        same_code: bool = True,
        journal: LedgerJournal | None = None,
    ) -> None:
        self.history, self.run = history, history.run
        self._complete, self._same_code = complete, same_code
        self._unsaved = journal.unsaved if journal else {}
        self._used = bytearray(self.run.head.seq + 1)  # a flag for each event, by seq
        self._due_from = len(self._used)  # from this seq on, an agent's calls must be made again
        # The path of the last agent whose output was found. All of that agent's calls are recorded.
        self._last_enclosing: str | None = None

    def find(self, path: str, effect: Effect[R]) -> Outcome[R] | None:
        for enclosed in self.run.outcomes_under(effect.encloses) if effect.encloses else ():
            if enclosed.seq < self._due_from:
                self._use(enclosed)
        if effect.among and self._is_complete_under(effect.among) and not self.run.outcome(path):
            others = self.run.outcomes_under(effect.among)
            raise self.diverged(path, effect.difference(self._remarks(*others)))
        if (row := self._recorded(path, effect.result)) is None:
            return Outcome(*self._unsaved[path]) if path in self._unsaved else None
        self._last_enclosing = effect.encloses or self._last_enclosing
        event = decode(row, effect.result)
        if not effect.fits(event):
            raise self.diverged(path, effect.difference(self._remarks(row)))
        checks_code = self._same_code and effect.revision
        if checks_code and getattr(event, "revision", None) not in (None, effect.revision):
            raise self.diverged(path, "the code that gave its result has been edited since.")
        texts = self.run.texts(row)
        return Outcome(event.restored(self.run) if texts else event, texts)

    def note(self, path: str, event: Event) -> bool:
        kind = type(event)
        if not kind.outcome or (row := self._recorded(path, kind)) is None:
            return kind.outcome and path in self._unsaved
        # Comparing bytes is quick. If they differ, an older release may have stored the same
        # decision.
        payload = entry(path, event).payload
        same = row.payload == payload and row.type == kind.__name__
        if not same and decode(row, kind).restored(self.run) != event:
            change = f"- {row.payload[:1000]}\n+ {payload[:1000]}"
            raise self.diverged(path, f"its decision differs.\n{change}")
        return True

    def had(self, path: str) -> bool:
        row = self.history.outcome(path)
        return row is not None and row.seq < len(self._used)

    def recall(self, path: str) -> Text | None:
        if path in self._unsaved:
            text: Text = self._unsaved[path][1][0]
            return text
        row = self.history.outcome(path)
        return self.run.first_text(row) if row else None

    def expect_programs_to_call_again(self) -> None:
        """Calls from before the last resume are excused, as a failed attempt may have made them."""
        self._due_from = max((row.seq for row in self.run.rows("RunResumed")), default=0)

    def check_all_used(self, outcomes: int) -> None:
        if self._used.count(1) != outcomes:
            row = next(row for row in self.run.rows() if row.outcome and not self._used[row.seq])
            raise self.diverged(row.path, f"the method never came to this {row.type}.")

    def diverged(self, path: str, difference: str) -> CheckFailed:
        return CheckFailed(
            f"Run {self.run.name!r} diverged at {path}: {difference}\n{RESTORE_OR_FORK}"
        )

    def _recorded(self, path: str, kind: type[Event]) -> Row | None:
        row = self.history.outcome(path)
        if row is None and self._complete:
            raise self.diverged(path, f"the method needs a {kind.__name__} that the record lacks.")
        if row:
            self._use(row)
        return row

    def _is_complete_under(self, path: str) -> bool:
        return self._complete or path.startswith(f"{self._last_enclosing}/")

    def _use(self, row: Row) -> None:
        if row.seq < len(self._used):
            self._used[row.seq] = 1

    def _remarks(self, *outcomes: Row) -> Iterator[tuple[Remark, Sequence[Content]]]:
        """This reads the whole run, so it is only for explaining a divergence."""
        paths = {outcome.path for outcome in outcomes}
        for row, remark in self.history.events(*Remark.__subclasses__()):
            if row.path in paths:
                yield remark, self.run.contents(row)
