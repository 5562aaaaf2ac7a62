"""Scoring turns. It happens after a method returns, so that scores cannot affect its answer."""

from typing import Self

from ledger.texts import Text
from sat.core.events import Graded
from sat.core.pending import Pending, in_turn
from sat.effects.grading import RunGrader, Score
from sat.grading.own import OwnGrader
from sat.grading.reasoning import without_reasoning
from sat.teamwork.model_grading import ask_grade
from sat.teamwork.position import Position
from sat.teamwork.turn import Turn

# A user's grader may be costly, so it scores only these kinds of turn, and submitted answers.
ALWAYS_SCORED = ("opening", "certificate")


class Scoresheet:
    """Collects the turns made inside an `async with` block, and scores them when it ends."""

    def __init__(self, task: Position, earlier: "Scoresheet | None" = None) -> None:
        self._steps, self._problem = task.team.steps, task.problem
        self._own_grader = task.team.experiment.graders.get(task.problem.grader)
        # The task holds this sheet, so keep a copy: a cycle would keep its replies in memory.
        self._task = task.at({}) if self._own_grader else None
        self._unscored: dict[str, Turn] = {}
        self.grades: dict[str, Graded] = dict(earlier.grades) if earlier else {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, _: object) -> None:
        if error is None or isinstance(error, Pending):  # score even an unfinished conversation
            work = (self.score(turn, path) for path, turn in self._unscored.items())
            await (self._steps.together(work) if self._own_grader else in_turn(work))

    def add(self, turn: Turn) -> None:
        if not self._own_grader or turn.kind in ALWAYS_SCORED:
            self._unscored[turn.path] = turn

    def submit(self, turn: Turn, path: str) -> str:
        """Queue a turn for scoring, and return the path that its grade will go under.

        That is the turn's own path, or `path` if a method has replaced the turn's answer.
        """
        path = turn.path if turn.answer == turn.stated else path
        self._unscored[path] = turn
        return path

    async def score(self, turn: Turn, path: str) -> Graded:
        if path not in self.grades:
            if self._task and self._own_grader:
                self.grades[path] = await _score_by(self._own_grader, self._task, turn, path)
            else:
                effect = Score(self._problem, path, turn.answer)
                self.grades[path] = (await self._steps.perform(f"{path}/grade", effect)).event
        return self.grades[path]

    def correct(self, turn: Turn) -> bool:
        return bool(self.grades[turn.path].correct)


async def _score_by(grader: OwnGrader, task: Position, turn: Turn, path: str) -> Graded:
    """A user's grader is given the whole reply, or what a method put in place of its answer."""
    team, problem = task.team, task.problem
    said = "" if turn.text is team.prompts.no_reply else without_reasoning(turn.text)
    reply = Text((said if turn.answer == turn.stated else turn.answer or "").strip())
    if reply and grader.function:
        effect = RunGrader(
            problem, path, reply, grader.pass_at, team.grader_code.get(problem.grader)
        )
        return (await team.steps.perform(f"{path}/grade", effect)).event
    graded = Graded(inputs=None, correct=False)
    if reply:
        graded = await ask_grade(task.for_grading(turn, path), grader, reply)
    team.steps.note(f"{path}/grade", graded)
    return graded
