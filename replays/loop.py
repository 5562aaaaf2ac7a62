"""Running a coroutine to its end from ordinary code, a notebook's event loop included."""

import asyncio
import signal
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")
INTERRUPTED = "Interrupted."
STOPPING = "Stopping once the calls in flight have landed. Ctrl-C now abandons them."

if sys.platform == "win32":
    new_event_loop = asyncio.new_event_loop
    STOP_SIGNALS = [signal.SIGTERM]
else:
    from uvloop import new_event_loop

    STOP_SIGNALS = [signal.SIGTERM, signal.SIGHUP]


def finish(work: Coroutine[Any, Any, T]) -> T:
    """The work gets a thread and a loop of its own, and this thread stays free for Ctrl-C."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            with asyncio.Runner(loop_factory=new_event_loop) as runner:
                result = runner.run(work)
        except BaseException as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(result)

    threading.Thread(target=run, daemon=True).start()
    while not wait([outcome], timeout=0.2).done:  # an endless wait is deaf to signals on Windows
        pass
    return outcome.result()


@contextmanager
def stop_signal(notify: Callable[[str], None]) -> Iterator[Future[None]]:
    """Ctrl-C, SIGTERM and SIGHUP complete it. After that, Ctrl-C raises `KeyboardInterrupt`."""
    signalled: Future[None] = Future()
    if threading.current_thread() is not threading.main_thread():
        yield signalled
        return

    def handle(*_: object) -> None:
        for number in previous:  # schedulers and shells repeat theirs
            signal.signal(number, lambda *_: None)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signalled.set_result(None)
        notify(STOPPING)

    # Under nohup, a hang-up is meant to be ignored.
    others = (n for n in STOP_SIGNALS if signal.getsignal(n) is not signal.SIG_IGN)
    previous = {number: signal.getsignal(number) for number in (signal.SIGINT, *others)}
    try:
        for number in previous:
            signal.signal(number, handle)
        yield signalled
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
