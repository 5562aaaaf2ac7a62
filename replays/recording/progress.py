"""Showing on stderr how far a run has come."""

import asyncio
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta

from replays.recording.tally import Tally
from sat.core.places import Stage
from sat.display import printable, to_stderr

LOG_EVERY_S = 30


class Progress:
    """Bars by stage on a terminal, and an occasional line anywhere else."""

    def __init__(
        self, tallies: Sequence[Tally], expected: Callable[[], Mapping[Stage, int]]
    ) -> None:
        self._tallies = tallies
        self._expected = expected
        self._began = time.monotonic()
        self._bought_before = self._bought
        self._calls_before = self._tally.calls.total()

    async def show(self) -> None:
        """Runs until cancelled."""
        with suppress(OSError):  # the terminal may hang up
            await (self._draw() if sys.stderr.isatty() else self._log())

    async def _log(self) -> None:
        while True:
            await asyncio.sleep(LOG_EVERY_S)
            stages = [f"{stage} {done}/~{total}" for stage, done, total in self._stages() if done]
            to_stderr(
                "\n  ".join([" · ".join([*stages, self._summary()]), *self._tally.activity()])
            )

    async def _draw(self) -> None:
        from rich.console import Console, Group
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        with Live(console=Console(stderr=True), auto_refresh=False, transient=True) as live:
            live.console.show_cursor()  # a second Ctrl-C leaves no time to restore it
            while True:
                bars = Table.grid(padding=(0, 2))
                for stage, done, total in self._stages():
                    bars.add_row(
                        stage, ProgressBar(total, done, width=30), f"{done:,} of ~{total:,}"
                    )
                lines = printable("\n".join([self._summary(), *self._tally.activity()]))
                live.update(Group(bars, Text(lines)), refresh=True)
                await asyncio.sleep(0.5)

    @property
    def _tally(self) -> Tally:
        return Tally.of_all(self._tallies)

    @property
    def _bought(self) -> int:
        return sum(tally.calls.total() - tally.reused for tally in self._tallies)

    def _stages(self) -> list[tuple[Stage, int, int]]:
        calls = self._tally.calls
        totals = {**self._expected()}
        totals |= {stage: done for stage, done in calls.items() if not totals.get(stage)}
        return [(stage, calls[stage], max(calls[stage], n)) for stage, n in totals.items() if n]

    def _summary(self) -> str:
        summary = str(self._tally)
        if self._bought > self._bought_before:
            # Sweeps go on borrowing, while a fork does nearly all of that at its start.
            made = self._tally.calls.total() - self._calls_before
            pace = made if len(self._tallies) > 1 else self._bought - self._bought_before
            left = sum(total - done for _, done, total in self._stages())
            seconds = round((time.monotonic() - self._began) * left / pace)
            summary += f" · about {timedelta(seconds=seconds)} left"
        return summary
