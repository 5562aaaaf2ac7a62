"""Symbolic questions, put to a worker process because SymPy can hang and cannot be interrupted."""

import asyncio
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

from ledger.errors import SatError
from sat.grading.worker import Worker, WorkerEnded

DEADLINE_CPU_S = 5.0
_ATTEMPTS = 3
_TIMED_OUT = 1 if sys.platform == "win32" else -signal.SIGPROF  # faulthandler exits with 1
# A stack overflow ends in one of these signals, or on Windows in one of these statuses.
_CRASHED = (
    {0xC00000FD, 0xC0000005} if sys.platform == "win32" else {-signal.SIGSEGV, -signal.SIGBUS}
)


class GraderUnavailable(SatError):
    """The worker cannot run. No answer is marked wrong for that, and the run can resume."""

    exit_code = 3


class TooHard(Exception):
    """SymPy cannot settle the question, so the comparison that raised it ends as unequal."""


class Algebra:
    """Starts its worker at the first question, and another whenever one runs out of time."""

    def __init__(self, deadline_cpu_s: float = DEADLINE_CPU_S) -> None:
        self._deadline_cpu_s = deadline_cpu_s
        self._thread = ThreadPoolExecutor(1, "algebra")
        self._worker = Worker(Path(__file__).with_name("algebra_worker.py"), deadline_cpu_s)
        self._answer = lru_cache(maxsize=4096)(self._ask)

    async def equal(self, one: str, other: str) -> bool:
        """False also when either cannot be parsed."""
        return bool(await self._submit("equal", one, other))

    async def value(self, latex: str) -> float | None:
        return await self._submit("value", latex)

    def close(self) -> None:
        self._worker.kill(for_good=True)
        self._thread.shutdown(cancel_futures=True)
        self._worker.reap()

    async def _submit(self, *question: str) -> float | None:
        answer = await asyncio.wrap_future(self._thread.submit(self._answer, *question))
        if isinstance(answer, str):
            raise TooHard
        return answer

    def _ask(self, *question: str) -> float | str | None:
        """Asks again if the worker dies. A timeout, or a crash every time, counts as too hard."""
        endings = set()
        for _ in range(_ATTEMPTS):
            asked = time.monotonic()
            try:
                self._worker.start()
                asked = time.monotonic()
                answer: float | None = self._worker.ask(question)
                return answer
            except WorkerEnded as ended:
                if not ended.started and ended.code > 0:
                    raise GraderUnavailable(
                        f"The maths grader did not start. See why with `{sys.executable} -c "
                        '"import math_verify"`, fix that, and run again to resume.'
                    ) from None
                was_busy = ended.started and time.monotonic() - asked > self._deadline_cpu_s / 2
                if ended.code == _TIMED_OUT and was_busy:
                    return "out of time"
                endings.add(ended.code if ended.started else None)
        if endings <= _CRASHED:
            return "too deeply nested"
        raise GraderUnavailable(
            "The maths grader keeps being stopped, by a signal or for want of memory. "
            "Run again to resume."
        )
