"""One cap covers all the questions put to an experiment, in whichever runs they are."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from ledger import locks
from ledger.runs import Run
from ledger.store import Ledger
from replays.engine.history import History
from replays.recording.record import Prices
from replays.recording.setup import Setup
from replays.recording.tally import Tally
from sat.runs import start_of
from sat.totals import Totals

KINDS = ("question", "questions")


@contextmanager
def spent_on_questions(
    ledger: Ledger,
    setup: Setup,
    prices: Prices,
    notify: Callable[[str], None],
    *,
    but: str | None = None,
    serving: bool = False,
) -> Iterator[float]:
    """What they have cost or may have. Processes take turns to spend, and a server keeps its."""
    if setup.kind not in KINDS or setup.about is None or setup.experiment.budget_usd is None:
        yield 0.0
        return
    with ExitStack() as held:
        held.enter_context(locks.spending(ledger.file, setup.about, notify, keep=serving))
        notes, starts = ledger.notes(), ((run, start_of(run)) for run in ledger.runs())
        yield sum(
            _committed_usd(run, Totals.of(run, notes[run.id].totals), prices)
            for run, start in starts
            if start["kind"] in KINDS and start["about"] == setup.about and run.name != but
        )


def _committed_usd(run: Run, totals: Totals, prices: Prices) -> float:
    """The sum is noted wherever nothing was in flight, so that each event is counted only once."""
    tally = Tally(prices, after=totals.committed_to)
    tally.catch_up(History(run))
    committed_usd = totals.committed_usd + tally.committed_usd
    if tally.is_settled and totals.committed_to < totals.seq == run.head.seq:
        totals.committed_usd, totals.committed_to = committed_usd, totals.seq
        totals.store(run)
    return committed_usd
