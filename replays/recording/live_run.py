"""Opening the engine on a run that is being written, whatever its program."""

import time
from collections.abc import Callable

from ledger.runs import Run
from replays.engine import Engine, Source
from replays.engine.journal import LedgerJournal
from replays.engine.live import Live
from replays.engine.playback import Playback
from replays.engine.scheduling import Brake, ConcurrentScheduler
from replays.recording.record import Recording
from replays.recording.setup import OwnCode
from replays.reuse.edits import Editor
from replays.reuse.index import ReplyIndex
from replays.reuse.lending import Lender, SharedPurchase
from replays.reuse.parents import Inheritance
from sat.core.events import RunStopped
from sat.core.steps import Event, Services
from sat.teamwork.team import Team


class LiveRun:
    """The program is read back from the ledger, exactly as a replay will read it."""

    def __init__(
        self, run: Run, code: OwnCode, services: Services, listener: Callable[[str, Event], None]
    ) -> None:
        self.run, self.recording = run, Recording(run)
        self.setup = self.recording.setup(code)
        self.journal = LedgerJournal(run, listener)
        self.services = services
        self.live = Live(self.journal, services)
        self.lender: Lender | None = None

    def open_engine(
        self,
        brake: Brake,
        reply_index: ReplyIndex | None = None,
        inheritance: Inheritance | None = None,
        queue: Source | None = None,
        *,
        has_company: bool = False,
    ) -> Callable[[], Team]:
        """Gives a maker of teams, since each pass through the program needs a new one.

        With a `reply_index` the run borrows replies, and with a `queue` it uses batches. If it
        `has_company`, as a sweep's cell does, it shares each reply as soon as it has bought it.
        """
        recording, journal = self.recording, self.journal
        experiment = recording.experiment(recording.last_session)
        found: list[Source] = [Playback(recording.history, journal=journal)]
        buyers: list[Source] = [queue, self.live] if queue else [self.live]
        if recording.edits.texts:
            found.append(Editor(recording.edits.texts, journal))
        if reply_index:
            models, redoes = experiment.all_models, recording.edits.redoes
            self.lender = Lender(models, inheritance, reply_index, journal, self.services, redoes)
            found.append(self.lender)
            if has_company:
                buyers = [SharedPurchase(self.run, found, buyers, journal, reply_index)]
        engine = Engine([*found, *buyers], ConcurrentScheduler(experiment.concurrency, brake))
        return lambda: self.setup.team(engine)

    def stop(self, reasons: list[str]) -> None:
        self.journal.write("run", RunStopped(reasons=reasons, at=int(time.time())))
        self.journal.appender.flush()
