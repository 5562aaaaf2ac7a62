"""Deploying a frozen bank: each strategy yields a certificate, and the judge picks one."""

from collections.abc import Sequence

from sat.methods import Task, Turn, judge
from sat.methods.demonstrability import draw_pair
from sat.teamwork.conversation import Conversation, Monologue
from sat.teamwork.strategy import Strategy
from sat.teamwork.team import Agent
from sat.teamwork.voting import by_answer


async def certificates(
    task: Task, kind: type[Conversation] = Conversation, stand_ins: Sequence[Agent] = ()
) -> list[Turn]:
    """The whole bank's certificates, or only the first few if a rule for stopping is met."""
    bank, evaluate = task.team.bank, task.team.experiment.evaluate
    drawn = task.team.prompts.text("stand_in_openings", openings=evaluate.openings)
    openings = await kind.open(task, stand_ins) if stand_ins and drawn == "shared" else ()

    async def certify(strategy: Strategy) -> Turn:
        its_task = task.for_strategy(strategy.name)
        if openings:
            return await kind(its_task, strategy, openings).certify()
        return await (await kind.begin(its_task, strategy, stand_ins)).certify()

    pool: list[Turn] = []
    more = evaluate.stop_when_agreed or evaluate.stop_when_ahead or len(bank)
    while more > 0 and len(pool) < len(bank):
        pool += await task.together(map(certify, bank[len(pool) :][:more]))
        if len(pool) < len(bank) and evaluate.stop_when_ahead:
            # No fewer could bring about that lead, so these run together and none is wasted.
            more = evaluate.stop_when_ahead - await _lead(task, pool)
        elif len(pool) < len(bank):
            more = 0 if await _agree(task, pool) else len(bank)
    return pool


async def sat(task: Task) -> Turn:
    pool = await certificates(task)
    if task.team.experiment.panel:
        await draw_pair(task, pool)
    return await judge(task, pool)


async def linearized(task: Task) -> Turn:
    return await judge(task, await certificates(task, Monologue, _copies_of_the_lead(task)))


async def homogeneous(task: Task) -> Turn:
    return await judge(task, await certificates(task, Conversation, _copies_of_the_lead(task)))


def _copies_of_the_lead(task: Task) -> list[Agent]:
    return [
        agent._replace(key=f"agent{agent.number}", twin=agent.number, model=task.lead.model)
        for agent in task.agents
    ]


async def _agree(task: Task, pool: Sequence[Turn]) -> bool:
    groups = await by_answer(task.within("agreement"), pool)
    return bool(groups) and len(groups[0]) == len(pool)


async def _lead(task: Task, pool: Sequence[Turn]) -> int:
    """By how many certificates the commonest answer leads the next."""
    first, second, *_ = *map(len, await by_answer(task.within(f"lead{len(pool)}"), pool)), 0, 0
    return first - second
