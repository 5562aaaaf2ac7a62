"""A method that is a program: it reads the problem on stdin, and prints its reply."""

import re
import shutil
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from ledger.errors import BadInput
from ledger.texts import Text
from sat.core.code import Code
from sat.core.commands import command_revision
from sat.core.events import OutputReturned
from sat.core.pending import Pending
from sat.core.steps import Effect, Outcome, Step
from sat.experiment.spec import Command
from sat.methods import Method, Task, Turn

Execute = Callable[[Task, Step], Awaitable[str]]
_SCRIPT = re.compile(r"[^-].*\.(py|sh|m?js|ts)")


class RunProgram(Effect[OutputReturned]):
    """It is never borrowed: a fork runs the program again, and borrows its calls."""

    result = OutputReturned

    def __init__(self, task: Task, run: Execute | None, revision: str | None) -> None:
        self.task, self.run, self.revision = task, run, revision
        self.fingerprint, self.encloses = task.problem.asked, task.path

    async def perform(self, step: Step) -> Outcome[OutputReturned]:
        if self.run is None:
            raise Pending("The program has yet to answer.")
        output, place = await self.run(self.task, step), self.task.place
        returned = OutputReturned(inputs=self.fingerprint, place=place, revision=self.revision)
        return Outcome(returned, [Text(output)])


def load_command(name: str, settings: Command, folder: Path) -> Code:
    """The method that runs the program, and the program's revision."""
    from replays.programs.process import ProgramRunner  # a plain replay needs no HTTP server

    folder, (program, *arguments) = folder.resolve(), settings.command
    executable = shutil.which(program if Path(program).name == program else str(folder / program))
    if executable is None or "\0" in "".join(arguments):
        raise BadInput(
            f"methods.{name}: {program!r} is no program that can be run. Give each word of the "
            'command apart, as in ["python", "agent.py"] or ["./agent.sh"].'
        )
    if arguments and _SCRIPT.fullmatch(arguments[0]) and not (folder / arguments[0]).exists():
        raise BadInput(f"methods.{name}: {folder / arguments[0]} does not exist. Check its name.")
    version = command_revision(settings.command, folder)
    runner = ProgramRunner(name, [str(Path(executable).absolute()), *arguments], folder, settings)
    return Code(partial(_solve, runner.run, version), version)


def recorded_command(name: str) -> Method:
    """For a replay, which takes the program's output as recorded and never runs it."""
    return partial(_solve, None, None)


async def _solve(run: Execute | None, revision: str | None, task: Task) -> Turn:
    return await task.output(RunProgram(task, run, revision))
