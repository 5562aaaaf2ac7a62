"""Steps that cannot finish now. They stop whatever depends on them, so no outage is scored."""

from collections.abc import Awaitable, Iterable
from typing import TypeVar

T = TypeVar("T")


class Pending(Exception):
    """The step has no outcome yet.

    The message gives the cause and the next step. It names no path, so that a run can report each
    cause once.
    """


class Faulted(Pending):
    """The step was tried and failed, as in an outage. It was not just cut short by a stop."""


class Unsettled(Pending):
    """The step needs a lead, a bank or a best member that is still to be chosen."""


def gravest(errors: Iterable[BaseException]) -> BaseException:
    """The error to raise for several jobs: any real error, else the first kind listed below."""
    kinds: list[type[BaseException]] = [Unsettled, Pending, Faulted]
    return min(errors, key=lambda e: kinds.index(type(e)) if type(e) in kinds else -1)


async def in_turn(work: Iterable[Awaitable[T]]) -> list[T]:
    """Run jobs one after another. If one raises `Pending`, the rest run before it is raised."""
    results = []
    error: BaseException | None = None
    for job in work:
        try:
            results.append(await job)
        except Pending as pending:
            error = gravest([error or pending, pending])
    if error:
        raise error
    return results
