"""The tools that an experiment's members list, made ready before any call."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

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
    for name in experiment.used_tools:
        source = experiment.tools.get(name)
        if source is None:
            tools[name] = [python_tool(experiment.sandbox)]
        elif isinstance(source, McpServer):
            raise NotImplementedError
        else:
            code = load(f"tools.{name}", source, folder)
            tools[name] = [FunctionTool(name, code, experiment.tool_timeout_s)]
    _check_names(tools)
    yield tools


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
                    "Rename one of them."
                )
            owners[name] = key
