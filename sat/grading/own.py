"""Users' own graders: what `[graders]` may say, and running those that are Python functions."""

import asyncio
import json
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, StrictInt, model_validator

from ledger.errors import BadInput
from ledger.texts import hash_of
from sat.core.pending import Faulted
from sat.core.settings import NOTHING, OPERATION, SCORES, Settings
from sat.grading.worker import Worker, WorkerEnded
from sat.problems.problem import Problem

RUBRIC_PREFIX = "graders."  # a model grader's prompt is recorded among the templates
MAX_FEEDBACK_CHARS = 1000
_LOADING_S = 300


class OwnGrader(Settings):
    function: Annotated[str | None, NOTHING] = None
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
        return {"function": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if (self.function is None) == (self.model is None) or (self.function and self.prompt):
            raise ValueError(
                'give either function = "FILE.py:FUNCTION", or a `model` and perhaps a `prompt`'
            )
        return self


@dataclass(frozen=True)
class GraderCode:
    """A Python grader as it was read. Only an experiment file may name it; no ledger holds it."""

    name: str
    file: Path
    source: str
    function: str
    timeout_s: float
    concurrency: int

    @property
    def revision(self) -> str:
        return hash_of(f"{self.function}\n{self.source}".encode()).hex()[:12]


class Appraisal(NamedTuple):
    score: float
    feedback: str | None


def check_loads(code: GraderCode) -> None:
    """Before any call is paid for."""
    with closing(GraderPool(code)) as pool:
        if fault := pool.converse(None).get("error"):
            raise BadInput(
                f"graders.{code.name}: {code.file} {fault} It must define "
                f"`{code.function}(problem, reply)`."
            )


class GraderPool:
    """The processes that run one grader. What it cannot score is pending, never wrong."""

    def __init__(self, code: GraderCode) -> None:
        self._code = code
        self._threads = ThreadPoolExecutor(code.concurrency, "grader")
        greeting = [str(code.file), code.source, code.function, code.timeout_s]
        script = Path(__file__).with_name("python_worker.py")
        self._workers = [Worker(script, greeting) for _ in range(code.concurrency)]
        self._idle = self._workers.copy()
        self._first_faults: dict[str, str] = {}
        # Every method comes to the same openings, and a timeout is not worth waiting for twice.
        self._submit = lru_cache(maxsize=256)(self._start)

    async def appraise(self, problem: Problem, reply: str) -> Appraisal:
        answer = await asyncio.shield(asyncio.wrap_future(self._submit(problem, reply)))
        if "error" in answer:
            fault = self._first_faults.setdefault(
                answer["error"].partition(":")[0], answer["error"]
            )
            raise Faulted(
                f"The grader {self._code.name!r} {fault} Mend it if need be, then run again."
            )
        feedback = (answer["feedback"] or "").strip()[:MAX_FEEDBACK_CHARS].replace("\0", "")
        return Appraisal(answer["score"], feedback.encode(errors="replace").decode() or None)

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
