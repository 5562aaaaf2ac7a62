"""The process that holds a user's grader. It runs as a script, and imports nothing of `sat`.

Its texts are sent whole. The parent scrubs them before it cuts them, or half a key could survive.
"""

import asyncio
import base64
import faulthandler
import inspect
import json
import numbers
import os
import pickle
import sys
import traceback
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

_GRACE_S = 5  # The parent enforces the deadline. This is for when the parent is gone.


def load(name: str, sources: dict[str, str], pickled: str | None) -> Any:
    """A function from the first of its `sources`, or one that was given as an object."""
    for file, source in sources.items():
        if decode_source(Path(file).read_bytes()) != source:
            raise RuntimeError(f"{file} was edited while the run was going on")
    if pickled:
        return pickle.loads(base64.b64decode(pickled))
    file, source = next(iter(sources.items()))
    sys.path.insert(0, str(Path(file).parent))
    module = sys.modules["__grader__"] = ModuleType("__grader__")
    module.__file__ = file
    exec(compile(source, file, "exec"), vars(module))
    return getattr(module, name)


def grade(function: Any, loop: asyncio.Runner, problem: dict[str, Any], reply: str) -> Any:
    problem["options"] = tuple(problem["options"])
    result = function(SimpleNamespace(**problem), reply)
    if inspect.iscoroutine(result):
        result = loop.run(result)
    score, feedback = result if isinstance(result, tuple | list) else (result, None)
    score = score.item() if hasattr(score, "item") else score  # NumPy's and PyTorch's scalars
    if not isinstance(score, numbers.Real) or not 0 <= float(score) <= 1:
        raise TypeError(f"it must return a boolean or a score from 0 to 1, not {result!r}")
    if feedback is not None and not isinstance(feedback, str):
        raise TypeError(f"its feedback must be text, not {feedback!r}")
    return {"score": float(score), "feedback": feedback}


def failure(error: BaseException, sources: dict[str, str]) -> dict[str, str]:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == next(iter(sources), None)]
    where = f" at line {lines[-1]}" if lines else ""
    return {"error": f"raised {type(error).__name__}{where}: {error}"}


def serve() -> None:
    # The grader, and whatever it runs, may read and print without touching the conversation.
    questions, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr  # which can print any character, whatever the locale
    greeting = json.loads(questions.readline())
    os.environ.update(greeting["variables"])
    sys.path += greeting["path"]
    try:
        function = load(greeting["function"], greeting["sources"], greeting["pickled"])
        inspect.signature(function).bind("problem", "reply")
    except BaseException as error:
        print(json.dumps(failure(error, greeting["sources"])), file=answers, flush=True)
        return
    print("{}", file=answers, flush=True)
    with asyncio.Runner() as loop:
        for line in questions:
            faulthandler.dump_traceback_later(greeting["timeout_s"] + _GRACE_S, exit=True)
            try:
                answer = grade(function, loop, *json.loads(line))
            except BaseException as error:  # even SystemExit, from code that a model wrote
                answer = failure(error, greeting["sources"])
            faulthandler.cancel_dump_traceback_later()
            print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    serve()
