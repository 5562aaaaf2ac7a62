"""The engine that steps run on. It knows paths, effects and events, and nothing about teams.

A step's outcome comes from the first source in a list that has one:

    replay            [Playback]
    run, resume       [Playback, Live]
    fork              [Playback, Lender, Live]
    sweep, serve      [Playback, Lender, SharedPurchase], which shares Live between the runs
    --offline         the same, but Live can call no model
"""

from collections.abc import Sequence

from ledger.texts import Text
from replays.engine.scheduling import Scheduler
from sat.core.pending import Pending
from sat.core.steps import Effect, Event, Outcome, R


class Source:
    """Somewhere that outcomes come from. Returning None or False defers to the next source."""

    def find(self, path: str, effect: Effect[R]) -> Outcome[R] | None:
        """Return an outcome that exists already, without waiting or paying."""
        return None

    async def make(self, path: str, effect: Effect[R]) -> Outcome[R] | None:
        """Produce the outcome. This is called only if no source's `find` returned one."""
        return None

    def note(self, path: str, event: Event) -> bool:
        return False

    def had(self, path: str) -> bool:
        return False

    def recall(self, path: str) -> Text | None:
        return None


class Engine:
    """Implements `sat.core.steps.Steps`."""

    def __init__(self, sources: Sequence[Source], scheduler: Scheduler) -> None:
        self._sources = sources
        self.together, self.each = scheduler.together, scheduler.each

    async def perform(self, path: str, effect: Effect[R]) -> Outcome[R]:
        for source in self._sources:
            if outcome := source.find(path, effect):
                return outcome
        for source in self._sources:
            if outcome := await source.make(path, effect):
                return outcome
        raise Pending("The run stopped before this step.")

    def note(self, path: str, event: Event) -> None:
        for source in self._sources:
            if source.note(path, event):
                return

    def had(self, path: str) -> bool:
        return any(source.had(path) for source in self._sources)

    def recall(self, path: str) -> Text:
        texts = (source.recall(path) for source in self._sources)
        return next(text for text in texts if text is not None)
