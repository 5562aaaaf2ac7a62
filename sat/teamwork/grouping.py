"""Grouping turns that give equivalent answers."""

from collections.abc import Sequence

from sat.effects.grading import Group
from sat.teamwork.task import Task
from sat.teamwork.turn import Turn

Groups = list[list[Turn]]


async def by_answer(task: Task, turns: Sequence[Turn]) -> Groups:
    """The turns that give an answer, grouped by it, the largest group first."""
    answered = [turn for turn in turns if turn.answer is not None]
    answers = [str(turn.answer) for turn in answered]
    firsts: Sequence[int] = [0] * len(answers)
    if len(set(answers)) > 1:
        grouped = await task.team.steps.perform(task.claim("groups"), Group(task.problem, answers))
        firsts = grouped.event.groups
    groups: dict[int, list[Turn]] = {}
    for first, turn in task.shuffled("ties", zip(firsts, answered, strict=True)):
        groups.setdefault(first, []).append(turn)
    return sorted(groups.values(), key=len, reverse=True)
