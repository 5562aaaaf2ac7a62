"""Votes: equivalent answers pool, blanks are ignored, and the seed breaks ties."""

from collections.abc import Sequence

from sat.events import VoteHeld
from sat.teamwork.task import Task, Turn

Camps = list[list[Turn]]


async def camps(task: Task, turns: Sequence[Turn]) -> Camps:
    """The turns that give an answer, grouped by it, the largest group first."""
    answered = [turn for turn in turns if turn.answer is not None]
    answers = [str(turn.answer) for turn in answered]
    groups: Sequence[int] = [0] * len(answers)
    if len(set(answers)) > 1:
        groups = await task.team.steps.group(task.claim("groups"), task.problem, answers)
    by_group: dict[int, list[Turn]] = {}
    for group, turn in task.shuffled("ties", zip(groups, answered, strict=True)):
        by_group.setdefault(group, []).append(turn)
    return sorted(by_group.values(), key=len, reverse=True)


async def vote(task: Task, turns: Sequence[Turn]) -> Turn:
    """A turn that gives the commonest answer, or the last turn if none gives any."""
    ranked = await camps(task.within("vote"), turns)
    sizes = [len(camp) for camp in ranked]
    held = VoteHeld(
        tally=[(str(camp[0].answer), len(camp)) for camp in ranked],
        blanks=len(turns) - sum(sizes),
        tied=len(sizes) > 1 and sizes[0] == sizes[1],
    )
    task.team.steps.note(task.claim("vote"), held)
    return ranked[0][0] if ranked else turns[-1]
