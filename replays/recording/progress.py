"""Showing how far a run has come."""

import asyncio
import html
import sys
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta

from replays.recording.monitor import Monitor, activity, spend_so_far
from sat.core.places import Stage
from sat.display import printable, to_stderr

LOG_EVERY_S = 30
DRAW_EVERY_S = 0.5


class Progress:
    """Bars by stage on a terminal or in a notebook, and an occasional line anywhere else."""

    def __init__(
        self, monitors: Sequence[Monitor], expected: Callable[[], Mapping[Stage, int]]
    ) -> None:
        self._monitors, self._expected = monitors, expected
        self._began = time.monotonic()
        self._calls_before, self._bought_before = self._calls.total(), self._bought

    async def show(self) -> None:
        """Runs until cancelled."""
        with suppress(OSError):  # the terminal may hang up
            if "ipykernel" in sys.modules and type(sys.stderr).__module__.startswith("ipykernel"):
                await self._in_notebook()
            await (self._on_terminal() if sys.stderr.isatty() else self._in_log())

    async def _in_log(self) -> None:
        while True:
            await asyncio.sleep(LOG_EVERY_S)
            stages = [f"{stage} {done}/~{total}" for stage, done, total in self._stages() if done]
            summary, *rest = self._lines()
            to_stderr("\n  ".join([" · ".join([*stages, summary]), *rest]))

    async def _on_terminal(self) -> None:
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
                    bar = ProgressBar(total, done, width=30)
                    bars.add_row(stage, bar, f"{done:,} of ~{total:,}")
                live.update(Group(bars, Text(printable("\n".join(self._lines())))), refresh=True)
                await asyncio.sleep(DRAW_EVERY_S)

    async def _in_notebook(self) -> None:
        def drawn() -> dict[str, str]:
            bars = (
                f'<div><progress max="{total}" value="{done}"></progress> '
                f"{stage}: {done:,} of ~{total:,}</div>"
                for stage, done, total in self._stages()
            )
            lines = "\n".join(self._lines())
            page = f"{''.join(bars)}<pre>{html.escape(lines)}</pre>"
            return {"text/html": page, "text/plain": lines}

        output = sys.modules["IPython.display"].display(drawn(), raw=True, display_id=True)
        try:
            while True:
                await asyncio.sleep(DRAW_EVERY_S)
                output.update(drawn(), raw=True)
        finally:
            output.update(drawn(), raw=True)

    @property
    def _calls(self) -> Counter[Stage]:
        return sum((monitor.totals.calls_by_stage for monitor in self._monitors), Counter())

    @property
    def _bought(self) -> int:
        return sum(each.totals.calls - each.totals.reused_calls for each in self._monitors)

    def _stages(self) -> list[tuple[Stage, int, int]]:
        calls, totals = self._calls, {**self._expected()}
        totals |= {stage: done for stage, done in calls.items() if not totals.get(stage)}
        return [(stage, calls[stage], max(calls[stage], n)) for stage, n in totals.items() if n]

    def _lines(self) -> list[str]:
        summary = spend_so_far(self._monitors)
        if bought := self._bought - self._bought_before:
            # Sweeps go on borrowing, while a fork does nearly all of that at its start.
            made = self._calls.total() - self._calls_before if len(self._monitors) > 1 else bought
            left = sum(total - done for _, done, total in self._stages())
            seconds = round((time.monotonic() - self._began) * left / made)
            summary += f" · about {timedelta(seconds=seconds)} left" if left else ""
        return [summary, *activity(self._monitors)]
