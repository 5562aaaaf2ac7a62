"""The `[tools]` and `[sandbox]` tables of an experiment file."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from sat.core.settings import OPERATION, REPLIES, Settings

PYTHON = "python"  # the built-in tool


class McpServer(Settings):
    mcp: Annotated[str | tuple[str, ...], REPLIES]
    """The command that starts the server, as a list, or its address."""


class Sandbox(Settings):
    kind: Annotated[Literal["bubblewrap", "docker", "podman", "none"] | None, OPERATION] = None
    """What confines the code. The default is bubblewrap, which needs Linux."""
    image: Annotated[str | None, REPLIES] = None
    """The container image, for Docker or Podman. It must have `python3`."""
    timeout_s: Annotated[float, Field(gt=0, le=3600), REPLIES] = 30
    """How long one piece of code may run."""
    memory_mb: Annotated[int, Field(ge=64), REPLIES] = 1024
    """How much memory one piece of code may take."""

    @model_validator(mode="after")
    def _only_containers_have_images(self) -> Self:
        if (self.kind in ("docker", "podman")) != bool(self.image):
            raise ValueError(
                'kind = "docker" and kind = "podman" need an `image`, such as "python:3.12-slim", '
                "and no other kind takes one"
            )
        return self
