"""Users' own methods. Only an experiment or a flag may name the code to load."""

import inspect
import sqlite3
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ledger.errors import BadInput, SatError
from sat.core.code import Code, Function, describe, load
from sat.core.pending import Pending
from sat.core.secrets import scrub
from sat.core.settings import Reference
from sat.methods import Method, Task, Turn


def load_method(name: str, reference: Reference, folder: Path) -> Code:
    function, revision = load(f"methods.{name}", reference, folder)
    if not inspect.iscoroutinefunction(function):
        raise BadInput(f"methods.{name}: its function must be defined with `async def`.")
    return Code(_explaining_faults(name, function), revision)


class WatchedOpenings(Sequence[Turn]):
    """A user's method is charged only for the openings that it reads."""

    def __init__(self, openings: Sequence[Turn]) -> None:
        self._openings = openings
        self.members: set[str] = set()

    def __len__(self) -> int:
        return len(self._openings)

    def __getitem__(self, index: int | slice) -> Any:
        read = self._openings[index] if isinstance(index, slice) else [self._openings[index]]
        self.members.update(turn.agent.model.name for turn in read)
        return self._openings[index]

    def __add__(self, others: list[Turn]) -> list[Turn]:
        return [*self, *others]

    def __radd__(self, others: list[Turn]) -> list[Turn]:
        return [*others, *self]


def _explaining_faults(name: str, method: Function) -> Method:
    async def guarded(task: Task) -> Any:
        try:
            return await method(task)
        except (Pending, SatError) as error:  # which the user's code may raise too
            raise type(error)(scrub(str(error))) from None
        except (Exception, SystemExit) as error:
            if isinstance(error, sqlite3.Error) and hasattr(error, "sqlite_errorcode"):
                raise
            _, first, *below = *traceback.extract_tb(error.__traceback__), None
            frames = [f for f in (first, *below) if f and first and f.filename == first.filename]
            lines = scrub("".join(traceback.format_list(frames)))
            raise BadInput(
                f"Method {name!r} raised {describe(error)} at {task.path}:\n"
                f"{lines}Mend it, then run again to resume."
            ) from None

    return guarded
