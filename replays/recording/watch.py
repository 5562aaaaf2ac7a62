"""Following the runs that other processes are writing."""

import time
from collections import defaultdict
from collections.abc import Iterator

from ledger.locks import is_being_written
from ledger.store import FilePath, reading
from replays.engine.history import History
from replays.recording.monitor import Monitor, activity, spend_so_far

EVERY_S = 2


def watch(ledger: FilePath | None) -> Iterator[str]:
    """What the running runs are doing, every few seconds, until there are none."""
    monitors: dict[str, Monitor] = defaultdict(Monitor)
    while True:
        lines = []
        with reading(ledger) as book:
            for run in (run for run in book.runs() if is_being_written(book.file, run.name)):
                (monitor := monitors[run.name]).catch_up(History(run))
                lines.append(f"{run.name}: {spend_so_far([monitor])}")
                lines += (f"  {line}" for line in activity([monitor]))
        if not lines:
            return
        yield "\n".join(lines)
        time.sleep(EVERY_S)
