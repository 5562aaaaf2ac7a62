"""What every kind of tool offers to a turn."""

from typing import NamedTuple, Protocol

from sat.providers.exchange import ToolDefinition


class ToolError(Exception):
    """Raise this in a tool to send the model an error that it may recover from."""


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
