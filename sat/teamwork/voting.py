"""Votes: equivalent answers pool, blanks are ignored, and the seed breaks ties."""

from collections.abc import Sequence

from sat.core.events import VoteHeld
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


async def vote(task: Task, turns: Sequence[Turn]) -> Turn:
    """A turn that gives the commonest answer, or the last turn if none gives any.

    Open responses cannot be counted, so the judge chooses among them, in a pool named `vote`.
    """
    if task.problem.is_open:
        from sat.teamwork.judging import judge  # which needs `by_answer`

        return await judge(task.within("vote"), turns)
    groups = await by_answer(task.within("vote"), turns)
    sizes = [len(group) for group in groups]
    held = VoteHeld(
        place=task.place,
        tally=[(str(group[0].answer), len(group)) for group in groups],
        blanks=len(turns) - sum(sizes),
        tied=len(sizes) > 1 and sizes[0] == sizes[1],
    )
    task.team.steps.note(task.claim("vote"), held)
    return groups[0][0] if groups else turns[-1]
