from pathlib import Path

from sat.core.code import Code
from sat.experiment.spec import Command
from sat.methods import Method


def load_command(name: str, command: Command, folder: Path) -> Code:
    """The method that runs the program, and the program's revision."""
    raise NotImplementedError


def recorded_command(name: str) -> Method:
    """For a replay, which takes the program's output as recorded and never runs it."""
    raise NotImplementedError
