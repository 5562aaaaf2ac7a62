"""The `[tools]` and `[sandbox]` tables of an experiment file."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from sat.core.settings import OPERATION, REPLIES, Settings

PYTHON = "python"  # the built-in tool


class McpServer(Settings):
    mcp: Annotated[str | tuple[str, ...], Field(min_length=1), REPLIES]
    """The command that starts the server, as a list, or its address."""
    headers_env: Annotated[dict[str, str], OPERATION] = Field(default_factory=dict)
    """Headers to send to that address, each with the variable that holds its value."""

    @model_validator(mode="after")
    def _address_is_plain(self) -> Self:
        if isinstance(self.mcp, str):
            address = urlsplit(self.mcp)
            if address.scheme not in ("http", "https") or not address.hostname:
                raise ValueError(
                    'give an http or https address, or a command as a list: ["python", "server.py"]'
                )
            if address.username or re.search("(?i)key|token|secret|auth", address.query):
                raise ValueError(
                    "the address is recorded, so it may hold no password or key. Send a key "
                    'as in headers_env = { Authorization = "MY_VARIABLE" }'
                )
        return self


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
