"""The tools that an experiment's members list, made ready before any call."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from sat.experiment.spec import Experiment
from sat.tools.tool import Tool


@contextmanager
def load_tools(experiment: Experiment, folder: Path) -> Iterator[Mapping[str, Sequence[Tool]]]:
    """By the name that members list. An MCP server gives several under one name."""
    if experiment.used_tools:
        raise NotImplementedError
    yield {}
