"""Deploying a frozen bank: each strategy yields a certificate, and the judge picks one."""

from collections.abc import Sequence
from copy import copy

from sat.core.events import TeamSkipped
from sat.methods import Task, Turn, judge
from sat.methods.demonstrability import draw_pair
from sat.teamwork.conversation import Conversation, Monologue
from sat.teamwork.grouping import by_answer
from sat.teamwork.strategy import Strategy
from sat.teamwork.team import Agent


async def certificates(
    task: Task, kind: type[Conversation] = Conversation, stand_ins: Sequence[Agent] = ()
) -> list[Turn]:
    """One certificate for each banked strategy, or fewer if a rule for stopping early is met.

    `stand_ins` take the members' seats. They are copies of the lead, in the one-model baselines.
    """
    bank, evaluate = task.team.bank, task.team.experiment.evaluate
    shared = evaluate.openings == "shared" and not task.team.switches.stand_ins_open_anew
    if stand_ins and shared:  # they answer alone once, and every strategy starts from that
        task = copy(task)
        task.openings, stand_ins = await kind.open(task, stand_ins), ()

    async def certify(strategy: Strategy) -> Turn:
        conversation = await kind.begin(task.for_strategy(strategy.name), strategy, stand_ins)
        return await conversation.certify()

    pool: list[Turn] = []
    next_count = evaluate.stop_when_agreed or evaluate.stop_when_ahead or len(bank)
    while next_count > 0 and len(pool) < len(bank):
        pool += await task.together(map(certify, bank[len(pool) :][:next_count]))
        if len(pool) < len(bank) and evaluate.stop_when_ahead:
            # The margin cannot be reached with fewer than this many, so they can run at once.
            next_count = evaluate.stop_when_ahead - await _margin(task, pool)
        elif len(pool) < len(bank):
            next_count = 0 if await _agree(task, pool) else len(bank)
    return pool


async def sat(task: Task) -> Turn:
    skipped = task.team.experiment.evaluate.skip_when_unanimous and await _unanimous(task)
    pool = [] if skipped else await certificates(task)
    if task.team.experiment.panel:
        await draw_pair(task, pool)
    return task.openings[0] if skipped else await judge(task, pool)


async def linearized(task: Task) -> Turn:
    return await judge(task, await certificates(task, Monologue, _copies_of_the_lead(task)))


async def homogeneous(task: Task) -> Turn:
    return await judge(task, await certificates(task, Conversation, _copies_of_the_lead(task)))


def _copies_of_the_lead(task: Task) -> list[Agent]:
    copies = [
        task.lead._replace(number=number, name=name, key=f"agent{number}", twin=number)
        for number, name, *_ in task.agents
    ]
    return task.team.told_of_tools(copies)


async def _unanimous(task: Task) -> bool:
    check = task.within("agreement").within("openings")
    if agreed := await _agree(check, task.openings):
        task.team.steps.note(check.path, TeamSkipped(place=task.place))
    return agreed


async def _agree(task: Task, pool: Sequence[Turn]) -> bool:
    groups = await by_answer(task.within("agreement"), pool)
    return bool(groups) and len(groups[0]) == len(pool)


async def _margin(task: Task, pool: Sequence[Turn]) -> int:
    """How many more certificates give the commonest answer than the next commonest."""
    groups = await by_answer(task.within(f"lead{len(pool)}"), pool)
    sizes = [*map(len, groups), 0, 0]
    return sizes[0] - sizes[1]
