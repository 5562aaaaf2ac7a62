"""What every kind of tool offers to a turn."""

import asyncio
from collections.abc import Awaitable
from typing import NamedTuple, Protocol

from sat.core.pending import Faulted
from sat.providers.exchange import ToolDefinition


class ToolOutput(NamedTuple):
    text: str
    is_error: bool = False


class Tool(Protocol):
    @property
    def definition(self) -> ToolDefinition: ...

    @property
    def revision(self) -> str:
        """A hash of all that decides its results, apart from its arguments."""

    @property
    def is_reusable(self) -> bool:
        """False if it closes over variables, since its revision does not cover those."""

    async def call(self, arguments: str) -> ToolOutput:
        """`arguments` is JSON from a model. Raises `Faulted` if the call must be tried again."""


async def answer_within(
    seconds: float | None, tool: str, call: Awaitable[ToolOutput]
) -> ToolOutput:
    """A tool that hangs may be waiting on an outage, so its call stays pending."""
    try:
        return await asyncio.wait_for(call, seconds)
    except TimeoutError:
        raise Faulted(
            f"The tool {tool!r} gave no result within {seconds:g} s. Mend it, or raise "
            "tool_timeout_s, then run again."
        ) from None
