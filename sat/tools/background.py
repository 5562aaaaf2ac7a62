"""Running tools in daemon threads, so that one that hangs holds up neither the run nor its exit."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from functools import cache
from threading import Thread
from typing import Any, TypeVar

T = TypeVar("T")


async def in_thread(function: Callable[[], T]) -> T:
    """Unlike `asyncio.to_thread`, this leaves no thread that Python waits for as it exits."""
    future: Future[T] = Future()

    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except StopIteration as error:  # asyncio's futures cannot hold it
                future.set_exception(RuntimeError(repr(error)))
            except BaseException as error:
                future.set_exception(error)

    Thread(target=work, name="tool", daemon=True).start()
    return await asyncio.wrap_future(future)


def on_tools_loop(coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    """All async tools share one event loop, since their connections outlive any one run's."""
    return asyncio.run_coroutine_threadsafe(coroutine, _tools_loop())


@cache
def _tools_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, name="tools", daemon=True).start()
    return loop
