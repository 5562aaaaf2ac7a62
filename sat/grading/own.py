"""Users' own graders: what `[graders]` may say, and running those that are Python functions."""

import asyncio
import inspect
import json
import sys
import threading
from base64 import b64encode
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, StrictInt, model_validator

from ledger.errors import BadInput
from sat.core.code import is_users, locate, own_sources, revision, revision_of, without_bytecode
from sat.core.pending import Faulted
from sat.core.secrets import scrub
from sat.core.settings import NOTHING, OPERATION, SCORES, Reference, Settings, or_table
from sat.grading.worker import Worker, WorkerEnded
from sat.problems.problem import Problem
from sat.tools.settings import Sandbox

RUBRIC_PREFIX = "graders."  # a model grader's prompt is recorded among the templates
MAX_FEEDBACK_CHARS = 1000
_MAX_ERROR_CHARS = 400
_LOADING_S = 300


class OwnGrader(Settings):
    function: Annotated[Annotated[Reference, or_table(None)] | None, NOTHING] = None
    """A Python grader, as "FILE.py:FUNCTION". Its revision is what counts."""
    pass_at: Annotated[float, Field(ge=0, le=1), SCORES] = 0.5
    """The lowest score that counts as right."""
    timeout_s: Annotated[float, Field(gt=0, le=86_400), OPERATION] = 60
    """How long one grade may take."""
    concurrency: Annotated[StrictInt, Field(ge=1, le=256), OPERATION] = 4
    """How many processes run the function."""
    model: Annotated[str | None, SCORES] = None
    """The name of a model that grades, in place of a function."""
    prompt: Annotated[str | None, NOTHING] = None
    """A file with the model's rubric. Its text is what counts."""

    @model_validator(mode="before")
    @classmethod
    def _from_reference(cls, value: Any) -> Any:
        return {"function": value} if isinstance(value, str) or callable(value) else value

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if (self.function is None) == (self.model is None) or (self.function and self.prompt):
            raise ValueError(
                'give either function = "FILE.py:FUNCTION", or a `model` and perhaps a `prompt`'
            )
        return self


@dataclass(frozen=True)
class GraderCode:
    """A Python grader as it was read. Only an experiment may name it, and no ledger holds it."""

    name: str
    revision: str
    greeting: str  # what its processes are told as they start, as JSON
    timeout_s: float
    concurrency: int


class Appraisal(NamedTuple):
    score: float
    feedback: str | None


def load_grader(name: str, grader: OwnGrader, sandbox: Sandbox, folder: Path) -> GraderCode:
    """It is tried in a process of its own, before any call is paid for."""
    from sat.tools.python import check_sandbox, sandbox_revision, sandbox_variable

    assert grader.function
    key, sources, pickled = f"graders.{name}", {}, None
    if callable(grader.function):
        function, contents = "grade", [revision_of(grader.function)]
        pickled = _pickled(key, grader.function)
    else:
        file, function = locate(key, grader.function, folder)
        sources = without_bytecode(own_sources(file))
        contents = list(sources.values())
    if b"run_python" in b"".join([pickled or b"", *map(str.encode, sources.values())]):
        check_sandbox(sandbox)
        contents.append(sandbox_revision(sandbox))
    greeting = {
        "function": function,
        "sources": {str(path): source for path, source in sources.items()},
        "pickled": b64encode(pickled).decode() if pickled else None,
        "path": sys.path,
        "variables": sandbox_variable(sandbox),
        "timeout_s": grader.timeout_s,
    }
    limits = grader.timeout_s, grader.concurrency
    code = GraderCode(name, revision(function, contents), json.dumps(greeting), *limits)
    with closing(GraderPool(code)) as pool:
        if fault := pool.converse(None).get("error"):
            raise BadInput(
                f"{key}: {next(iter(sources), 'the function')} {_sentence(fault)} "
                f"It must define `{function}(problem, reply)`."
            )
    return code


def _pickled(key: str, function: object) -> bytes:
    """As it is now, since an import would miss a notebook's cells and values set at run time."""
    import cloudpickle

    if (module := inspect.getmodule(function)) and is_users(module.__name__):
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(function))
    except Exception as error:
        raise BadInput(
            f"{key}: a grader runs in a process of its own, and this one cannot be sent there "
            f"({scrub(str(error))}). Create clients and connections inside the function."
        ) from None


def _sentence(error: str) -> str:
    return scrub(error)[:_MAX_ERROR_CHARS].rstrip(".") + "."


class GraderPool:
    """The processes that run one grader. What it cannot score is pending, never wrong."""

    def __init__(self, code: GraderCode) -> None:
        self._code = code
        self._threads = ThreadPoolExecutor(code.concurrency, "grader")
        greeting = json.loads(code.greeting)
        script = Path(__file__).with_name("python_worker.py")
        self._workers = [Worker(script, greeting) for _ in range(code.concurrency)]
        self._idle = self._workers.copy()
        self._first_faults: dict[str, str] = {}
        # Every method comes to the same openings, and a timeout is not worth waiting for twice.
        self._submit = lru_cache(maxsize=256)(self._start)

    async def appraise(self, problem: Problem, reply: str) -> Appraisal:
        submitted = self._submit(replace(problem, images=()), reply)  # which remembers it
        answer = await asyncio.shield(asyncio.wrap_future(submitted))
        if "error" in answer:
            error = _sentence(answer["error"])
            fault = self._first_faults.setdefault(error.partition(":")[0], error)
            raise Faulted(
                f"The grader {self._code.name!r} {fault} Mend it if need be, then run again."
            )
        feedback = scrub(answer["feedback"] or "").strip()[:MAX_FEEDBACK_CHARS]
        return Appraisal(answer["score"], feedback or None)

    def close(self) -> None:
        for worker in self._workers:
            worker.kill(for_good=True)
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers:
            worker.reap()

    def _start(self, problem: Problem, reply: str) -> Future[dict[str, Any]]:
        golds = [problem.gold, *problem.other_golds] if problem.other_golds else problem.gold
        given = {"id": problem.id, "text": problem.text, "options": problem.options, "gold": golds}
        given_row = {**given, "row": json.loads(problem.row or "{}")}
        return self._threads.submit(self.converse, [given_row, reply])

    def converse(self, question: object) -> dict[str, Any]:
        """The worker's answer, or an `error`. With no question, it only loads the grader."""
        worker, overdue = self._idle.pop(), threading.Event()

        def give_up() -> None:
            overdue.set()
            worker.kill()

        def within(seconds: float, work: Any, *arguments: object) -> dict[str, Any]:
            alarm = threading.Timer(seconds, give_up)
            alarm.start()
            try:
                return work(*arguments) or {}
            finally:
                alarm.cancel()

        try:
            if "error" in (loaded := within(_LOADING_S, worker.start)):
                worker.reap()
                return loaded
            return within(self._code.timeout_s, worker.ask, question) if question else loaded
        except WorkerEnded as ended:
            if overdue.is_set() and ended.started:
                return {"error": f"took longer than its timeout_s of {self._code.timeout_s:g}."}
            how = f"by signal {-ended.code}" if ended.code < 0 else f"with code {ended.code}"
            return {"error": f"ended {how}{'' if ended.started else ' while loading'}."}
        finally:
            self._idle.append(worker)
