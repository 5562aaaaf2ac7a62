"""Loading users' own methods. Only an experiment file or a flag may name the code to load."""

import inspect
import runpy
import sqlite3
import traceback
from collections.abc import Mapping
from pathlib import Path

from ledger.errors import BadInput, SatError, suggest
from ledger.files import refuse_database
from sat.core.pending import Pending
from sat.methods import Method, Task, Turn


def load_methods(references: Mapping[str, str], folder: Path) -> dict[str, Method]:
    """Each reference is `FILE.py:FUNCTION`, or `FILE.py` if the function has the method's name."""
    return {name: _load(name, reference, folder) for name, reference in references.items()}


def locate(key: str, reference: str, folder: Path) -> tuple[Path, str]:
    """The file and the function that a setting such as `methods.NAME` refers to."""
    stem, _, function = reference.partition(".py:")
    file = folder / (f"{stem}.py" if function else reference)
    if not file.is_file():
        raise BadInput(f'{key}: {file} does not exist. Write "FILE.py:FUNCTION".')
    refuse_database(file)
    return file, function or key.partition(".")[2]


def _load(name: str, reference: str, folder: Path) -> Method:
    file, function = locate(f"methods.{name}", reference, folder)
    try:
        namespace = runpy.run_path(str(file))
    except (Exception, SystemExit) as error:
        raise BadInput(f"methods.{name}: {file} failed to load: {error!r}. Mend it.") from error
    methods: dict[str, Method] = {
        key: value for key, value in namespace.items() if inspect.iscoroutinefunction(value)
    }
    if function not in methods:
        raise BadInput(
            f"methods.{name}: {file} has no `async def {function}`. {suggest(function, methods)}"
        )
    return _explaining_faults(name, methods[function])


def _explaining_faults(name: str, method: Method) -> Method:
    async def guarded(task: Task) -> Turn:
        try:
            return await method(task)
        except (Pending, SatError, sqlite3.Error):
            raise
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            theirs = [frame for frame in frames if frame.filename == inspect.getfile(method)]
            raise BadInput(
                f"Method {name!r} raised {error!r} at {task.path}:\n"
                f"{''.join(traceback.format_list(theirs))}Mend it, then run again to resume."
            ) from error

    return guarded
