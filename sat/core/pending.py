"""A step without an outcome. It stops whatever depends on it, so an outage is never scored."""

from collections.abc import Awaitable, Iterable
from typing import TypeVar

T = TypeVar("T")


class Pending(Exception):
    """This step has no outcome yet. The text gives the cause and next step, alike for a cause."""


class Faulted(Pending):
    """The step had its chance, and a fault elsewhere denied it. No stop cut it short."""


class Unsettled(Pending):
    """The step needs a lead, a bank or a best member that is still to be chosen."""


def gravest(errors: Iterable[BaseException]) -> BaseException:
    """The one that speaks for all: work is only as far along as its most hindered part."""
    lesser: list[type[BaseException]] = [Unsettled, Pending, Faulted]
    return min(errors, key=lambda e: lesser.index(type(e)) if type(e) in lesser else -1)


async def in_turn(work: Iterable[Awaitable[T]]) -> list[T]:
    """One job after another. Each goes as far as it can before `Pending` is raised."""
    results = []
    hindrance: BaseException | None = None
    for job in work:
        try:
            results.append(await job)
        except Pending as pending:
            hindrance = gravest([hindrance or pending, pending])
    if hindrance:
        raise hindrance
    return results
