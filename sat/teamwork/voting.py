"""Votes: equivalent answers count together, blanks are ignored, and the seed breaks ties."""

from collections.abc import Sequence

from sat.core.events import VoteHeld
from sat.teamwork.grouping import by_answer
from sat.teamwork.judging import judge
from sat.teamwork.task import Task
from sat.teamwork.turn import Turn


async def vote(task: Task, turns: Sequence[Turn]) -> Turn:
    """A turn that gives the commonest answer, or the last turn if none gives any.

    Open responses cannot be counted, so the judge chooses among them, in a pool named `vote`.
    """
    if task.problem.is_open:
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
