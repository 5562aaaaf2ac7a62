"""The tools that an experiment's members list, made ready before any call."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ledger.errors import BadInput
from sat.core.code import load
from sat.experiment.spec import Experiment
from sat.tools.function import FunctionTool
from sat.tools.python import python_tool
from sat.tools.settings import McpServer
from sat.tools.tool import Tool

# Every provider accepts these. Gemini refuses a digit at the start, and OpenAI a dot.
_VALID_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


@contextmanager
def load_tools(experiment: Experiment, folder: Path) -> Iterator[Mapping[str, Sequence[Tool]]]:
    """By the name that members list. An MCP server gives several under one name."""
    tools: dict[str, Sequence[Tool]] = {}
    ran: dict[Path, dict[str, Any]] = {}  # so that the tools in one file share its globals
    timeout_s = experiment.tool_timeout_s
    with ExitStack() as servers:
        for name in experiment.used_tools:
            key, source = f"tools.{name}", experiment.tools.get(name)
            if source is None:
                tools[name] = [python_tool(experiment.sandbox)]
            elif isinstance(source, McpServer):
                tools[name] = servers.enter_context(_open_server(key, source, experiment, folder))
            else:
                tools[name] = [FunctionTool(name, load(key, source, folder, ran), timeout_s)]
        _check_names(tools)
        yield tools


def _open_server(
    key: str, server: McpServer, experiment: Experiment, folder: Path
) -> AbstractContextManager[Sequence[Tool]]:
    try:
        from sat.tools.mcp_server import open_server
    except ImportError as error:
        raise BadInput(
            f"{key} needs a current `mcp` package ({error}). Run: pip install -U mcp"
        ) from None
    return open_server(key, server, experiment, folder)


def _check_names(tools: Mapping[str, Sequence[Tool]]) -> None:
    owners: dict[str, str] = {}
    for key, offered in tools.items():
        for name in (tool.definition.name for tool in offered):
            if not _VALID_NAME.fullmatch(name):
                raise BadInput(
                    f"tools.{key}: providers refuse the name {name!r}. Use up to 64 letters, "
                    "digits, _ and -, starting with a letter."
                )
            if name in owners:
                raise BadInput(
                    f"tools.{key} and tools.{owners[name]} both have a tool called {name!r}. "
                    "Rename one, or use only one."
                )
            owners[name] = key
