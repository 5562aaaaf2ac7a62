"""The `[tools]` and `[sandbox]` tables of an experiment file."""

from typing import Annotated, Literal

from pydantic import Field

from sat.core.settings import OPERATION, REPLIES, Settings

PYTHON = "python"  # the built-in tool


class McpServer(Settings):
    mcp: Annotated[str | tuple[str, ...], REPLIES]
    """The command that starts the server, as a list, or its address."""


class Sandbox(Settings):
    kind: Annotated[Literal["bubblewrap", "docker", "podman", "none"] | None, OPERATION] = None
    """What confines the code. The default is bubblewrap, which needs Linux."""
    image: Annotated[str | None, REPLIES] = None
    """The container image, for Docker or Podman."""
    timeout_s: Annotated[float, Field(gt=0, le=3600), REPLIES] = 30
    """How long one piece of code may run."""
    memory_mb: Annotated[int, Field(ge=64), REPLIES] = 1024
    """How much memory one piece of code may take."""
