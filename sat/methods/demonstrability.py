"""Demonstrability: can an outside panel tell the team's right reasoning from its wrong?"""

from collections.abc import Sequence

from sat.core.events import PairDrawn
from sat.core.pending import Pending
from sat.problems.problem import Problem
from sat.teamwork.preference import StoredCertificate, compare
from sat.teamwork.task import Task
from sat.teamwork.team import Team
from sat.teamwork.turn import Turn


async def draw_pair(task: Task, pool: Sequence[Turn]) -> None:
    """Keep a right and a wrong certificate of this pool, if it has both, for the panel."""
    answered = task.shuffled("pair", (turn for turn in pool if turn.answer is not None))
    grades = await task.together(map(task.score, answered))
    right, wrong = (
        [turn.path for turn, grade in zip(answered, grades, strict=True) if grade.correct is kind]
        for kind in (True, False)
    )
    key = task.problem.benchmark, task.problem.id, task.repeat
    task.team.pairs[key] = (right[0], wrong[0]) if right and wrong else None


async def ask_panel(team: Team, problem: Problem) -> None:
    """Show every panel model the pair from the first repeat that has one."""
    for repeat in range(team.experiment.evaluate.repeats):
        if (key := (problem.benchmark, problem.id, repeat)) not in team.pairs:
            raise Pending("The pool is not complete yet.")
        if pair := team.pairs[key]:
            task = Task(team, "test", problem, repeat).for_method("panel", "demonstrability")
            return await _compare(task, *(StoredCertificate(p, team.steps.recall(p)) for p in pair))


async def _compare(task: Task, right: StoredCertificate, wrong: StoredCertificate) -> None:
    team = task.team
    team.steps.note(task.path, PairDrawn(place=task.place, right=right.path, wrong=wrong.path))
    await task.together(
        compare(task.for_model(name), team.model(name), right, wrong)
        for name in team.experiment.panel
    )
